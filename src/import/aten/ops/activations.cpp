// Activations, each followed by its gradient.
#include <array>

#include "import/aten/ops/operands.h"
#include "import/aten/ops/table.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

Expr coefficient_of(const Node& node, Node::Name name, double otherwise) {
  return node.scalar(name, node.math_type(), otherwise);
}

// A bound that elements are compared with, which is rounded as they are.
Expr bound_of(const Node& node, Node::Name name, std::optional<double> otherwise = {}) {
  return widen(node.scalar(name, node.element(), otherwise));
}

Expr gradient_in(const Node& node) { return node.operand("grad_output"); }

Exprs relu_op(Node& node) { return {maximum(node.operand("self"), 0)}; }

Exprs threshold_op(Node& node) {
  const Expr x = node.operand("self");
  return {select(x <= node.operand("threshold"), node.operand("value"), x)};
}

Exprs threshold_backward_op(Node& node) {
  return {select(node.operand("self") <= node.operand("threshold"), 0, gradient_in(node))};
}

Exprs leaky_relu_op(Node& node) {
  const Expr x = node.operand("self");
  return {select(x > 0, x, x * coefficient_of(node, "negative_slope", 0.01))};
}

Exprs leaky_relu_backward_op(Node& node) {
  const Expr incoming = gradient_in(node);
  return {select(node.operand("self") > 0, incoming, incoming * node.operand("negative_slope"))};
}

Exprs prelu_op(Node& node) {
  const Expr x = node.operand("self");
  return {select(x > 0, x, x * node.operand("weight"))};
}

Exprs prelu_backward_op(Node& node) {
  const Expr x = node.operand("self"), incoming = gradient_in(node);
  return {select(x > 0, incoming, incoming * node.operand("weight")),
          select(x > 0, 0, x * incoming)};
}

Exprs hardtanh_op(Node& node) {
  return {minimum(maximum(node.operand("self"), bound_of(node, "min_val", -1)),
                  bound_of(node, "max_val", 1))};
}

Exprs hardtanh_backward_op(Node& node) {
  const Expr x = node.operand("self");
  const Expr is_flat = (x <= node.operand("min_val")) | (x >= node.operand("max_val"));
  return {select(is_flat, 0, gradient_in(node))};
}

Expr hard_gate(Expr x) { return minimum(maximum(x + 3, 0), 6) * (1.0 / 6); }

Exprs hardsigmoid_op(Node& node) { return {hard_gate(node.operand("self"))}; }

Exprs hardsigmoid_backward_op(Node& node) {
  return {select(abs(node.operand("self")) < 3, gradient_in(node) * (1.0 / 6), 0)};
}

Exprs hardswish_op(Node& node) {
  const Expr x = node.operand("self");
  return {x * hard_gate(x)};
}

Exprs hardswish_backward_op(Node& node) {
  const Expr x = node.operand("self"), incoming = gradient_in(node);
  return {select(x <= -3, 0, select(x < 3, incoming * (x * (1.0 / 3) + 0.5), incoming))};
}

Expr is_shrunk_away(const Node& node) {
  return abs(node.operand("self")) <= bound_of(node, "lambd", 0.5);
}

Exprs hardshrink_op(Node& node) { return {select(is_shrunk_away(node), 0, node.operand("self"))}; }

Exprs softshrink_op(Node& node) {
  const Expr x = node.operand("self");
  return {select(is_shrunk_away(node), 0, x - copy_sign(bound_of(node, "lambd", 0.5), x))};
}

Exprs shrink_backward_op(Node& node) {
  const Expr incoming = node.has("grad_out") ? node.operand("grad_out") : gradient_in(node);
  return {select(is_shrunk_away(node), 0, incoming)};
}

Exprs elu_op(Node& node) {
  const Expr x = node.operand("self"), scale = coefficient_of(node, "scale", 1);
  const Expr below = expm1(x * coefficient_of(node, "input_scale", 1));
  return {select(x > 0, x * scale, below * (coefficient_of(node, "alpha", 1) * scale))};
}

Exprs celu_op(Node& node) {
  const Expr x = node.operand("self"), alpha = coefficient_of(node, "alpha", 1);
  return {select(x > 0, x, alpha * expm1(x / alpha))};
}

Exprs elu_backward_op(Node& node) {
  const Expr x = node.operand("self_or_result"), scale = node.operand("scale");
  const Expr depth = node.operand("alpha") * scale, rate = node.operand("input_scale");
  const Expr below = rate * (node.flag("is_result") ? x + depth : depth * exp(x * rate));
  return {gradient_in(node) * select(x <= 0, below, scale)};
}

bool is_by_tanh(const Node& node) {
  const std::string_view form = node.text("approximate", "none");
  node.require(form == "none" || form == "tanh", "has the approximation '{}'", form);
  return form == "tanh";
}

Exprs gelu_op(Node& node) {
  const Expr x = node.operand("self");
  return {is_by_tanh(node) ? approximate_gelu(x) : gelu(x)};
}

Exprs gelu_backward_op(Node& node) {
  const Expr x = node.operand("self");
  return {gradient_in(node) * (is_by_tanh(node) ? approximate_gelu_slope(x) : gelu_slope(x))};
}

Exprs silu_op(Node& node) {
  return real_or_complex(node, [](auto x) { return x * logistic(x); }, "self");
}

Exprs silu_backward_op(Node& node) {
  const Expr x = node.operand("self"), gate = logistic(x);
  return {gradient_in(node) * gate * (1 + x * (1 - gate))};
}

Exprs mish_op(Node& node) {
  const Expr x = node.operand("self");
  return {x * tanh(softplus(x))};
}

Exprs softplus_op(Node& node) {
  const Expr x = node.operand("self"), beta = coefficient_of(node, "beta", 1);
  return {select(x * beta > coefficient_of(node, "threshold", 20), x, log1p(exp(x * beta)) / beta)};
}

Exprs softplus_backward_op(Node& node) {
  const Expr x = node.operand("self") * node.operand("beta");
  return {gradient_in(node) * select(x > node.operand("threshold"), 1, logistic(x))};
}

// The second result is for the gradient's use, and Tenon's gradient does without it.
Exprs log_sigmoid_op(Node& node) {
  const Expr x = node.operand("self");
  return {-softplus(-x), node.shape(1) == x.shape()
                             ? exp(-abs(x))
                             : full(node.builder, node.shape(1), 0, x.element())};
}

Exprs log_sigmoid_backward_op(Node& node) {
  return {gradient_in(node) * logistic(-node.operand("self"))};
}

// The gradient of a complex function has the conjugate of its slope.
Expr along_slope(Expr incoming, Expr slope) { return incoming * slope; }
Complex along_slope(Complex incoming, Complex slope) { return incoming * conjugate(slope); }

Exprs sigmoid_backward_op(Node& node) {
  const auto formula = [](auto incoming, auto y) {
    return along_slope(incoming, (literal_like(y, 1) - y) * y);
  };
  return real_or_complex(node, formula, "grad_output", "output");
}

Exprs tanh_backward_op(Node& node) {
  const auto formula = [](auto incoming, auto y) {
    return along_slope(incoming, literal_like(y, 1) - y * y);
  };
  return real_or_complex(node, formula, "grad_output", "output");
}

constexpr auto kActivationOps = std::to_array<OpDefinition>({
    {"relu", relu_op},
    {"threshold", threshold_op},
    {"threshold_backward", threshold_backward_op},
    {"leaky_relu", leaky_relu_op},
    {"leaky_relu_backward", leaky_relu_backward_op},
    {"_prelu_kernel", prelu_op},
    {"_prelu_kernel_backward", prelu_backward_op},
    {"hardtanh", hardtanh_op},
    {"hardtanh_backward", hardtanh_backward_op},
    {"hardsigmoid", hardsigmoid_op},
    {"hardsigmoid_backward", hardsigmoid_backward_op},
    {"hardswish", hardswish_op},
    {"hardswish_backward", hardswish_backward_op},
    {"hardshrink", hardshrink_op},
    {"softshrink", softshrink_op},
    {"hardshrink_backward softshrink_backward", shrink_backward_op},
    {"elu", elu_op},
    {"celu", celu_op},
    {"elu_backward", elu_backward_op},
    {"gelu", gelu_op},
    {"gelu_backward", gelu_backward_op},
    {"silu", silu_op, WithComplex},
    {"silu_backward", silu_backward_op},
    {"mish", mish_op},
    {"softplus", softplus_op},
    {"softplus_backward", softplus_backward_op},
    {"log_sigmoid_forward", log_sigmoid_op},
    {"log_sigmoid_backward", log_sigmoid_backward_op},
    {"sigmoid_backward", sigmoid_backward_op, WithComplex},
    {"tanh_backward", tanh_backward_op, WithComplex},
});

}  // namespace

OpFamily activation_ops() { return kActivationOps; }

}  // namespace tenon::aten
