// Totals and extremes along axes, which are given in increasing order.
#pragma once

#include "import/common/complex_math.h"

namespace tenon::importing {

// Where a total of Add, Multiply, Minimum or Maximum starts, and the region that goes on with it.
Expr identity_of(ScalarOp op, Expr like);
graph::Block combiner(Builder& builder, ScalarOp op, ElementType element);

Expr reduce(ScalarOp op, Expr x, const Axes& axes);
Expr mean(Expr x, const Axes& axes);
Expr running_total(ScalarOp op, Expr x, int along, bool reverse = false);
Complex product(Complex z, const Axes& axes);
Complex running_product(Complex z, int along);
// Of magnitudes. The order 0 counts those that are not zero, and an infinite one takes an extreme.
Expr vector_norm(Expr x, const Axes& axes, double order);
// log(sum(exp(x))) of floats, which overflows only if the result does.
Expr log_sum_exp(Expr x, const Axes& axes);
Expr running_log_sum_exp(Expr x, int along);
// Give a total back the axes of `whole` that it was taken over: at full size, or at size 1.
Expr unreduce(Expr total, const Shape& whole, const Axes& axes);
Expr keep_axes(Expr total, Shape whole, const Axes& axes);

struct Extremes {
  Expr values, positions;
};
// The largest or least elements, and the `positions` that go with the first or last of each. A NaN
// beats every number, as it does in NumPy.
Extremes extremes(Expr x, Expr positions, const Axes& axes, bool largest, bool takes_last = false);
// The same of the elements so far, with the i64 position of the last of equals.
Extremes running_extremes(Expr x, int along, bool largest);
// The first `count` in IEEE's total order, with i32 positions. Of equals, the earliest is first.
Extremes top_k(Expr x, int along, const Dim& count, bool largest);

}  // namespace tenon::importing
