#include "optimize/quantized/choose_signs.h"

#include <algorithm>
#include <set>

#include "graph/indexing.h"
#include "optimize/quantized/bytes.h"

namespace tenon::optimize {
namespace {

using namespace graph;
using enum ScalarOp;

constexpr int kSignBit = 128;

Value flip_sign_bit(Builder& b, Value x) {
  return b.compute(Xor, {b.bitcast(x, kU8), b.splat(Scalar::from_int(kU8, kSignBit))});
}

// x - 128
Value as_signed(Builder& b, Value x) { return b.bitcast(flip_sign_bit(b, x), kI8); }

// What as_signed made an activation from.
std::optional<Value> unsigned_behind(const Rewriter& r, Value x) {
  const Op* cast = r.definition(x);
  if (!cast || !cast->is(Bitcast) || r.element(x) != kI8 || r.binding(x).is_fixed())
    return std::nullopt;
  const std::optional<WithNumber> flip = match_with_number(r, cast->operands[0], Xor);
  return flip && flip->number == kSignBit ? std::optional(flip->x) : std::nullopt;
}

Value share_of_sign_bit(Builder& b, const Op& dot, size_t side) {
  return b.compute(Multiply,
                   {sums_along_depth(b, dot, side), b.splat(Scalar::from_int(kI32, kSignBit))});
}

// Only a Dot that sums in i32 can take the sign bit into account. Another would have its windows
// stored.
bool multiplies_signed_bytes_otherwise(const Function& function) {
  bool found = false;
  for_each_op(function.body, [&](const Op& op) {
    found |= op.is<Dot>() && function.type(op.operands[0]).element == kI8 &&
             function.type(op.results[0]).element != kI32;
  });
  return found;
}

// The weights that the packer cannot flip, or that are needed as they are, as a tied embedding is.
std::set<WeightId> find_settled_weights(const Module& module) {
  std::set<WeightId> settled;
  for (size_t i = 0; i < module.weights.size(); ++i) {
    if (module.weights[i].data || module.weights[i].sharding)
      settled.insert(static_cast<WeightId>(i));
  }
  for (const Function& function : module.functions) {
    const ValueMap<const Op*> definitions = find_definitions(function.body);
    const BindingTimes bindings(function, definitions);
    for_each_op(function.body, [&](const Op& op) {
      if (op.is<View, Reduce>() || op.is(Convert)) return;
      const bool multiplies = op.is<Dot>() && function.type(op.results[0]).element == kI32;
      for (const Value operand :
           std::span(op.operands).first(multiplies ? 1 : op.operands.size())) {
        if (const std::optional<WeightId> weight = bindings[operand].weight)
          settled.insert(*weight);
      }
    });
  }
  return settled;
}

class SignChooser {
 public:
  explicit SignChooser(const std::set<WeightId>& settled) : settled_(settled) {}

  Replacement operator()(Rewriter& r, const Op& op) {
    if (op.results.size() != 1 || stays_signed_[op.results[0]]) return std::nullopt;
    const std::optional<Value> made = op.is<Dot>()                      ? multiply(r, op)
                                      : r.element(op.results[0]) == kI8 ? make_unsigned(r, op)
                                                                        : widen(r, op);
    return made ? Replacement(Values{*made}) : std::nullopt;
  }

 private:
  static std::optional<Value> make_unsigned(Rewriter& r, const Op& op) {
    if (const std::optional<Rounding> rounding = match_rounding(r, op)) {
      if (!rounding->lowers_nan && !is_finite(r, rounding->steps)) return std::nullopt;
      const Value zero = r.splat(Scalar::from_double(kF32, rounding->zero + kSignBit));
      return as_signed(r, r.convert(r.compute(Add, {rounding->rounded, zero}), kU8));
    }
    // Simplifying would move the flip back before a broadcast.
    if (is_broadcast(r.function(), op)) return std::nullopt;
    const bool clamps = op.is(Minimum) || op.is(Maximum);
    const auto moved =
        std::span(op.operands).first(clamps ? 2 : count_moved_operands(op).value_or(0));
    if (std::ranges::none_of(moved, [&](Value x) { return unsigned_behind(r, x).has_value(); }))
      return std::nullopt;
    const auto as_unsigned = [&](Value x) {
      const std::optional<Value> behind = unsigned_behind(r, x);
      return behind ? *behind : flip_sign_bit(r, x);
    };
    if (!clamps) return as_signed(r, move_changed(r, op, as_unsigned));
    return as_signed(
        r, r.compute(op.as<Elementwise>()->op, {as_unsigned(moved[0]), as_unsigned(moved[1])}));
  }

  // The 128 joins the zero point that is subtracted next.
  static std::optional<Value> widen(Rewriter& r, const Op& op) {
    const ElementType wide = r.element(op.results[0]);
    if (wide != kF32 && wide != kI32) return std::nullopt;
    const auto less = [&](Value bytes, double zero) {
      return r.compute(Subtract,
                       {r.convert(bytes, wide), r.splat(Scalar::from_double(wide, zero))});
    };
    if (op.is(Convert)) {
      const std::optional<Value> bytes = unsigned_behind(r, op.operands[0]);
      return bytes ? std::optional(less(*bytes, kSignBit)) : std::nullopt;
    }
    if (!op.is(Subtract)) return std::nullopt;
    const std::optional<Scalar> zero = r.splat_constant(op.operands[1]);
    const std::optional<WithNumber> first = match_with_number(r, op.operands[0], Subtract);
    const Op* convert = first && first->number == kSignBit ? r.definition(first->x) : nullptr;
    if (!zero || !convert || !convert->is(Convert) || r.element(convert->operands[0]) != kU8 ||
        Scalar::from_double(kI8, zero->to_double()).to_double() != zero->to_double())
      return std::nullopt;
    return less(convert->operands[0], kSignBit + zero->to_double());
  }

  std::optional<Value> multiply(Rewriter& r, const Op& op) {
    const Value lhs = op.operands[0], rhs = op.operands[1];
    if (r.element(op.results[0]) != kI32) return std::nullopt;
    const bool has_columns = element_count(DotGeometry(r.function(), op).columns) != 1;
    const auto weight =
        is_byte(r.element(lhs)) && has_columns ? signed_weight(r, rhs) : std::nullopt;
    if (weight) return r.compute(Add, {product(r, op, lhs, *weight), share_of_sign_bit(r, op, 0)});
    const std::optional<Value> bytes = unsigned_behind(r, lhs);
    if (bytes)
      return r.compute(Subtract, {product(r, op, *bytes, rhs), share_of_sign_bit(r, op, 1)});

    // An activation on the right is to be signed after all, and is made so before it is transposed.
    const std::optional<Value> right = unsigned_behind(r, rhs);
    const Op* view = right ? r.definition_as<View>(*right) : nullptr;
    if (!view) return std::nullopt;
    const Value read = move_changed(r, *view, [&](Value x) { return as_signed(r, x); });
    stays_signed_[read] = true;
    return product(r, op, lhs, read);
  }

  static Value product(Rewriter& r, const Op& dot, Value lhs, Value rhs) {
    return r.append_one(dot.kind, {lhs, rhs}, r.type(dot.results[0]));
  }

  std::optional<Value> signed_weight(Rewriter& r, Value x) const {
    const Op* op = r.definition(x);
    if (!op || r.element(x) != kU8) return std::nullopt;
    if (const auto* view = op->as<View>()) {
      const std::optional<Value> stored = signed_weight(r, op->operands[0]);
      return stored ? r.view(*stored, r.shape(x), view->source) : stored;
    }
    if (const auto* constant = op->as<Constant>()) {
      Tensor flipped(kI8, constant->tensor->shape());
      std::ranges::transform(constant->tensor->bytes(), flipped.bytes().begin(),
                             [](std::byte each) { return each ^ std::byte{kSignBit}; });
      return r.constant(std::move(flipped));
    }
    const auto* weight = op->as<Weight>();
    if (!weight || settled_.contains(weight->id)) return std::nullopt;
    return as_signed(r, x);
  }

  const std::set<WeightId>& settled_;
  ValueMap<bool> stays_signed_;
};

}  // namespace

void choose_signs(Module& module) {
  if (std::ranges::none_of(module.functions, is_quantized) ||
      std::ranges::any_of(module.functions, multiplies_signed_bytes_otherwise))
    return;
  const std::set<WeightId> settled = find_settled_weights(module);
  rewrite_quantized(module, SignChooser(settled));
}

}  // namespace tenon::optimize
