#include "plan/factors.h"

#include <fmt/format.h>

#include <cmath>

namespace tenon::plan {
namespace {

// Changing the sign of bytes takes a copy of them, and a correction.
constexpr double kCostOfFlipping = 1.1;

bool is_byte(ElementType element) { return element == kI8 || element == kU8; }

Factors factors_of(const DotInstruction& dot, ElementType right) {
  return {right == dot.second ? dot.first : dot.second, right, dot.name, dot.rows, dot.accumulates};
}

// The cheapest of those for bytes that takes `kept` as it is.
const DotInstruction* best_for_bytes(const Target& target, ElementType kept, ElementType other) {
  const DotInstruction* best = nullptr;
  double least = HUGE_VAL;
  for (const DotInstruction& dot : target.dots) {
    if (dot.sum != kI32 || (dot.first != kept && dot.second != kept)) continue;
    const double cost = dot.cost_of_step() * (dot.takes(kept, other) ? 1 : kCostOfFlipping);
    if (cost >= least) continue;
    best = &dot;
    least = cost;
  }
  return best;
}

std::optional<Factors> choose_for_floats(const Target& target, ElementType left,
                                         ElementType right) {
  const auto may_be_bf16 = [&](ElementType element) {
    return element == kBF16 || (target.rounds_to_bf16 && (element == kF32 || element == kF16));
  };
  const DotInstruction* dot = target.find_dot(kBF16, kBF16, kF32, 2);
  if (!dot) dot = target.find_dot(kBF16, kBF16, kF32);
  if (!dot || !may_be_bf16(left) || !may_be_bf16(right)) return std::nullopt;
  return factors_of(*dot, kBF16);
}

}  // namespace

std::optional<Factors> choose_factors(const Target& target, ElementType left, ElementType right,
                                      ElementType accumulator, bool has_few_rows) {
  if (target.word_tiles.empty()) return std::nullopt;
  // Few rows wait for the right operand, so they take it as it lies.
  if (accumulator == kF32)
    return has_few_rows ? std::nullopt : choose_for_floats(target, left, right);
  if (accumulator != kI32 && accumulator != kU32) return std::nullopt;
  const bool are_bytes = is_byte(left) && is_byte(right);
  if (const DotInstruction* dot = are_bytes ? best_for_bytes(target, right, left) : nullptr)
    return factors_of(*dot, right);
  const DotInstruction* of_shorts = target.find_dot(kI16, kI16, kI32);
  if (are_bytes && (has_few_rows || !of_shorts)) return Factors{left, right};
  const auto fits_short = [](ElementType element) { return is_byte(element) || element == kI16; };
  if (!of_shorts || !fits_short(left) || !fits_short(right)) return std::nullopt;
  return factors_of(*of_shorts, kI16);
}

std::optional<Factors> choose_factors_of_split_bytes(const Target& target, ElementType left,
                                                     ElementType right) {
  if (!target.find_dot(kU8, kI8, kI16) || left != kU8 || right != kI8) return std::nullopt;
  return Factors{
      .left = kU8, .right = kI8, .instruction = "pmaddubsw+pmaddwd", .has_small_pairs = true};
}

Factors choose_factors_of_groups(const Target& target, ElementType codes) {
  const bool are_small = codes.bits < 8;
  if (const DotInstruction* dot = best_for_bytes(target, kI8, are_small ? kI8 : codes)) {
    Factors factors = factors_of(*dot, kI8);
    factors.right = are_small ? codes : factors.left;
    factors.left = kI8;
    return factors;
  }
  const DotInstruction* saturating = target.find_dot(kU8, kI8, kI16);
  if (!are_small || !saturating) return {kI8, are_small ? codes : kI8};
  return {.left = kI8, .right = codes, .instruction = saturating->name, .has_short_sums = true};
}

std::string to_string(const Factors& factors) {
  return fmt::format("{} by {}, {}", to_string(factors.left), to_string(factors.right),
                     factors.instruction.empty() ? "widened in registers" : factors.instruction);
}

}  // namespace tenon::plan
