// Matrix products.
#include <array>

#include "import/aten/ops/table.h"
#include "import/common/matmul.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;
using Multiplication = std::function<Expr(Expr, Expr)>;

// The parts of the product of two arguments, not yet rounded.
Exprs multiply_arguments(const Node& node, Node::Name a, Node::Name b,
                         const Multiplication& times) {
  if (!node.is_complex(a)) return {times(node.tensor(a), node.tensor(b))};
  return complex_product(node.complex(a), node.complex(b), times).parts();
}

Multiplication as_matrices(const Node& node) {
  return [&](Expr a, Expr b) { return matrix_product(node, a, b).value(node.math_type()); };
}

// product * alpha + self * beta. With a beta of 0, a NaN in `self` does not count.
Exprs scale_and_add(const Node& node, const Exprs& product) {
  const ElementType type = node.math_type();
  const auto term = [&](const Exprs& x, Node::Name factor) -> Exprs {
    if (!node.has(factor)) return x;
    if (x.size() == 1) return {x[0] * node.scalar(factor, type)};
    return (Complex(x) * node.complex(factor).to(type)).parts();
  };
  Exprs sum = term(product, "alpha");
  if (node.has("beta") && !node.is_complex("beta") && node.real("beta") == 0) return sum;
  Exprs added = node.complex("self").to(type).parts();
  added = term(sum.size() == 1 ? Exprs{added[0]} : added, "beta");
  for (size_t i = 0; i < sum.size(); ++i) sum[i] = sum[i] + node.broadcast(added[i], node.shape());
  return sum;
}

Exprs matmul_op(Node& node) {
  return multiply_arguments(node, "self", node.name_of_input(1), as_matrices(node));
}

Exprs addmm_op(Node& node) {
  return scale_and_add(node, multiply_arguments(node, node.name_of_input(1), node.name_of_input(2),
                                                as_matrices(node)));
}

Exprs addbmm_op(Node& node) {
  return scale_and_add(node, multiply_arguments(node, "batch1", "batch2", [&](Expr a, Expr b) {
                         node.require(a.rank() == 3 && b.rank() == 3, "needs operands of rank 3");
                         return dot(a, b, {{}, {}, {0, 2}, {0, 1}}, node.math_type());
                       }));
}

Exprs linear_op(Node& node) {
  Exprs sum = multiply_arguments(node, "input", "weight", [&](Expr x, Expr weight) {
    return as_matrices(node)(x, weight.rank() == 2 ? swap_axes(weight, 0, 1) : weight);
  });
  if (!node.has("bias")) return sum;
  const Exprs bias = node.complex("bias").to(node.math_type()).parts();
  for (size_t i = 0; i < sum.size(); ++i) sum[i] = sum[i] + node.broadcast(bias[i], node.shape());
  return sum;
}

constexpr auto kProductOps = std::to_array<OpDefinition>({
    {"mm bmm mv dot matmul _int_mm", matmul_op, WithComplex},
    {"addmm baddbmm addmv", addmm_op, WithComplex},
    {"addbmm", addbmm_op, WithComplex},
    {"linear", linear_op, WithComplex},
});

}  // namespace

OpFamily product_ops() { return kProductOps; }

}  // namespace tenon::aten
