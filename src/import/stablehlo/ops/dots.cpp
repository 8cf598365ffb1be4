#include "import/stablehlo/ops/dots.h"

#include <algorithm>

#include "import/common/products.h"
#include "import/common/ragged_dot.h"
#include "import/stablehlo/constraints/quantization.h"
#include "import/stablehlo/ops/conversions.h"

namespace tenon::stablehlo {
namespace {

void require_paired(const Op& op, const Axes& lhs_axes, const Axes& rhs_axes,
                    std::string_view verb) {
  const Array& lhs = op.operands[0];
  const Array& rhs = op.operands[1];
  op.require(lhs_axes.size() == rhs_axes.size(), "{} {} dimensions of {} with {} of {}", verb,
             lhs_axes.size(), lhs, rhs_axes.size(), rhs);
  for (size_t i = 0; i < lhs_axes.size(); ++i) {
    op.require_equal(lhs.shape[lhs_axes[i]], rhs.shape[rhs_axes[i]],
                     "{} dimension {} of {} ($0) with dimension {} of {} ($1)", verb, lhs_axes[i],
                     lhs, rhs_axes[i], rhs);
  }
}

graph::Dot checked_axes(const Op& op, graph::Dot axes) {
  op.require_disjoint(axes.lhs_batch, axes.lhs_contracting, "lists for its first operand");
  op.require_disjoint(axes.rhs_batch, axes.rhs_contracting, "lists for its second operand");
  require_paired(op, axes.lhs_batch, axes.rhs_batch, "batches");
  require_paired(op, axes.lhs_contracting, axes.rhs_contracting, "contracts");
  check_precision(op);
  return axes;
}

graph::Dot read_axes(const Op& op, const Attributes& fields) {
  const int lhs = op.operands[0].rank();
  const int rhs = op.operands[1].rank();
  return checked_axes(
      op, {fields.axes("lhs_batching_dimensions", lhs), fields.axes("rhs_batching_dimensions", rhs),
           fields.axes("lhs_contracting_dimensions", lhs),
           fields.axes("rhs_contracting_dimensions", rhs)});
}

// An algorithm states the least precision that will do, and computing in the operands' own has
// more.
void check_algorithm(const Op& op) {
  if (!op.attributes.has("algorithm")) return;
  const Attributes algorithm = op.attributes.record("algorithm");
  const bool is_lopsided = algorithm.integer_at_least("lhs_component_count", 1) !=
                           algorithm.integer_at_least("rhs_component_count", 1);
  const int64_t products = algorithm.integer_at_least("num_primitive_operations", 1);
  const auto type = [&](std::string_view name) {
    return algorithm.get(name, mlir::Attribute::TypeRef).type;
  };
  const mlir::Type* operand = type("lhs_precision_type");
  const mlir::Type* other = type("rhs_precision_type");
  const bool is_f8 = operand->spelling.starts_with("f8") && other->spelling.starts_with("f8");
  const bool is_split = operand->spelling == "bf16" || operand->spelling == "tf32";
  op.require(!is_lopsided && (is_f8 || (operand == other && operand->element.is_float())) &&
                 type("accumulation_type")->element.is_float() && (products == 1 || is_split),
             "asks for an algorithm that StableHLO does not list");
  if (const mlir::Attribute* precisions = op.attributes.find("precision_config")) {
    op.require(
        std::ranges::all_of(precisions->items, [](auto* each) { return each->text == "DEFAULT"; }),
        "has both an algorithm and a precision");
  }
}

Arrays dot_general(Op& op) {
  const graph::Dot axes = read_axes(op, op.attributes.record("dot_dimension_numbers"));
  check_algorithm(op);
  check_quantized_product(op, other_axes(op.operands[1].rank(), axes.rhs_contracting),
                          axis_range(0, op.result_rank()));
  const auto& weights = op.syntax.operands[1]->type->quantization;
  op.require(
      !weights || std::ranges::all_of(weights->zero_points, [](int64_t zero) { return zero == 0; }),
      "takes {} as its second operand; expected zero points of 0", *op.syntax.operands[1]->type);
  return {contract(op, op.operands[0], op.operands[1], axes, op.result_element())};
}

Arrays dot_op(Op& op) {
  for (const Array& x : op.operands) {
    op.require(x.rank() == 1 || x.rank() == 2, "takes {}; expected a vector or a matrix", x);
  }
  const graph::Dot axes = checked_axes(op, {{}, {}, {op.operands[0].rank() - 1}, {0}});
  return {contract(op, op.operands[0], op.operands[1], axes, op.result_element())};
}

// What the groups mean depends on whether the ragged axis is a batch, is contracted or is neither.
Arrays ragged_dot(Op& op) {
  const Attributes fields = op.attributes.record("ragged_dot_dimension_numbers");
  const graph::Dot axes = read_axes(op, fields);
  const Array& lhs = op.operands[0];
  const Array& rhs = op.operands[1];
  const Array& sizes = op.operands[2];
  const Axes ragged = fields.axes("lhs_ragged_dimensions", lhs.rank());
  const Axes grouped = fields.axes("rhs_group_dimensions", rhs.rank());
  op.require(ragged.size() == 1, "has {} ragged dimensions; expected 1", ragged.size());
  op.require(sizes.element.is(kInteger) && sizes.rank() > 0,
             "has {} as its group sizes; expected a list of integers", sizes);
  const auto is_ragged = [&](const Axes& among) {
    return std::ranges::count(among, ragged[0]) > 0;
  };
  const auto prefix = [&](const Axes& among) {
    return join(axes.lhs_batch, Axes(among.begin(), std::ranges::find(among, ragged[0])));
  };
  const Axes free = other_axes(lhs.rank(), join(axes.lhs_batch, axes.lhs_contracting));
  const size_t expected = is_ragged(free) ? 1 : 0;
  op.require(grouped.size() == expected, "has {} group dimensions; expected {}", grouped.size(),
             expected);
  if (is_ragged(axes.lhs_batch)) return {contract(op, lhs, rhs, axes, op.result_element())};
  importing::RaggedDot form = {axes, ragged[0]};
  if (sizes.rank() > 1) form.prefix = prefix(is_ragged(free) ? free : axes.lhs_contracting);
  if (is_ragged(free)) {
    op.require_disjoint(grouped, join(axes.rhs_batch, axes.rhs_contracting),
                        "lists for its second operand");
    op.require_equal(rhs.shape[grouped[0]], sizes.shape.back(),
                     "has $0 groups, but $1 group sizes");
    form.layers = grouped[0];
  }
  const Shape lists = join(pick(lhs.shape, form.prefix), {sizes.shape.back()});
  const Expr counts = op.conform(sizes, lists, "its group sizes").expr();
  return {multiply_arrays(op, lhs, rhs, op.result_element(), [&](Expr a, Expr b, ElementType type) {
    return importing::ragged_dot(op.facts(), a, b, counts, form, type);
  })};
}

constexpr OpDefinition kDotOps[] = {
    {"chlo.ragged_dot", ragged_dot, 3, kDequantizes},
    {"stablehlo.dot_general", dot_general, 2, kDequantizes | kPerAxis},
    {"stablehlo.dot", dot_op, 2, kDequantizes | kPerAxis},
};

}  // namespace

OpFamily dot_ops() { return kDotOps; }

Array multiply_arrays(const Op& op, const Array& lhs, const Array& rhs, const Element& result,
                      const std::function<Expr(Expr, Expr, ElementType)>& times) {
  if (result.is(kComplex)) {
    const Complex z(convert(op, lhs, result).parts), w(convert(op, rhs, result).parts);
    return make_array(
        complex_product(z, w, [&](Expr a, Expr b) { return times(a, b, result.part()); }).parts());
  }
  op.require(!lhs.element.is(kComplex) && !rhs.element.is(kComplex),
             "multiplies {} and {} to give {} elements; expected complex ones", lhs, rhs, result);
  // A sum of Bools is true if it is not zero.
  const Expr sum = times(lhs.expr(), rhs.expr(), result.is(kPredicate) ? kI32 : result.type);
  return make_array({sum.to(result.type)});
}

Array contract(const Op& op, const Array& lhs, const Array& rhs, const graph::Dot& axes,
               const Element& result) {
  if (result.is(kComplex))
    return make_array(
        dot(Complex(convert(op, lhs, result).parts), Complex(convert(op, rhs, result).parts), axes)
            .parts());
  return multiply_arrays(op, lhs, rhs, result,
                         [&](Expr a, Expr b, ElementType type) { return dot(a, b, axes, type); });
}

void check_precision(const Op& op) {
  if (!op.attributes.has("precision_config")) return;
  const auto& precisions = op.attributes.get("precision_config", mlir::Attribute::Array).items;
  op.require(precisions.size() <= 2, "has {} precisions; expected one for each operand",
             precisions.size());
  for (const mlir::Attribute* each : precisions) {
    op.require(each->text == "DEFAULT" || each->text == "HIGH" || each->text == "HIGHEST",
               "has the precision `{}`; expected DEFAULT, HIGH or HIGHEST", each->text);
  }
}

}  // namespace tenon::stablehlo
