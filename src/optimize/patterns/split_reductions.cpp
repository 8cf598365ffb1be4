#include "optimize/patterns/split_reductions.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "graph/indexing.h"
#include "graph/rewrite.h"
#include "plan/splits.h"

namespace tenon::optimize {
namespace {

using namespace graph;

constexpr int64_t kDeepPart = 2048;  // of a symbolic depth

// A divisor of `size` that is near `wanted`, or else that itself.
int64_t near_divisor(const Dim& size, int64_t wanted) {
  const int64_t whole = std::gcd(size.content(), size.offset());
  for (int64_t distance = 0; distance <= wanted / 2; ++distance) {
    for (const int64_t divisor : {wanted - distance, wanted + distance}) {
      if (divisor > 1 && whole % divisor == 0) return divisor;
    }
  }
  return wanted;
}

// Equal runs of the positions in some axes, which are counted through as one.
struct Runs {
  Dim first, count, length;

  // [count, length, the other axes...]
  Value of(Builder& builder, Value x, const Axes& cut, const Axes& others) const {
    const Shape shape = builder.shape(x);
    Index source(shape.size());
    place(source, cut, delinearize(first + axis(0) * length + axis(1), pick(shape, cut)));
    place(source, others,
          pick(identity_map(others.size() + 2), axis_range(2, std::ssize(others) + 2)));
    return builder.view(x, join({count, length}, pick(shape, others)), source);
  }
};

// The runs, and one more for what they leave.
std::vector<Runs> with_rest(const Runs& bulk, const Dim& size) {
  const Dim done = bulk.count * bulk.length;
  if (done == size) return {bulk};
  return {bulk, {done, 1, size - done}};
}

// Of tensors whose first axis counts parts.
Value total_of(Builder& builder, const Values& partials, Value initial) {
  Value total = builder.reduce(ScalarOp::Add, partials[0], initial, {0});
  for (const Value rest : std::span(partials).subspan(1))
    total = builder.compute(ScalarOp::Add, {total, builder.reshape(rest, builder.shape(total))});
  return total;
}

std::optional<Value> split_product(Rewriter& r, const Op& op, std::set<Value>& parts) {
  const DotGeometry geometry(r.function(), op);
  const int64_t wanted =
      plan::parts_of_depth(estimate_count(geometry.batch), estimate_count(geometry.rows),
                           estimate_count(geometry.columns), estimate_count(geometry.depth));
  const Type made = r.type(op.results[0]);
  // A weight is packed for the product as it stands.
  const auto is_packed = [&](Value x) { return r.binding(x).is_read_from_weights(); };
  if (wanted < 2 || !made.element.is_float() || std::ranges::any_of(op.operands, is_packed)) {
    return std::nullopt;
  }
  // The last of several axes stays whole, since windows are evenly spaced only along that.
  Shape outer = geometry.depth;
  if (estimate_count(outer) >= static_cast<double>(wanted) * estimate(outer.back()))
    outer.pop_back();
  const Dim depth = element_count(outer);
  const Dim inner =
      element_count({geometry.depth.begin() + std::ssize(outer), geometry.depth.end()});
  if (!inner.is_constant() || !static_shape(made.shape)) return std::nullopt;
  // The length is a constant either way, so that indices stay linear and can be proved.
  const int64_t length =
      depth.is_constant()
          ? depth.offset() / near_divisor(depth, wanted)
          : near_divisor(depth, ceil_div(kDeepPart, std::max<int64_t>(1, inner.offset())).offset());
  if (length == 0) return std::nullopt;

  const Dot& axes = *op.as<Dot>();
  const auto parts_of = [&](const Runs& runs, Value x, const Axes& batch, const Axes& summed) {
    const Axes cut(summed.begin(), summed.begin() + std::ssize(outer));
    const Axes whole = join(Axes(summed.begin() + std::ssize(outer), summed.end()), batch);
    return runs.of(r, x, cut, join(whole, other_axes(r.type(x).rank(), join(batch, summed))));
  };
  const int64_t end = 2 + std::ssize(geometry.depth) - std::ssize(outer);
  const Axes batch = join({0}, axis_range(end, end + std::ssize(geometry.batch)));
  const ElementType accumulator = accumulator_type(made.element);
  Values partials;
  for (const Runs& runs : with_rest({0, floor_div(depth, length), length}, depth)) {
    const Values operands = {parts_of(runs, op.operands[0], axes.lhs_batch, axes.lhs_contracting),
                             parts_of(runs, op.operands[1], axes.rhs_batch, axes.rhs_contracting)};
    partials.push_back(r.dot(operands[0], operands[1],
                             {batch, batch, axis_range(1, end), axis_range(1, end)}, accumulator));
  }
  parts.insert(partials.begin(), partials.end());
  return r.convert(total_of(r, partials, r.splat({accumulator})), made.element);
}

}  // namespace

void split_reductions(Module& module) {
  for (Function& function : module.functions) {
    std::set<Value> partial_products;
    rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
      if (!op.is<Dot>() || partial_products.contains(op.results[0])) return std::nullopt;
      const std::optional<Value> sum = split_product(r, op, partial_products);
      return sum ? Replacement(Values{*sum}) : std::nullopt;
    });
  }
}

}  // namespace tenon::optimize
