#include "optimize/patterns/split_reductions.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "graph/indexing.h"
#include "graph/rewrite.h"
#include "optimize/convolution/patches.h"
#include "optimize/weights/weight_reads.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// A part of a tall matrix is read a strip of columns at a time, and has to stay in cache meanwhile.
constexpr int64_t kRowsInAPart = 64;
constexpr double kFewestRowsToSplit = 8 * kRowsInAPart;
constexpr double kFewestElementsToSplit = 1 << 16;
// How many ops apart two totals may stand and still be joined, and how many can be.
constexpr std::ptrdiff_t kFarthestSibling = 48;
constexpr size_t kMostSiblings = 3;
constexpr int kDeepestSource = 6;

// A product's threads share out blocks of about this shape, and want several each.
constexpr double kRowsInABlock = 256, kColumnsInABlock = 64, kFewProductBlocks = 8;
constexpr double kShallowestPart = 512;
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

// What adds nothing to any number.
Value nothing(Builder& builder, ElementType element) {
  return builder.splat(Scalar::from_double(element, -0.0));
}

// Of tensors whose first axis counts parts.
Value total_of(Builder& builder, const Values& partials, Value initial) {
  Value total = builder.reduce(ScalarOp::Add, partials[0], initial, {0});
  for (const Value rest : std::span(partials).subspan(1))
    total = builder.compute(ScalarOp::Add, {total, builder.reshape(rest, builder.shape(total))});
  return total;
}

// Whether it adds up the rows of a tall matrix, as that lies in memory.
bool is_long_column_sum(const Rewriter& r, const Op& op) {
  if (!op.is<Reduce>() || sole_operation(op.regions[0]) != ScalarOp::Add) return false;
  const Type type = r.type(op.operands[0]);
  const double rows = estimate_count(pick(type.shape, op.as<Reduce>()->axes));
  const double columns = estimate_count(r.shape(op.results[0]));
  if (type.element != accumulator_type(type.element) || columns == 1 ||
      rows < std::max(kFewestRowsToSplit, columns / 2) || rows * columns < kFewestElementsToSplit) {
    return false;
  }
  const std::vector<double> strides = strides_of(r, op.operands[0]);
  return std::ranges::all_of(other_axes(type.rank(), op.as<Reduce>()->axes), [&](int a) {
    return type.shape[a] == 1 || (strides[a] >= 1 && strides[a] < columns);
  });
}

Value split_column_sum(Rewriter& r, const Op& op, std::set<Value>& partial_sums) {
  const Value x = op.operands[0];
  const Axes& summed = op.as<Reduce>()->axes;
  const Dim rows = element_count(pick(r.shape(x), summed));
  const int64_t length = near_divisor(rows, kRowsInAPart);
  Values partials;
  for (const Runs& runs : with_rest({0, floor_div(rows, length), length}, rows)) {
    const Value parts = runs.of(r, x, summed, other_axes(r.type(x).rank(), summed));
    partials.push_back(r.reduce(ScalarOp::Add, parts, nothing(r, r.element(x)), {1}));
  }
  partial_sums.insert(partials[0]);
  return total_of(r, partials, op.operands[1]);
}

// A weight is packed for the product as it stands.
bool reads_weight(Rewriter& r, Value value) {
  const Op* op = r.definition(value);
  const bool moves = op && (op->is<View, Gather>() || op->is(ScalarOp::Convert));
  return moves ? reads_weight(r, op->operands[0]) : is_fixed(r, value);
}

std::optional<Value> split_product(Rewriter& r, const Op& op, std::set<Value>& parts) {
  const DotGeometry geometry(r.function(), op);
  const double rows = estimate_count(geometry.rows), columns = estimate_count(geometry.columns);
  const double blocks = estimate_count(geometry.batch) * std::ceil(rows / kRowsInABlock) *
                        std::ceil(columns / kColumnsInABlock);
  const double wanted = std::min(std::ceil(2 * kFewProductBlocks / blocks),
                                 estimate_count(geometry.depth) / kShallowestPart);
  const Type made = r.type(op.results[0]);
  if (blocks >= kFewProductBlocks || wanted < 2 || std::min(rows, columns) <= 1 ||
      !made.element.is_float() || reads_weight(r, op.operands[0]) ||
      reads_weight(r, op.operands[1])) {
    return std::nullopt;
  }
  // The last of several axes stays whole, since windows are evenly spaced only along that.
  Shape outer = geometry.depth;
  if (estimate_count(outer) >= wanted * estimate(outer.back())) outer.pop_back();
  const Dim depth = element_count(outer);
  const Dim inner =
      element_count({geometry.depth.begin() + std::ssize(outer), geometry.depth.end()});
  if (!inner.is_constant() || !static_shape(made.shape)) return std::nullopt;
  // The length is a constant either way, so that indices stay linear and can be proved.
  const int64_t length =
      depth.is_constant()
          ? depth.offset() / near_divisor(depth, static_cast<int64_t>(wanted))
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

// Has sums that read the same tensor take one pass over it.
class SiblingSums {
 public:
  SiblingSums(Function& function, const std::set<Value>& sums)
      : function_(function), ops_(function.body.ops) {
    const ValueMap<const Op*> definitions = find_definitions(function.body);
    for (const Value sum : sums) {
      if (definitions[sum])
        collect(definitions, definitions[sum]->operands[0], sum, kDeepestSource);
    }
  }

  void join_all() {
    for (auto first = ops_.begin(); first != ops_.end(); ++first) {
      if (first->results.empty() || sources_[first->results[0]].empty()) continue;
      // What needs the first has to move past the second.
      std::set<Value> waiting(first->results.begin(), first->results.end());
      const auto waits = [&](const Op& op) {
        return !op.results.empty() && waiting.contains(op.results[0]);
      };
      const auto end = first + std::min(kFarthestSibling, ops_.end() - first);
      for (auto op = first + 1; op != end; ++op) {
        for_each_use(*op, [&](Value x) {
          if (waiting.contains(x)) waiting.insert(op->results.begin(), op->results.end());
        });
        if (waits(*op) || !are_siblings(*first, *op)) continue;
        *first = joined(*first, *op);
        const auto position = first - ops_.begin();
        std::stable_partition(first, op, std::not_fn(waits));
        ops_.erase(op);
        first = ops_.begin() + position;
        break;
      }
    }
  }

 private:
  void collect(const ValueMap<const Op*>& definitions, Value x, Value sum, int depth) {
    const Op* op = definitions[x];
    if (!op || !op->is<View>()) {
      if (count(x) <= count(sum)) return;
      sources_[sum].insert(x);
    }
    if (depth == 0 || !op || !op->is<View, Elementwise>()) return;
    for (const Value operand : op->operands) collect(definitions, operand, sum, depth - 1);
  }

  double count(Value x) const { return estimate_count(function_.type(x).shape); }

  bool are_siblings(const Op& a, const Op& b) const {
    const auto is_shared = [&](Value x) { return sources_[a.results[0]].contains(x); };
    return b.results.size() == 1 && a.results.size() < kMostSiblings &&
           std::ranges::any_of(sources_[b.results[0]], is_shared) &&
           function_.type(a.operands[0]).shape == function_.type(b.operands[0]).shape;
  }

  Op joined(const Op& a, const Op& b) const {
    Op both = {a.kind, a.operands, join(a.results, b.results), {}, a.location};
    both.operands.insert(both.operands.begin() + std::ssize(a.results), b.operands[0]);
    both.operands.push_back(b.operands[1]);
    std::vector<Type> scalars;
    for (const Value result : both.results) scalars.push_back({function_.type(result).element});
    Builder builder(function_, function_.body);
    builder.location = a.location;
    both.regions.push_back(builder.region(join(scalars, scalars), [&](const Values& all) {
      Values sums;
      for (size_t i = 0; i < scalars.size(); ++i)
        sums.push_back(builder.compute(ScalarOp::Add, {all[i], all[i + scalars.size()]}));
      return sums;
    }));
    return both;
  }

  Function& function_;
  std::vector<Op>& ops_;
  ValueMap<std::set<Value>> sources_;  // the large tensors that a sum is a few ops of
};

}  // namespace

void split_reductions(Module& module) {
  for (Function& function : module.functions) {
    std::set<Value> partial_sums, partial_products;
    rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
      if (is_long_column_sum(r, op)) return Values{split_column_sum(r, op, partial_sums)};
      if (!op.is<Dot>() || partial_products.contains(op.results[0])) return std::nullopt;
      const std::optional<Value> sum = split_product(r, op, partial_products);
      return sum ? Replacement(Values{*sum}) : std::nullopt;
    });
    SiblingSums(function, partial_sums).join_all();
  }
}

}  // namespace tenon::optimize
