// Loops and branches. Their bodies may use tensors from outside.
#pragma once

#include <functional>

#include "import/common/expr.h"

namespace tenon::importing {

// Gets an i64 counter, and keeps the shapes of the state.
using Step = std::function<Exprs(Expr counter, const Exprs& state)>;
// Replaces the state while `goes_on` gives true. The result ends with the count of steps.
Exprs iterate(Builder& builder, const Exprs& initial,
              const std::function<Expr(Expr counter, const Exprs& state)>& goes_on,
              const Step& step);
Exprs repeat(Builder& builder, const Dim& count, const Exprs& initial, const Step& step);

// Runs one side, by a Bool scalar. Both sides give tensors of the same types and shapes.
Exprs branch(Expr condition, const std::function<Exprs(bool holds)>& side);

}  // namespace tenon::importing
