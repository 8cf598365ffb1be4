// A short Fourier transform as straight-line code.
#pragma once

#include <functional>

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

// The forward transform of n numbers. It reads all of them before it writes any, and otherwise as
// late and writes as early as it can, to keep few registers live.
void butterfly(int64_t n, const std::function<Complex(int64_t position)>& read,
               const std::function<void(int64_t frequency, Complex)>& write);

}  // namespace tenon::lower
