#include "optimize/patterns/batch_steps.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/indexing.h"
#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;
using enum ScalarOp;

// A product of so many rows no longer waits for its matrix.
constexpr int64_t kRowsOfARun = 64;
// With more rows than this in each step, or fewer steps, there is little to gain.
constexpr int64_t kMostRowsOfAStep = 16;
constexpr double kFewestSlices = 8;
// In elements. A smaller matrix stays in the first-level cache.
constexpr double kSmallestSharedMatrix = 8192;
// More ops than wrapping a negative index takes. They are counted as a tree.
constexpr int kDeepestIndex = 8;

// A Dot whose operand `side` is a dynamic slice, perhaps under a View.
struct SlicedProduct {
  size_t side;
  Value whole, position;
  Start start;
  IndexMap source;  // of the operand in `whole`, at position 0
  Dim rows;
};

class StepBatcher {
 public:
  StepBatcher(Rewriter& r, Op& loop)
      : r_(r),
        function_(r.function()),
        loop_(loop),
        body_(loop.regions[1]),
        definitions_(find_definitions(body_)) {}

  Replacement run() {
    std::map<Value, SlicedProduct> products;
    for (const Op& op : body_.ops) {
      for (size_t side = 0; side < 2 && op.is<Dot>(); ++side) {
        if (const auto found = match(op, side)) products.emplace(op.results[0], *found);
      }
    }
    if (products.empty()) return std::nullopt;
    Builder b(function_, body_);
    for (Op& op : std::exchange(body_.ops, {})) {
      b.location = op.location;
      if (op.is<Dot>() && products.contains(op.results[0]))
        read_from_run(b, op, products.at(op.results[0]));
      body_.ops.push_back(std::move(op));
    }
    std::vector<Type> types;
    for (const Value value : loop_.operands) types.push_back(r_.type(value));
    Values results = r_.append(While{}, loop_.operands, types, std::move(loop_.regions));
    results.resize(loop_.results.size());
    return results;
  }

 private:
  bool is_invariant(Value value, int depth = kDeepestIndex) const {
    const Op* op = definitions_[value];
    if (!op) return std::ranges::count(body_.parameters, value) == 0;
    return depth > 0 && op->is<Weight, Constant, Iota, View, Elementwise>() &&
           std::ranges::all_of(op->operands, [&](Value x) { return is_invariant(x, depth - 1); });
  }

  // Whether it is a part of the state that each step moves by 1.
  bool is_counter(Value value) const {
    const auto place = std::ranges::find(body_.parameters, value) - body_.parameters.begin();
    if (place == std::ssize(body_.parameters)) return false;
    const Op* next = definitions_[body_.results[place]];
    if (!next || !(next->is(Add) || next->is(Subtract)) || next->operands[0] != value) return false;
    const Op* inside = definitions_[next->operands[1]];
    const Op* step = inside ? inside : r_.definition(next->operands[1]);
    return step && step->is<Constant>() &&
           std::abs(step->as<Constant>()->tensor->at(0).to_double()) == 1;
  }

  // Whether neighbouring steps take neighbouring slices. Only speed depends on it.
  bool follows_counter(Value value, int depth = kDeepestIndex) const {
    const Op* op = definitions_[value];
    if (!op || depth == 0) return is_counter(value);
    const auto follows = [&](Value x) { return follows_counter(x, depth - 1); };
    const Values& x = op->operands;
    if (op->is(Convert)) return follows(x[0]);
    if (op->is(Select)) return follows(x[1]) && follows(x[2]);
    if (!op->is(Add) && !op->is(Subtract) && !op->is(Minimum) && !op->is(Maximum)) return false;
    return is_invariant(x[0]) ? follows(x[1]) : is_invariant(x[1]) && follows(x[0]);
  }

  std::optional<SlicedProduct> match(const Op& dot, size_t side) const {
    const Op* slice = definitions_[dot.operands[side]];
    IndexMap source = identity_map(function_.type(dot.operands[side]).rank());
    if (slice && slice->is<View>()) {
      source = slice->as<View>()->source;
      slice = definitions_[slice->operands[0]];
    }
    if (!slice || !is_uniform_gather(function_, *slice) || slice->operands.size() != 2)
      return std::nullopt;
    const Gather& gather = *slice->as<Gather>();
    const DotGeometry geometry(function_, dot);
    const Dim rows = element_count(side == 0 ? geometry.rows : geometry.columns);
    const Value matrix = dot.operands[1 - side], position = slice->operands[1];
    if (rows.constant().value_or(1) > kMostRowsOfAStep || rows == 0 ||
        estimate(gather.starts[0].limit + 1) < kFewestSlices ||
        estimate_count(function_.type(matrix).shape) < kSmallestSharedMatrix ||
        !is_invariant(matrix) || !is_invariant(slice->operands[0]) || !follows_counter(position))
      return std::nullopt;
    return SlicedProduct{
        side, slice->operands[0], position, gather.starts[0], apply_map(gather.source, source),
        rows};
  }

  // Adds to the loop's state, and returns the body's parameter. The caller adds its result.
  Value carry(Value initial) {
    const Type type = function_.type(initial);
    loop_.operands.push_back(initial);
    loop_.regions[0].parameters.push_back(function_.new_value(type));
    return body_.parameters.emplace_back(function_.new_value(type));
  }

  // The products of `length` slices from `first`, on a new axis after the batch.
  static Value multiply_run(Builder& b, const Op& dot, const SlicedProduct& product, Value first,
                            const Dim& length) {
    const auto& [along, limit] = product.start;
    Shape part = b.shape(product.whole);
    part[along] = part[along] - limit + length - 1;
    const Value slices =
        b.append_one(Gather{identity_map(part.size()), {{along, limit + 1 - length}}},
                     {product.whole, first}, {b.element(product.whole), part});

    const Values& operands = dot.operands;
    const Shape shape = join({length}, b.shape(operands[product.side]));
    IndexMap source = apply_map(product.source,
                                pick(identity_map(shape.size()), axis_range(1, std::ssize(shape))));
    source[along] = source[along] + axis(0);
    Dot axes = *dot.as<Dot>();
    if (product.side == 1)
      axes = {axes.rhs_batch, axes.lhs_batch, axes.rhs_contracting, axes.lhs_contracting};
    for (Axes* list : {&axes.lhs_batch, &axes.lhs_contracting}) {
      for (int& a : *list) ++a;
    }
    return b.dot(b.view(slices, shape, source), operands[1 - product.side], axes,
                 b.element(dot.results[0]));
  }

  // Turns the Dot into a slice of its run's products.
  void read_from_run(Builder& b, Op& dot, const SlicedProduct& product) {
    const Dim slices = product.start.limit + 1;
    const Dim length = min(slices, ceil_div(kRowsOfARun, max(product.rows, 1)));
    const auto number = [&](const Dim& size) { return b.iota(kI64, {}, size); };
    const Value position = b.compute(
        Maximum,
        {b.compute(Minimum, {b.convert(product.position, kI64), number(product.start.limit)}),
         number(0)});
    // The last run moves back to be whole.
    const Value aligned =
        b.compute(Subtract, {position, b.compute(Remainder, {position, number(length)})});
    const Value first = b.compute(Minimum, {aligned, number(slices - length)});

    Block fresh = b.region(
        {}, [&](const Values&) { return Values{multiply_run(b, dot, product, first, length)}; });
    const Type type = b.type(fresh.results[0]);
    const Value held_first = carry(r_.splat(Scalar::from_int(kI64, -1)));
    const Value held = carry(r_.splat({type.element}, type.shape));
    const Value is_held = b.convert(b.compute(Equal, {first, held_first}), kI32);
    const Value run =
        b.append(Case{}, {is_held}, {type}, {std::move(fresh), Block{.results = {held}}})[0];
    body_.results = join(std::move(body_.results), {first, run});

    // The run's axes are the batch, the steps, the slice's own and the matrix's.
    const DotGeometry geometry(function_, dot);
    const auto batch = std::ssize(geometry.batch), rows = batch + std::ssize(geometry.rows);
    IndexMap source = identity_map(type.rank() - 1);
    if (product.side == 1) std::rotate(source.begin() + batch, source.begin() + rows, source.end());
    source.insert(source.begin() + batch, 0);
    dot.kind = Gather{source, {{static_cast<int>(batch), length - 1}}};
    dot.operands = {run, b.compute(Subtract, {position, first})};
  }

  Rewriter& r_;
  Function& function_;
  Op& loop_;
  Block& body_;
  const ValueMap<const Op*> definitions_;  // of the body as it was
};

}  // namespace

void batch_steps(Module& module) {
  for (Function& function : module.functions) {
    rewrite(function, [](Rewriter& r, Op& op) {
      return op.is<While>() ? StepBatcher(r, op).run() : std::nullopt;
    });
  }
}

}  // namespace tenon::optimize
