#include "import/onnx/data_checks.h"

#include <algorithm>

#include "import/onnx/translator.h"

namespace tenon::onnx {
namespace {

bool are_known_within(const Node& node, Expr integers, const Dim& low, const Dim& end) {
  const auto is_within = [&](const Dim& x) {
    return node.facts().proves_at_most(low, x) && node.facts().proves_at_most(x, end - 1);
  };
  if (const std::optional<Dims> sizes = node.translator.known_sizes(node, integers))
    return std::ranges::all_of(*sizes, is_within);
  const std::optional<Tensor> constant = node.translator.known_constant(node, integers);
  for (int64_t i = 0; constant && i < constant->size(); ++i) {
    if (!is_within(constant->at(i).to_int())) return false;
  }
  return constant.has_value();
}

}  // namespace

void require_all(const Node& node, Expr conditions, std::string_view message) {
  const Expr holds = reduce(ScalarOp::Minimum, conditions, axis_range(0, conditions.rank()));
  if (node.translator.known_sizes(node, holds) == Dims{1}) return;
  const std::optional<Tensor> known = node.translator.known_constant(node, holds);
  if (!known || known->at(0).bits == 0) node.require_in_call(holds, message);
}

void require_in_branch(const Node& node, const Dim& dim, std::string_view message) {
  if (is_outermost(node.builder)) return node.require_nonnegative(dim, 0, 0, message);
  require_all(node, iota(node.builder, {}, dim) >= 0, message);
}

void require_all_within(const Node& node, Expr integers, const Dim& low, const Dim& end,
                        std::string_view message) {
  if (!are_known_within(node, integers, low, end))
    node.require_within_in_call(integers, low, end, message);
}

}  // namespace tenon::onnx
