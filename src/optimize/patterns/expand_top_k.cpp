#include "optimize/patterns/expand_top_k.h"

#include <bit>
#include <cmath>

#include "graph/indexing.h"
#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// With smaller groups, the two sorts would come to nearly as much as one of the whole row.
constexpr int64_t kSmallestGroup = 4;
// A row of unknown length is usually a vocabulary or a database.
constexpr int64_t kLikelyRowLength = 32768;
// A longer group spares the first sort little, and wastes work if the row turns out to be short.
constexpr int64_t kLargestGroupOfUnknownRow = 32;

// Integers in the same order as the elements, by IEEE total order for floats.
Value order_keys(Builder& b, Value x) {
  const ElementType element = b.element(x);
  if (element.is_integer()) return x;
  if (element.is_bool()) return b.convert(x, kU8);
  const Value wide = element.bits < 16 ? b.convert(x, kF32) : x;
  const ElementType key = signed_integer(b.element(wide).bits);
  const Value bits = b.bitcast(wide, key);
  const Value is_negative = b.compute(ScalarOp::Less, {bits, b.splat({key})});
  const Value flipped = b.compute(ScalarOp::Xor, {bits, b.splat(Scalar::highest(key))});
  return b.compute(ScalarOp::Select, {is_negative, flipped, bits});
}

Shape with_last(Shape shape, const Shape& sizes) {
  shape.pop_back();
  return join(std::move(shape), sizes);
}

// From each row of x, the elements at that row's positions.
Value take_from_rows(Builder& b, Value x, Value positions) {
  const int last = b.type(x).rank() - 1;
  Gather gather = {with_last(identity_map(last + 1), {0}), {{last, b.shape(x).back() - 1}}};
  return b.append_one(std::move(gather), {x, positions}, {b.element(x), b.shape(positions)});
}

Value positions_in_rows(Builder& b, const Shape& shape) {
  return b.iota(kI32, shape, axis(shape.size() - 1));
}

// The positions that go with the largest keys of each row, and with the earliest among equals.
Value best_positions(Builder& b, Value keys, Value positions, const Dim& count) {
  const Type key = {b.element(keys)}, position = {kI32};
  Block order = b.region({key, key, position, position}, [&](const Values& x) {
    return Values{b.compute(ScalarOp::Select, {b.compute(ScalarOp::Equal, {x[0], x[1]}),
                                               b.compute(ScalarOp::Less, {x[2], x[3]}),
                                               b.compute(ScalarOp::Less, {x[1], x[0]})})};
  });
  const Shape shape = b.shape(keys);
  const Values sorted = b.append(Sort{static_cast<int>(shape.size()) - 1}, {keys, positions},
                                 {b.type(keys), b.type(positions)}, {std::move(order)});
  return b.slice(sorted[1], Index(shape.size()), with_last(shape, {count}));
}

// One sort takes a key for each group, and the other `count` whole groups. This evens them out.
int64_t group_size(const Dim& length, const Dim& count) {
  const auto likely = static_cast<double>(length.constant().value_or(kLikelyRowLength));
  const auto even = static_cast<uint64_t>(std::sqrt(2 * likely / std::max(1.0, estimate(count))));
  const auto size = static_cast<int64_t>(std::bit_floor(even));
  return length.is_constant() ? size : std::min(size, kLargestGroupOfUnknownRow);
}

// A tournament. If `count` groups each have an element that beats all of another group, that one
// has none of the best. So only the groups with the largest maxima have to be sorted.
Value best_positions_by_groups(Builder& b, Value x, const Dim& count, int64_t size) {
  const Shape shape = b.shape(x);
  const size_t last = shape.size() - 1;
  const Dim& length = shape.back();
  const Dim groups = max(ceil_div(length, size), count);
  const IndexMap row = identity_map(shape.size());

  // Groups that reach past the row repeat its last element.
  const Dim member = min(axis(last) * Dim(size) + axis(last + 1), length - 1);
  const Value grouped =
      order_keys(b, b.view(x, with_last(shape, {groups, size}), with_last(row, {member})));
  const Value lowest = b.splat(Scalar::lowest(b.element(grouped)));
  const Value maxima = b.reduce(ScalarOp::Maximum, grouped, lowest, {static_cast<int>(last) + 1});
  const Value winners = best_positions(b, maxima, positions_in_rows(b, b.shape(maxima)), count);

  // Candidates past the end of the row lose to all others.
  const Shape candidates = with_last(shape, {count * size});
  const Value group = b.view(winners, candidates, with_last(row, {floor_div(axis(last), size)}));
  const Value positions =
      b.compute(ScalarOp::MultiplyAdd, {group, b.splat(Scalar::from_int(kI32, size)),
                                        b.iota(kI32, candidates, mod(axis(last), size))});
  const Value exists = b.compute(ScalarOp::Less, {positions, b.iota(kI32, {}, length)});
  const Value keys = order_keys(b, take_from_rows(b, x, positions));
  return best_positions(b, b.compute(ScalarOp::Select, {exists, keys, lowest}), positions, count);
}

Replacement expand(Rewriter& r, const Op& op) {
  if (!op.is<TopK>()) return std::nullopt;
  const Value x = op.operands[0];
  const Dim count = r.shape(op.results[0]).back();
  const int64_t size = group_size(r.shape(x).back(), count);
  const Value positions =
      size >= kSmallestGroup
          ? best_positions_by_groups(r, x, count, size)
          : best_positions(r, order_keys(r, x), positions_in_rows(r, r.shape(x)), count);
  return Values{take_from_rows(r, x, positions), positions};
}

}  // namespace

void expand_top_k(Module& module) {
  for (Function& function : module.functions) rewrite(function, expand);
}

}  // namespace tenon::optimize
