// Lets an op be written in terms of others, as most of ONNX Runtime's own are.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

using Operands = std::vector<std::optional<Expr>>;

// The results of another op, as it is in opset 21. It sees the node's attributes and outputs, with
// `attributes` in place of those of their names, and its errors name the node.
Exprs results_as(const Node& node, std::string_view op, const Operands& operands,
                 const std::vector<syntax::Attribute>& attributes = {});
// The first of them.
Expr as_op(const Node& node, std::string_view op, const Operands& operands,
           const std::vector<syntax::Attribute>& attributes = {});

std::optional<Expr> optional_input(const Node& node, size_t number);
Operands operands_of(const Node& node);

// Applies `op`, which takes its channels after the batch, to a tensor that may have them last.
Expr with_channels_first(const Node& node, Expr x, bool are_last,
                         const std::function<Expr(Expr)>& op);

// The activation that the node's attributes name, if they name one.
Expr fused_activation(const Node& node, Expr x);

}  // namespace tenon::onnx
