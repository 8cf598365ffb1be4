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

void require_in_call(const Node& node, Expr holds, std::string_view message, const Exprs& numbers) {
  graph::Assert assertion = {{syntax::describe(node.syntax) + " "}};
  Values operands = {holds.value()};
  for (const Expr& x : numbers) {
    const size_t mark = message.find("{}");
    assertion.message.back() += message.substr(0, mark);
    message.remove_prefix(mark + 2);
    const std::optional<Dims> known = node.translator.known_sizes(node, x);
    if (known && known->at(0).is_constant()) {
      assertion.message.back() += to_string(known->at(0));
    } else {
      assertion.message.emplace_back();
      operands.push_back(x.to(kI64).value());
    }
  }
  assertion.message.back() += message;
  node.builder.append_one(std::move(assertion), std::move(operands), {kBool});
}

void require_all(const Node& node, Expr conditions, std::string_view message) {
  const Expr holds = reduce(ScalarOp::Minimum, conditions, axis_range(0, conditions.rank()));
  if (node.translator.known_sizes(node, holds) == Dims{1}) return;
  const std::optional<Tensor> known = node.translator.known_constant(node, holds);
  if (!known || known->at(0).bits == 0) require_in_call(node, holds, message, {});
}

void require_in_branch(const Node& node, const Dim& dim, std::string_view message) {
  if (node.translator.can_measure()) return node.require_nonnegative(dim, 0, 0, message);
  require_all(node, iota(node.builder, {}, dim) >= 0, message);
}

void require_all_within(const Node& node, Expr integers, const Dim& low, const Dim& end,
                        std::string_view message) {
  if (are_known_within(node, integers, low, end)) return;
  const Expr wide = integers.to(kI64);
  // Read as unsigned, the distance from `low` of a number below it is beyond every range.
  const Expr first = number(wide, low), beyond = iota(node.builder, {}, end);
  const Expr farthest =
      reduce(ScalarOp::Maximum, (wide - first).bits(), axis_range(0, wide.rank())).bitcast(kI64) +
      first;
  const Expr is_empty = iota(node.builder, {}, element_count(wide.shape())) == 0;
  require_in_call(node, is_empty | ((first <= farthest) & (farthest < beyond)), message,
                  {farthest, beyond});
}

}  // namespace tenon::onnx
