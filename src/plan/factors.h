// Which of a target's dot instructions a product of narrow elements runs on.
#pragma once

#include <optional>

#include "support/target.h"

namespace tenon::plan {

// A window this small is written out, since finding each of its few words would take longer than
// multiplying it.
inline constexpr int64_t kMostUnrolledSteps = 48;

// What a tile multiplies, a word of each operand at a time.
struct Factors {
  ElementType left, right;
  // The target's name for it. Without one, bytes are widened in registers.
  std::string_view instruction;
  int rows = 1;  // that it takes at once
  bool accumulates = false;
  bool has_short_sums = false;   // which is safe for one group of nibbles
  bool has_small_pairs = false;  // on the right, which makes it safe for any two steps

  int interleave() const { return 32 / left.bits; }
  // In the registers that it takes.
  bool is_like_multiply_add() const { return accumulates && rows == 1; }
};

// For operands that are stored with these types; nothing, if they are better multiplied as the
// accumulator's type. Integers may be widened, and the left's bytes read with the other sign.
std::optional<Factors> choose_factors(const Target& target, ElementType left, ElementType right,
                                      ElementType accumulator, bool has_few_rows);

// A quicker way than i16 for these types, if the right's larger pairs are split; or nothing.
std::optional<Factors> choose_factors_of_split_bytes(const Target& target, ElementType left,
                                                     ElementType right);
// If more than one line in so many is split, i16 is as quick.
inline constexpr int kFewestLinesToASplit = 4;

// For rows of symmetric bytes, and a weight's codes. Those may be read with the other sign.
Factors choose_factors_of_groups(const Target& target, ElementType codes);

// For example "ui8 by i8, vpdpbusd".
std::string to_string(const Factors& factors);

}  // namespace tenon::plan
