// Whole-tensor operations as formulas. Their caller has checked ranks and axes.
#pragma once

#include <functional>
#include <vector>

#include "import/common/expr.h"

namespace tenon::onnx {

using namespace importing;
using graph::Builder;
using graph::Value;
using graph::Values;
using Exprs = std::vector<Expr>;

Values values_of(const Exprs& tensors);
Exprs exprs_of(Builder& builder, const Values& values);
std::vector<graph::Type> types_of(const Exprs& tensors);

// A narrow float as f32, and anything else as it is.
Expr widen(Expr x);
// The value of an index expression at each position.
Expr iota(Builder& builder, const Shape& shape, const Dim& value, ElementType element = kI64);
Expr filled(Builder& builder, const Shape& shape, double value, ElementType element);
// A size as a scalar of the type of `like`.
Expr number(Expr like, const Dim& size);
// Along each axis of a tensor of this shape, of its row-major positions.
Exprs coordinates(Expr positions, const Shape& shape);

Expr view(Expr x, const Shape& shape, const IndexMap& source);
Expr reshape(Expr x, const Shape& shape);
Expr transpose(Expr x, const Axes& permutation);
// Axis k of x becomes axis axes[k] of the result, and is repeated if its size is 1.
Expr spread(Expr x, const Shape& shape, const Axes& axes);
Expr slice(Expr x, int along, const Dim& start, const Dim& count, const Dim& step = 1);
// The elements at one position along an axis, without that axis; and the reverse, for position 0.
Expr layer(Expr x, int along, const Dim& position);
Expr insert_axis(Expr x, int along);
Expr concatenate(const Exprs& pieces, int along);
Expr pad(Expr x, Expr fill, const Shape& shape, const Index& low, Index step = {});

// Sub-byte elements of this type, from the bytes that they are packed in along the last axis.
Expr unpack(Expr bytes, ElementType element, const Dim& count);

// x[source(i)], moved along an axis by `positions`, which has the result's shape and is clamped.
Expr gather(Expr x, const IndexMap& source, int along, Expr positions);
// Each element comes from its own position along the axis.
Expr gather(Expr x, int along, Expr positions);
// As layer, at a position that is data; and x with that layer replaced.
Expr take(Expr x, int along, Expr position);
Expr put(Expr x, int along, Expr position, Expr replacement);

// Where a total of Add, Multiply, Minimum or Maximum starts.
Expr identity_of(ScalarOp op, Expr like);
graph::Block combiner(Builder& builder, ScalarOp op, ElementType element);
// Axes are in increasing order.
Expr reduce(ScalarOp op, Expr x, const Axes& axes);
Expr mean(Expr x, const Axes& axes);
// Repeats a total along the axes of `whole` that it was taken over.
Expr unreduce(Expr total, const Shape& whole, const Axes& axes);
Expr running_total(ScalarOp op, Expr x, int along, bool reverse = false);
// The largest or least elements, and the `positions` that go with the first or last of each.
Exprs extremes(Expr x, Expr positions, const Axes& axes, bool largest, bool takes_last);
Expr softmax(Expr x, const Axes& axes);
Expr log_softmax(Expr x, const Axes& axes);
Expr dot(Expr lhs, Expr rhs, const graph::Dot& axes);

using Step = std::function<Exprs(Expr counter, const Exprs& state)>;
// Replaces the state while `goes_on` gives true. The result ends with the i64 count of steps.
Exprs iterate(Builder& builder, const Exprs& initial,
              const std::function<Expr(Expr counter, const Exprs& state)>& goes_on,
              const Step& step);
Exprs repeat(Builder& builder, const Dim& count, const Exprs& initial, const Step& step);

}  // namespace tenon::onnx
