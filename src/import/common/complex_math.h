// Complex arithmetic on pairs of floats. Branch cuts follow the sign of zero, as in C.
#pragma once

#include <functional>

#include "import/common/real_math.h"

namespace tenon::importing {

struct Complex {
  Complex(Expr re, Expr im) : re(re), im(im) {}
  explicit Complex(const Exprs& parts) : re(parts[0]), im(parts[1]) {}

  Exprs parts() const { return {re, im}; }
  Complex map(const std::function<Expr(Expr)>& image) const { return {image(re), image(im)}; }
  Complex to(ElementType part) const { return {re.to(part), im.to(part)}; }

  Expr re, im;
};

// Extends a product of real tensors, such as a dot or a convolution, to complex ones.
Complex complex_product(Complex z, Complex w, const std::function<Expr(Expr, Expr)>& times);

Complex operator-(Complex z);
Complex operator+(Complex z, Complex w);
Complex operator-(Complex z, Complex w);
Complex operator*(Complex z, Complex w);
Complex operator/(Complex z, Complex w);
Complex select(Expr condition, Complex z, Complex w);

// By the real parts, and then the imaginary ones.
Complex minimum(Complex z, Complex w);
Complex maximum(Complex z, Complex w);

Complex conjugate(Complex z);
Complex square(Complex z);
Complex sign(Complex z);
Complex sqrt(Complex z);
Complex rsqrt(Complex z);
Complex cbrt(Complex z);
Complex exp(Complex z);
Complex expm1(Complex z);
Complex log(Complex z);
Complex log1p(Complex z);
Complex logistic(Complex z);
Complex power(Complex z, Complex w);

Complex sin(Complex z);
Complex cos(Complex z);
Complex tan(Complex z);
Complex sinh(Complex z);
Complex cosh(Complex z);
Complex tanh(Complex z);
Complex asin(Complex z);
Complex acos(Complex z);
Complex atan(Complex z);
Complex asinh(Complex z);
Complex acosh(Complex z);
Complex atanh(Complex z);
Complex atan2(Complex y, Complex x);

}  // namespace tenon::importing
