#include "import/onnx/ops/products.h"

#include <algorithm>
#include <cmath>

#include "import/common/einsum.h"
#include "import/common/elimination.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

bool is_all_zeros(const Node& node, Expr x) {
  const std::optional<Tensor> known = node.translator.known_constant(node, x);
  return known && std::ranges::count(known->bytes(), std::byte{0}) == known->bytes().size();
}

// An operand's sums along the contraction, in the shape of the Dot's result.
Expr sums_of(Expr operand, const Axes& batch, Axes contracting, const Shape& result,
             int first_free) {
  std::ranges::sort(contracting);
  Axes places;
  for (const int a : other_axes(operand.rank(), contracting)) {
    const auto in_batch = std::ranges::find(batch, a);
    places.push_back(in_batch == batch.end() ? first_free++
                                             : static_cast<int>(in_batch - batch.begin()));
  }
  return broadcast(reduce(ScalarOp::Add, operand.to(kI32), contracting), result, places);
}

Expr swap_last_axes(Expr x) { return x.rank() < 2 ? x : swap_axes(x, x.rank() - 2, x.rank() - 1); }

Expr transposed_product(const Node& node) {
  const bool flips_a = node.flag("transA"), flips_b = node.flag("transB");
  return multiply_inputs(node, node.input(1).rank() - (flips_b ? 2 : 1), [&](Expr a, Expr b, Expr) {
    return matrix_product(node, flips_a ? swap_last_axes(a) : a, flips_b ? swap_last_axes(b) : b);
  });
}

Exprs gemm(Node& node) {
  node.require(node.input(0).rank() == 2 && node.input(1).rank() == 2,
               "has to multiply two matrices");
  const ElementType element = node.input(0).element();
  const double alpha = node.real("alpha", 1), beta = node.has(2) ? node.real("beta", 1) : 0;
  node.require(beta == 0 || node.input(2).element() == element, "has to have inputs of one type");
  // Integers are scaled as real numbers, and only the sum is truncated.
  const auto is_natural = [](double x) { return x >= 0 && x <= INT32_MAX && x == std::floor(x); };
  const bool is_real = !element.is_float() && !(is_natural(alpha) && is_natural(beta));
  const auto scaled = [&](Expr x, double factor) { return (is_real ? x.to(kF64) : x) * factor; };
  Expr sum = scaled(transposed_product(node), alpha);
  if (beta != 0) sum = sum + node.broadcast(scaled(node.input(2), beta), sum.shape());
  return {sum.to(element)};
}

Exprs matmul(Node& node) {
  const Expr product = transposed_product(node) * node.real("alpha", 1);
  return {product.to(node.input(0).element())};
}

Exprs einsum_op(Node& node) {
  node.require(node.attribute("equation").texts.size() == 1, "has to have one equation");
  return {einsum(node, node.attribute("equation").texts[0], node.inputs())};
}

template <Expr (*kFormula)(Expr)>
Exprs of_square_matrices(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 2);
  return {kFormula(node.conform(x, replaced(x.shape(), x.rank() - 1, x.size(x.rank() - 2))))};
}

constexpr OpDefinition kProductOps[] = {
    {"Det", of_square_matrices<determinant>, 1, "", WidenedFloats},
    {"Einsum", einsum_op, kAnyCount, "equation", Computes},
    {"Gemm", gemm, 3, "alpha beta broadcast transA transB", Multiplies},
    {"MatMul", matmul, 2, "", Multiplies},
    {"com.microsoft.Inverse", of_square_matrices<inverse>, 1, "", WidenedFloats},
    {"com.microsoft.TransposeMatMul", matmul, 2, "alpha transA transB", Floats | Multiplies},
};

}  // namespace

// (a - x)(b - y) = ab - y sum(a) - x (sum(b) - n y), which leaves the bytes to the integer kernel.
Expr exact_product(const Node& node, const Product& product, Expr lhs_zero, Expr rhs_zero) {
  auto [lhs, rhs, axes, shape, source, column_axis] = product;
  Expr raw = dot(lhs, rhs, axes);
  node.require(raw.element() == kI32 && lhs.element().bits == 8 && rhs.element().bits == 8,
               "takes {} and {}; expected 8-bit integers", to_string(lhs.element()),
               to_string(rhs.element()));
  // A depthwise layer would spend as long on sum(a) as on ab, and its kernel is small.
  const bool is_depthwise =
      axes.rhs_batch.size() == 1 && axes.rhs_contracting.size() > 1 &&
      element_count(pick(rhs.shape(), join(axes.rhs_batch, axes.rhs_contracting))) ==
          element_count(rhs.shape());
  const bool has_rhs_zero = !is_all_zeros(node, rhs_zero);
  if (has_rhs_zero && is_depthwise) {
    const Expr zeros = reshape(rhs_zero, {element_count(rhs_zero.shape())});
    rhs = rhs.to(kI16) - broadcast(zeros.to(kI16), rhs.shape(), axes.rhs_batch);
    raw = dot(lhs, rhs, axes, kI32);
  }
  const int batch_rank = static_cast<int>(axes.lhs_batch.size());
  const int lhs_rank = lhs.rank() - static_cast<int>(axes.lhs_contracting.size());
  const auto arranged = [&](Expr x) { return view(x, shape, source); };
  const auto everywhere = [&](Expr zero) { return node.broadcast(zero, shape).to(kI32); };
  Expr total = arranged(raw);
  Expr rhs_sums =
      arranged(sums_of(rhs, axes.rhs_batch, axes.rhs_contracting, raw.shape(), lhs_rank));
  if (has_rhs_zero && !is_depthwise) {
    total =
        total - everywhere(rhs_zero) * arranged(sums_of(lhs, axes.lhs_batch, axes.lhs_contracting,
                                                        raw.shape(), batch_rank));
    rhs_sums = rhs_sums - everywhere(rhs_zero) *
                              number(total, element_count(pick(lhs.shape(), axes.lhs_contracting)));
  }
  return is_all_zeros(node, lhs_zero) ? total : total - everywhere(lhs_zero) * rhs_sums;
}

Expr multiply_inputs(const Node& node, int column_axis,
                     const std::function<Product(Expr lhs, Expr rhs, Expr zero)>& form) {
  const Expr lhs = node.input(0), rhs = node.input(1);
  const auto& quantized = node.translator.quantized;
  const auto a = quantized.find(lhs.value()), b = quantized.find(rhs.value());
  if (a == quantized.end() || b == quantized.end() || rhs.rank() < 2 ||
      a->second.scale.rank() > 0 || (b->second.scale.rank() > 0 && b->second.axis != column_axis)) {
    return form(lhs, rhs, 0).value();
  }
  const Product product = form(a->second.integers, b->second.integers, a->second.zero);
  const auto by_column = [&](Expr x) {
    Shape shape(product.shape.size(), 1);
    shape[product.column_axis] = product.shape[product.column_axis];
    return node.along(x, shape, product.column_axis);
  };
  const Expr scale = by_column(widen(a->second.scale) * widen(b->second.scale));
  const Expr exact = exact_product(node, product, a->second.zero, by_column(b->second.zero));
  return (exact.to(scale.element()) * node.broadcast(scale, product.shape)).to(lhs.element());
}

OpFamily product_ops() { return kProductOps; }

}  // namespace tenon::onnx
