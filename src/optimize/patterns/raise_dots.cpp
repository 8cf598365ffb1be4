#include "optimize/patterns/raise_dots.h"

#include <algorithm>

#include "graph/indexing.h"
#include "graph/windows.h"
#include "optimize/convolution/patches.h"
#include "optimize/patterns/prepare_dots.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// How far behind a factor its broadcasts are looked for. Each level may double the search.
constexpr int kDeepestBroadcast = 3;

bool varies_along(const Rewriter& r, Value x, int along, int depth = kDeepestBroadcast) {
  const Op* op = r.definition(x);
  if (op && op->is<View>()) return depends_on_any(op->as<View>()->source, {along});
  if (!op || !op->is<Elementwise>() || depth == 0) return true;
  return std::ranges::any_of(
      op->operands, [&](Value operand) { return varies_along(r, operand, along, depth - 1); });
}

// x with only these axes, along which alone it varies.
Value with_axes(Rewriter& r, Value x, const Axes& kept) {
  const Shape whole = r.shape(x), shape = pick(whole, kept);
  IndexMap point(whole.size());
  place(point, kept, identity_map(kept.size()));
  const Op* op = r.definition(x);
  if (op && op->is<View>())
    return r.view(op->operands[0], shape, apply_map(op->as<View>()->source, point));
  if (kept.size() == long_axes(whole).size()) return r.view(x, shape, point);
  Values operands;
  for (const Value operand : op->operands) operands.push_back(with_axes(r, operand, kept));
  return r.append_one(op->kind, std::move(operands), {r.element(x), shape});
}

// The Multiply whose elements a Reduce adds up, if nothing else needs them. Products of f16 are
// left alone, since they overflow sooner than those of a Dot.
const Op* summed_products(const Rewriter& r, const Op& op, const ValueMap<int>& uses) {
  if (op.results.size() != 1 || sole_operation(op.regions[0]) != ScalarOp::Add) return nullptr;
  const ElementType sum = r.element(op.results[0]);
  const std::optional<Scalar> initial = r.splat_constant(op.operands[1]);
  const Op* term = r.definition(op.operands[0]);
  if (!initial || initial->to_double() != 0 || sum.is_bool() || sum != accumulator_type(sum) ||
      uses[op.operands[0]] > 1) {
    return nullptr;
  }
  if (term && term->is(ScalarOp::Convert) && sum == kF32 && r.element(term->operands[0]) == kBF16)
    term = r.definition(term->operands[0]);
  return term && term->is(ScalarOp::Multiply) && uses[term->results[0]] <= 1 ? term : nullptr;
}

// The places of `some` among `all`.
Axes places_among(const Axes& some, const Axes& all) {
  Axes places;
  for (const int a : some)
    places.push_back(static_cast<int>(std::ranges::find(all, a) - all.begin()));
  return places;
}

std::optional<Value> raise_sum(Rewriter& r, const Op& sum, const Op& products) {
  const Shape space = r.shape(sum.operands[0]);
  const Axes& summed = sum.as<Reduce>()->axes;
  Value lhs = products.operands[0], rhs = products.operands[1];
  Axes batch, rows, columns, depth;
  for (const int a : long_axes(space)) {
    const bool is_left = varies_along(r, lhs, a), is_right = varies_along(r, rhs, a);
    const bool is_summed = std::ranges::count(summed, a) > 0;
    if (is_summed ? !(is_left && is_right) : !(is_left || is_right)) return std::nullopt;
    (is_summed ? depth : !is_left ? columns : !is_right ? rows : batch).push_back(a);
  }
  // The result's last axis is best a column, and then it needs no transposing.
  if (!rows.empty() && (columns.empty() || rows.back() > columns.back())) {
    std::swap(lhs, rhs);
    std::swap(rows, columns);
  }
  // One row gains only from the panels of a weight.
  const auto count = [&](const Axes& axes) { return estimate_count(pick(space, axes)); };
  if (is_better_as_map(count(rows), count(columns), count(depth)) ||
      (rows.empty() && !(batch.empty() && r.binding(rhs).is_read_from_weights()))) {
    return std::nullopt;
  }
  Axes left = join(join(batch, rows), depth), right = join(join(batch, columns), depth);
  std::ranges::sort(left);
  std::ranges::sort(right);
  const Dot axes = {places_among(batch, left), places_among(batch, right),
                    places_among(depth, left), places_among(depth, right)};
  const Type made = r.type(sum.results[0]);
  const Values factors = {with_axes(r, lhs, left), with_axes(r, rhs, right)};
  const Axes order =
      places_among(join(join(batch, rows), columns), other_axes(space.size(), summed));
  return r.view(r.dot(factors[0], factors[1], axes, made.element), made.shape,
                pick(identity_map(made.rank()), order));
}

// A weight decides, since it gets panels only in its own order. Otherwise the left operand does,
// which is read in place.
std::optional<Value> sort_contraction(Rewriter& r, const Op& op) {
  const Dot& axes = *op.as<Dot>();
  if (axes.lhs_contracting.size() < 2 || find_patches(r.function(), op, definitions_in(r)))
    return std::nullopt;
  const size_t side = r.binding(op.operands[1]).is_read_from_weights() ? 1 : 0;
  const std::vector<double> strides = strides_of(r, op.operands[side]);
  const Axes& summed = side == 0 ? axes.lhs_contracting : axes.rhs_contracting;
  if (std::ranges::any_of(summed, [&](int a) { return strides[a] == 0; })) return std::nullopt;
  const Dot sorted = by_falling_stride(axes, summed, strides);
  if (sorted == axes) return std::nullopt;
  return r.append_one(sorted, op.operands, r.type(op.results[0]));
}

}  // namespace

void raise_dots(Module& module, bool keeps_arithmetic) {
  for (Function& function : module.functions) {
    const ValueMap<int> uses = count_uses(function.body);
    rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
      const Op* products =
          op.is<Reduce>() && !keeps_arithmetic ? summed_products(r, op, uses) : nullptr;
      const std::optional<Value> made = products       ? raise_sum(r, op, *products)
                                        : op.is<Dot>() ? sort_contraction(r, op)
                                                       : std::nullopt;
      return made ? Replacement(Values{*made}) : std::nullopt;
    });
  }
}

}  // namespace tenon::optimize
