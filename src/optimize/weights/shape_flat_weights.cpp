#include "optimize/weights/shape_flat_weights.h"

#include "graph/analysis.h"
#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// The length of a row, if the View is a matrix that repeats each element of a flat list along one.
std::optional<Dim> row_of_flat_list(const Function& function, const Op& view) {
  const Shape &list = function.type(view.operands[0]).shape,
              &matrix = function.type(view.results[0]).shape;
  if (list.size() != 1 || matrix.size() != 2) return std::nullopt;
  const Dim& position = view.as<View>()->source[0];
  const std::optional<Dim> length = position.stride(axis(0));
  if (!length || position.stride(axis(1)) || *length * matrix[0] != list[0]) return std::nullopt;
  Facts facts;
  facts.assume_axes_within(matrix);
  const Dim within = position - *length * axis(0);
  return facts.proves_nonnegative(within) && facts.proves_at_most(within + 1, *length)
             ? length
             : std::nullopt;
}

}  // namespace

void shape_flat_weights(Module& module) {
  for (Function& function : module.functions) {
    const ValueMap<const Op*> definitions = find_definitions(function.body);
    const ValueMap<int> uses = count_uses(function.body);
    ValueMap<std::optional<Dim>> rows;
    bool has_any = false;
    for_each_op(function.body, [&](const Op& op) {
      const Op* source = op.is<View>() ? definitions[op.operands[0]] : nullptr;
      // A weight with another use would be resident twice.
      if (!source || !source->is<Weight>() || uses[op.operands[0]] > 1) return;
      rows[op.results[0]] = row_of_flat_list(function, op);
      has_any |= rows[op.results[0]].has_value();
    });
    if (!has_any) continue;
    rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
      const std::optional<Dim> length = op.is<View>() ? rows[op.results[0]] : std::nullopt;
      if (!length) return std::nullopt;
      const Shape shape = r.shape(op.results[0]);
      const Value matrix = r.reshape(op.operands[0], {shape[0], *length});
      return Values{r.view(r.append_one(Copy{}, {matrix}, r.type(matrix)), shape,
                           {axis(0), op.as<View>()->source[0] - *length * axis(0)})};
    });
  }
}

}  // namespace tenon::optimize
