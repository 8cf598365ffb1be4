#include "import/common/random.h"

#include <array>
#include <cmath>
#include <numbers>

#include "import/common/creation.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

Expr low_word(Expr x) { return x.to(kU32); }
Expr high_word(Expr x) { return (x >> 32).to(kU32); }
Expr join_words(Expr low, Expr high) { return low.to(kU64) | (high.to(kU64) << 32); }

// Threefry-2x32 with 20 rounds.
std::array<Expr, 2> threefry(Expr key, Expr counter) {
  constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  const std::array keys = {low_word(key), high_word(key),
                           low_word(key) ^ high_word(key) ^ 0x1BD11BDA};
  Expr a = low_word(counter) + keys[0];
  Expr b = high_word(counter) + keys[1];
  for (int injection = 1; injection <= 5; ++injection) {
    for (const int rotation : kRotations[(injection - 1) % 2]) {
      a = a + b;
      b = a ^ ((b << rotation) | (b >> (32 - rotation)));
    }
    a = a + keys[injection % 3];
    b = b + (keys[(injection + 1) % 3] + injection);
  }
  return {a, b};
}

// Philox-4x32 with 10 rounds.
std::array<Expr, 4> philox(Expr key, Expr low, Expr high) {
  std::array x = {low_word(low), high_word(low), low_word(high), high_word(high)};
  for (int64_t round = 0; round < 10; ++round) {
    const Expr first = x[0].to(kU64) * 0xD2511F53;
    const Expr second = x[2].to(kU64) * 0xCD9E8D57;
    x = {high_word(second) ^ x[1] ^ (low_word(key) + round * 0x9E3779B9), low_word(second),
         high_word(first) ^ x[3] ^ (high_word(key) + round * 0xBB67AE85), low_word(first)};
  }
  return x;
}

// Two neighbours along one axis share a Threefry block.
struct Pairing {
  Expr block, is_second, block_count;
};

Pairing pair_along(Builder& builder, const Shape& shape, int along) {
  Shape blocks = shape;
  IndexMap block = identity_map(shape.size());
  blocks[along] = ceil_div(shape[along], 2);
  block[along] = floor_div(axis(along), 2);
  return {iota(builder, shape, linearize(block, blocks), kU64),
          (iota(builder, shape, axis(along), kU32) & 1) != 0,
          iota(builder, {}, element_count(blocks), kU64)};
}

// The axis is the first of even size, or else the first of the longest.
Pairing choose_pairing(Builder& builder, const Facts& facts, const Shape& shape) {
  const auto merit = [&](int i) {
    constexpr int64_t kEven = int64_t{1} << 60;
    return facts.simplify(max(shape[i], kEven * (1 - mod(shape[i], 2))));
  };
  Pairing best = pair_along(builder, shape, 0);
  Dim best_merit = merit(0);
  for (int i = 1; i < std::ssize(shape); ++i) {
    const Dim gain = merit(i) - best_merit;
    if (gain.is_constant() && gain.offset() <= 0) continue;
    const Pairing other = pair_along(builder, shape, i);
    const Expr wins = iota(builder, {}, gain) > 0;
    best = gain.is_constant() ? other
                              : Pairing{select(wins, other.block, best.block),
                                        select(wins, other.is_second, best.is_second),
                                        select(wins, other.block_count, best.block_count)};
    best_merit = max(best_merit, merit(i));
  }
  return best;
}

// In [0, 1), with as many digits as `precision` holds.
Expr fraction(Expr bits, ElementType precision) {
  const int digits = precision.format().mantissa_bits + 1;
  const Expr whole = (bits >> (bits.element().bits - digits)).to(accumulator_type(precision));
  return whole * std::ldexp(1.0, -digits);
}

}  // namespace

Draw draw_threefry(const Facts& facts, Expr key, Expr counter, const Shape& shape, bool is_wide) {
  if (is_wide || shape.empty()) {
    const auto [a, b] = threefry(key, counter + flat_positions(key.builder(), shape, kU64));
    return {is_wide ? join_words(a, b) : a, counter + number(counter, element_count(shape))};
  }
  const Pairing pairing = choose_pairing(key.builder(), facts, shape);
  const auto [a, b] = threefry(key, counter + pairing.block);
  return {select(pairing.is_second, b, a), counter + pairing.block_count};
}

Draw draw_philox(Expr key, Expr low, Expr high, const Shape& shape, bool is_wide) {
  const int per_block = is_wide ? 2 : 4;
  const Dim block_count = ceil_div(element_count(shape), per_block);
  const auto carried = [&](Expr sum) { return high + (sum < low).to(kU64); };
  const Expr counters = low + flat_positions(key.builder(), {block_count, 1}, kU64);
  const auto [a, b, c, d] = philox(key, counters, carried(counters));
  const Expr blocks =
      concatenate(is_wide ? Exprs{join_words(a, b), join_words(c, d)} : Exprs{a, b, c, d}, 1);
  const Dim position = linearize(identity_map(shape.size()), shape);
  const Expr next = low + number(low, block_count);
  return {view(blocks, shape, {floor_div(position, per_block), mod(position, per_block)}), next,
          carried(next)};
}

Expr derived_key(Expr key, Expr label) {
  const auto [low, high] = threefry(key, label);
  return join_words(low, high);
}

Expr uniform(Expr bits, Expr low, Expr high) {
  const ElementType type = low.element();
  if (!type.is_float()) return (low.to(kU64) + bits % (high.to(kU64) - low.to(kU64))).to(type);
  const Expr share = fraction(bits, type);
  const Expr x =
      (low.to(share.element()) * (1 - share) + high.to(share.element()) * share).to(type);
  // Rounding may have left the range.
  return select((x >= low) & (x < high), x, low);
}

// The Box-Muller transform.
Expr normal(Expr first, Expr second, Expr mean, Expr deviation) {
  const ElementType wide = accumulator_type(mean.element());
  const Expr unit = sqrt(-2 * log(1 - fraction(first, wide))) *
                    cos(2 * std::numbers::pi * fraction(second, wide));
  return (mean.to(wide) + deviation.to(wide) * unit).to(mean.element());
}

}  // namespace tenon::importing
