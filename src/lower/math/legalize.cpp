#include "lower/math/legalize.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "loops/tile_product.h"
#include "lower/math/functions.h"
#include "lower/math/narrow_floats.h"
#include "lower/math/skip_unchosen.h"

namespace tenon::lower {
namespace {

using namespace loops;
using math::Expr;
using Operands = std::vector<Expr>;

template <Expr (*Function)(Expr)>
Expr unary(const Operands& x) {
  return Function(x[0]);
}

template <Expr (*Function)(Expr, Expr)>
Expr binary(const Operands& x) {
  return Function(x[0], x[1]);
}

Expr rsqrt(Expr x) {
  const Expr root = compute(ScalarOp::Sqrt, x);
  return root.like(1) / root;
}

// A float operation that no target has.
struct Expansion {
  ScalarOp op;
  Expr (*expand)(const Operands&);
};

constexpr auto kExpansions = std::to_array<Expansion>({
    {ScalarOp::RoundAway, unary<math::round_away>},
    {ScalarOp::Rsqrt, unary<rsqrt>},
    {ScalarOp::Exp, unary<math::exp>},
    {ScalarOp::Expm1, unary<math::expm1>},
    {ScalarOp::Log, unary<math::log>},
    {ScalarOp::Log1p, unary<math::log1p>},
    {ScalarOp::Logistic, unary<math::logistic>},
    {ScalarOp::Tanh, unary<math::tanh>},
    {ScalarOp::Erf, unary<math::erf>},
    {ScalarOp::Cbrt, unary<math::cbrt>},
    {ScalarOp::Sin, unary<math::sin>},
    {ScalarOp::Cos, unary<math::cos>},
    {ScalarOp::Tan, unary<math::tan>},
    {ScalarOp::Atan2, binary<math::atan2>},
    {ScalarOp::Power, [](const Operands& x) { return math::power(x[0], x[1]); }},
    {ScalarOp::Remainder, binary<math::remainder>},
});

const Expansion* find_expansion(ScalarOp op) {
  const auto found = std::ranges::find(kExpansions, op, &Expansion::op);
  return found == kExpansions.end() ? nullptr : &*found;
}

// Of f32 or f64.
Expr float_op(ScalarOp op, const Operands& operands) {
  const Expr x = operands.front();
  if (const Expansion* expansion = find_expansion(op)) return expansion->expand(operands);
  std::vector<Value> values;
  for (const Expr& operand : operands) values.push_back(operand.value());
  return x.with(x.builder().compute(op, std::move(values)));
}

// Where every value has a twin of the other sign, three operations touch only the sign bit.
std::optional<Expr> change_sign(ScalarOp op, const Operands& operands) {
  const ElementType type = operands[0].element();
  if (!type.format().is_signed || type.format().non_finite == NonFinite::NegativeZeroNaN) return {};
  const int sign = 1 << (type.bits - 1);
  if (op == ScalarOp::Negate) return (operands[0].bits() ^ sign).as(type);
  if (op != ScalarOp::Abs && op != ScalarOp::CopySign) return {};
  const Expr magnitude = operands[0].bits() & (sign - 1);
  return (op == ScalarOp::Abs ? magnitude : magnitude | (operands[1].bits() & sign)).as(type);
}

// Lane k of the result is lane `source(k)` of x.
Expr pick_lanes(Expr x, int lanes, const std::function<int(int)>& source) {
  std::vector<int> picks(lanes);
  for (int k = 0; k < lanes; ++k) picks[k] = source(k);
  return x.with(x.builder().shuffle({x.value()}, std::move(picks)));
}

// By way of shifts, one for each of the narrow lanes that make a wide one.
Expr reinterpret(Expr x, ElementType to) {
  const auto [from, lanes] = x.type();
  if (from.bits == to.bits) return x.as(to);
  const ElementType bits = unsigned_integer(to.bits);
  if (from.bits < to.bits) {
    const int parts = to.bits / from.bits;
    const auto part = [&](int p) {
      return pick_lanes(x.bits(), lanes / parts, [&](int k) { return k * parts + p; }).to(bits)
             << p * from.bits;
    };
    Expr joined = part(0);
    for (int p = 1; p < parts; ++p) joined = joined | part(p);
    return joined.as(to);
  }
  // Each round splits the lanes in two.
  const ElementType half = unsigned_integer(from.bits / 2);
  std::vector<int> picks(2 * static_cast<size_t>(lanes));
  for (int k = 0; k < 2 * lanes; ++k) picks[k] = k / 2 + k % 2 * lanes;
  const Value halves = x.builder().shuffle(
      {x.bits().to(half).value(), (x.bits() >> half.bits).to(half).value()}, picks);
  return reinterpret(x.with(halves), to);
}

class Legalizer {
 public:
  Legalizer(Function& function, const Target& target)
      : function_(function),
        target_(target),
        replacements_(function.value_types.size(), kNoValue) {}

  void rewrite(Block& block) {
    Block rewritten;
    rewritten.reserve(block.size());
    Builder builder(function_, rewritten);
    for (Instruction& instruction : block) {
      if (instruction.as<TileProduct>() != nullptr && !has_instruction_for(instruction)) {
        instruction = expand_tile_product(function_, std::move(instruction));
        replacements_.resize(function_.value_types.size(), kNoValue);
      }
      for (Block& region : instruction.regions) rewrite(region);
      for (Value& operand : instruction.operands) {
        if (replacement(operand) != kNoValue) operand = replacement(operand);
      }
      note_constant(instruction);
      if (is_legal(instruction)) {
        rewritten.push_back(std::move(instruction));
      } else {
        builder.move_to(instruction.location);
        replacement(instruction.result) = expand(builder, instruction).value();
      }
    }
    block = std::move(rewritten);
  }

 private:
  Value& replacement(Value value) { return replacements_[static_cast<size_t>(value)]; }

  void note_constant(const Instruction& instruction) {
    if (const auto* constant = instruction.as<Constant>()) {
      if (constant->scalar.type == kF32)
        constants_[instruction.result] = constant->scalar.to_double();
    } else if (instruction.as<Shuffle>() != nullptr && instruction.operands.size() == 1) {
      if (const auto found = constants_.find(instruction.operands[0]); found != constants_.end())
        constants_.emplace(instruction.result, found->second);
    }
  }

  // The bytecode multiplies whole vectors of floats, and widens halves on the right as it goes.
  bool has_instruction_for(const Instruction& product) const {
    if (target_.architecture != Target::Portable) return false;
    const TileProduct& tile = *product.as<TileProduct>();
    const auto [element, lanes] = function_.type(tile.sums[0]);
    const ElementType right = function_.buffer(tile.right[0].buffer).element;
    return (element == kF32 || element == kF64) && lanes % kLanesOfPortableProduct == 0 &&
           function_.buffer(tile.left[0].buffer).element == element &&
           (right == element || (element == kF32 && (right == kBF16 || right == kF16))) &&
           is_strided_product(function_, product);
  }

  bool is_legal(const Instruction& instruction) const {
    if (instruction.as<Reinterpret>() != nullptr) return target_.architecture != Target::Portable;
    const auto* compute = instruction.as<Compute>();
    if (compute == nullptr) return true;
    if (compute->op == ScalarOp::Select || compute->op == ScalarOp::Bitcast) return true;
    const ElementType from = function_.type(instruction.operands[0]).element;
    const ElementType to = function_.type(instruction.result).element;
    if (from.is_narrow_float() || to.is_narrow_float()) return false;
    return !from.is_float() || find_expansion(compute->op) == nullptr;
  }

  Expr expand(Builder& builder, const Instruction& instruction) const {
    const ElementType to = function_.type(instruction.result).element;
    const bool fuses = target_.architecture == Target::AArch64 || target_.has("fma");
    Operands operands;
    for (const Value operand : instruction.operands) operands.emplace_back(builder, operand, fuses);

    if (instruction.as<Reinterpret>() != nullptr) return reinterpret(operands[0], to);
    const ScalarOp op = instruction.as<Compute>()->op;
    if (op == ScalarOp::Convert) return math::convert(operands[0], to, target_);
    if (op == ScalarOp::Power && constants_.contains(operands[1].value()))
      return math::power(operands[0], operands[1], constants_.at(operands[1].value()));
    if (!operands[0].element().is_narrow_float()) return float_op(op, operands);
    if (const std::optional<Expr> result = change_sign(op, operands)) return *result;
    for (Expr& operand : operands) operand = math::convert(operand, kF32, target_);
    return math::round_result(op, float_op(op, operands), to, target_);
  }

  Function& function_;
  const Target& target_;
  std::vector<Value> replacements_;
  std::unordered_map<Value, double> constants_;  // of f32, in every lane
};

}  // namespace

void legalize(Function& function, const Target& target) {
  skip_unchosen(function);
  Legalizer(function, target).rewrite(function.body);
}

}  // namespace tenon::lower
