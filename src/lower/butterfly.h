// A short Fourier transform as straight-line code.
#pragma once

#include <vector>

#include "lower/math/expr.h"

namespace tenon::lower {

struct Complex {
  math::Expr re, im;

  friend Complex operator+(Complex z, Complex w) { return {z.re + w.re, z.im + w.im}; }
  friend Complex operator-(Complex z, Complex w) { return {z.re - w.re, z.im - w.im}; }
  friend Complex operator*(Complex z, Complex w) {
    return {multiply_add(z.re, w.re, -(z.im * w.im)), multiply_add(z.re, w.im, z.im * w.re)};
  }
  Complex conjugate() const { return {re, -im}; }
  Complex times_i() const { return {-im, re}; }
};

// The forward transform, of any length.
std::vector<Complex> butterfly(const std::vector<Complex>& z);

}  // namespace tenon::lower
