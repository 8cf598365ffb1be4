#include "import/onnx/ops/delegation.h"

#include <algorithm>

#include "import/onnx/ops/activations.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kDelegatedOpset = 21;

// For messages. What the node has computed goes by the name of its first input.
std::string_view operand_name(const Node& node, const std::optional<Expr>& operand) {
  if (!operand || node.given.empty()) return "";
  const auto found = std::ranges::find(node.given, operand->value());
  return node.syntax.inputs[found == node.given.end() ? 0 : found - node.given.begin()];
}

}  // namespace

Exprs results_as(const Node& node, std::string_view op, const Operands& operands,
                 const std::vector<syntax::Attribute>& attributes) {
  syntax::Node spelling = {.op = op.substr(op.rfind('.') + 1), .outputs = node.syntax.outputs};
  Node other(node.translator, spelling, kDelegatedOpset);
  other.description = node.description;
  other.attributes = node.attributes;
  for (const syntax::Attribute& attribute : attributes)
    other.attributes[attribute.name] = &attribute;
  for (const std::optional<Expr>& operand : operands) {
    spelling.inputs.push_back(operand_name(node, operand));
    other.given.push_back(operand ? std::optional(operand->value()) : std::nullopt);
  }
  return op_table().at(op)->translate(other);
}

Expr as_op(const Node& node, std::string_view op, const Operands& operands,
           const std::vector<syntax::Attribute>& attributes) {
  return results_as(node, op, operands, attributes)[0];
}

std::optional<Expr> optional_input(const Node& node, size_t number) {
  return node.has(number) ? std::optional(node.input(number)) : std::nullopt;
}

Operands operands_of(const Node& node) {
  Operands all = {node.input(0)};
  for (size_t i = 1; i < node.given.size(); ++i) all.push_back(optional_input(node, i));
  return all;
}

Expr with_channels_first(const Node& node, Expr x, bool are_last,
                         const std::function<Expr(Expr)>& op) {
  node.require(x.rank() >= 3, "takes {}; expected at least rank 3", type_name(x));
  if (!are_last) return op(x);
  return move_axis(op(move_axis(x, x.rank() - 1, 1)), 1, x.rank() - 1);
}

// Convolutions list its parameters, and products name them.
Expr fused_activation(const Node& node, Expr x) {
  if (!node.has("activation")) return x;
  const std::string name = fmt::format("{}", fmt::join(node.attribute("activation").texts, ", "));
  const auto parameter = [&](size_t place, std::string_view named, double otherwise) {
    if (!node.has("activation_params")) return node.real(named, otherwise);
    const std::vector<double>& listed = node.attribute("activation_params").reals;
    return place < listed.size() ? listed[place] : otherwise;
  };
  const auto alpha = [&](double otherwise) { return parameter(0, "activation_alpha", otherwise); };
  const auto beta = [&](double otherwise) { return parameter(1, "activation_beta", otherwise); };
  if (name == "Clip") return minimum(maximum(x, alpha(-HUGE_VAL)), beta(HUGE_VAL));
  if (name == "Selu") return selu(x, alpha(kSeluAlpha), node.real("activation_gamma", kSeluGamma));
  const Activation* function = find_activation(name);
  node.require(function != nullptr, "has the activation '{}', which Tenon does not know", name);
  return function->apply(x, alpha(function->alpha.value_or(0)), beta(function->beta.value_or(0)));
}

}  // namespace tenon::onnx
