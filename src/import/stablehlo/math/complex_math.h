// Complex arithmetic on pairs of floats. Branch cuts follow the sign of zero, as in C.
#pragma once

#include "import/common/expr.h"
#include "import/common/real_math.h"
#include "import/stablehlo/array.h"

namespace tenon::stablehlo {

using namespace importing;

// Each name stands for the real function and for the complex one.
using importing::acos, importing::acosh, importing::asin, importing::asinh, importing::atan,
    importing::atan2, importing::atanh, importing::cos, importing::cosh, importing::exp,
    importing::expm1, importing::log, importing::log1p, importing::logistic, importing::maximum,
    importing::minimum, importing::power, importing::rsqrt, importing::select, importing::sign,
    importing::sin, importing::sinh, importing::sqrt, importing::tan, importing::tanh;

struct Complex {
  Complex(Expr re, Expr im) : re(re), im(im) {}
  Complex(Builder& builder, const Array& x) : re(builder, x.parts[0]), im(builder, x.parts[1]) {}

  Array array() const { return make_array(re.builder(), {re.value(), im.value()}); }
  Complex to(ElementType part) const { return {re.to(part), im.to(part)}; }

  Expr re, im;
};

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

}  // namespace tenon::stablehlo
