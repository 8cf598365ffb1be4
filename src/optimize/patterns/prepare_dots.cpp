#include "optimize/patterns/prepare_dots.h"

#include "graph/indexing.h"
#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Below this many multiplications, setting up tiles costs more than they save.
constexpr double kTinyProduct = 512;
// Up to this depth, idle lanes cost less than transposing the operand and the result.
constexpr double kShallowProduct = 32;

// Windows are read in place on the left, and would be gathered on the right.
bool overlaps(const Rewriter& r, Value value) {
  Value stored = value;
  while (const Op* view = r.definition_as<View>(stored)) stored = view->operands[0];
  return estimate_count(r.shape(value)) > estimate_count(r.shape(stored));
}

// What was converted to make this value, or the tensor that it views. Otherwise the value itself.
Value before_conversion(Rewriter& r, Value value) {
  const Op* view = r.definition_as<View>(value);
  const Op* convert = r.definition(view ? view->operands[0] : value);
  return convert && convert->is(ScalarOp::Convert) ? convert->operands[0] : value;
}

// The kernel converts as it loads, so a widened copy need never exist.
Value skip_widening(Rewriter& r, Value value, ElementType accumulator) {
  if (r.element(value) != accumulator) return value;
  const Value narrow = before_conversion(r, value);
  if (r.element(narrow).bits >= accumulator.bits || r.element(narrow).is_bool()) return value;
  const Op* view = r.definition_as<View>(value);
  return view ? r.view(narrow, r.shape(value), view->as<View>()->source) : narrow;
}

// The axes of the batch, the rows, the columns and the depth, when they stand in that order.
std::array<Axes, 4> axis_groups(const DotGeometry& dot) {
  const int64_t rows = std::ssize(dot.batch);
  const int64_t columns = rows + std::ssize(dot.rows);
  const int64_t depth = columns + std::ssize(dot.columns);
  return {axis_range(0, rows), axis_range(rows, columns), axis_range(columns, depth),
          axis_range(depth, depth + std::ssize(dot.depth))};
}

Value multiply_and_reduce(Rewriter& r, const Op& op, const DotGeometry& dot) {
  const Type result = r.type(op.results[0]);
  const ElementType accumulator = accumulator_type(result.element);
  const Shape shape = join(result.shape, dot.depth);
  const IndexMap point = identity_map(shape.size());
  const auto [b, m, n, k] = axis_groups(dot);
  const auto factor = [&](Value x, const IndexMap& source) {
    return r.convert(r.view(x, shape, source), accumulator);
  };
  const Value lhs =
      factor(op.operands[0], dot.lhs_index(pick(point, b), pick(point, m), pick(point, k)));
  const Value rhs =
      factor(op.operands[1], dot.rhs_index(pick(point, b), pick(point, k), pick(point, n)));
  const Value products = r.compute(ScalarOp::Multiply, {lhs, rhs});
  return r.convert(r.reduce(ScalarOp::Add, products, r.splat({accumulator}), k), result.element);
}

Replacement prepare(Rewriter& r, const Op& op) {
  if (!op.is<Dot>()) return std::nullopt;
  const DotGeometry dot(r.function(), op);
  const double rows = estimate_count(dot.rows);
  const double columns = estimate_count(dot.columns);
  const double depth = estimate_count(dot.depth);
  const bool lhs_is_weight = r.binding(op.operands[0]).is_read_from_weights();
  const bool rhs_is_weight = r.binding(op.operands[1]).is_read_from_weights();

  const bool fills_panels_better = 2 * columns < kPanelWidth && rows > columns &&
                                   depth > kShallowProduct && !overlaps(r, op.operands[0]);
  if (!rhs_is_weight && (lhs_is_weight ? rows > 1 : fills_panels_better && columns > 1)) {
    // The swapped product has a weight on the right, or more columns than rows: it stays.
    return Values{swap_operands(r, op)};
  }
  if (is_better_as_map(rows, columns, depth) || (rows == 1 && !rhs_is_weight)) {
    return Values{multiply_and_reduce(r, op, dot)};
  }
  const Type result = r.type(op.results[0]);
  const ElementType accumulator = accumulator_type(result.element);
  const Value right = skip_widening(r, op.operands[1], accumulator);
  // A narrow float on the left is better widened by the kernel that makes it, unless there may be
  // an instruction that multiplies both as they are.
  const bool wants_narrow_left =
      accumulator.is_integer() ||
      (r.element(right) == kBF16 && r.element(before_conversion(r, op.operands[0])) == kBF16);
  const Values narrow = {
      wants_narrow_left ? skip_widening(r, op.operands[0], accumulator) : op.operands[0], right};
  if (narrow == op.operands) return std::nullopt;
  return Values{r.append_one(op.kind, narrow, result)};
}

}  // namespace

bool is_better_as_map(double rows, double columns, double depth) {
  return columns == 1 || depth <= 2 || rows * columns * depth <= kTinyProduct;
}

Value swap_operands(Builder& builder, const Op& dot) {
  const Dot& axes = *dot.as<Dot>();
  const Dot swapped = {axes.rhs_batch, axes.lhs_batch, axes.rhs_contracting, axes.lhs_contracting};
  const Value product =
      builder.dot(dot.operands[1], dot.operands[0], swapped, builder.element(dot.results[0]));
  const auto [b, m, n, k] = axis_groups(DotGeometry(builder.function(), dot));
  const Shape shape = builder.shape(dot.results[0]);
  return builder.view(product, shape, pick(identity_map(shape.size()), join(join(b, n), m)));
}

void prepare_dots(Module& module) {
  for (Function& function : module.functions) rewrite(function, prepare);
}

}  // namespace tenon::optimize
