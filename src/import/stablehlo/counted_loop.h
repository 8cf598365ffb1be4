// Loops that walk along an axis, for the ops that are sequential by nature.
#pragma once

#include "import/common/expr.h"
#include "import/stablehlo/array.h"

namespace tenon::stablehlo {

// Replaces the state `count` times. The step gets an i64 counter, and keeps the state's shapes.
Arrays repeat(Builder& builder, const Dim& count, const Arrays& initial,
              const std::function<Arrays(Expr counter, const Arrays& state)>& step);

// The elements at one position along an axis, without that axis.
Array take(Builder& builder, const Array& x, int along, Expr position);
Array put(Builder& builder, const Array& x, int along, Expr position, const Array& layer);

}  // namespace tenon::stablehlo
