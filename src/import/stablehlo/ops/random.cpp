// Random numbers, from the generators of Salmon et al., "Parallel random numbers: as easy as 1, 2,
// 3". Counters and words are dealt to the elements as XLA deals them, so the bits are the same.

#include <array>
#include <cmath>
#include <numbers>

#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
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

Expr row_major_positions(Builder& builder, const Shape& shape) {
  return {builder, builder.iota(kU64, shape, linearize(identity_map(shape.size()), shape))};
}

Expr number(Builder& builder, const Dim& size) { return {builder, builder.iota(kU64, {}, size)}; }

// Words of 32 or 64 bits, and the counter that follows theirs.
struct Draw {
  Expr words;
  Expr low;
  std::optional<Expr> high;
};

// Two neighbours along one axis share a Threefry block.
struct Pairing {
  Expr block, is_second, block_count;
};

Pairing pair_along(Builder& builder, const Shape& shape, int along) {
  Shape blocks = shape;
  IndexMap block = identity_map(shape.size());
  blocks[along] = ceil_div(shape[along], 2);
  block[along] = floor_div(axis(along), 2);
  return {{builder, builder.iota(kU64, shape, linearize(block, blocks))},
          (Expr(builder, builder.iota(kU32, shape, axis(along))) & 1) != 0,
          number(builder, element_count(blocks))};
}

// The axis is the first of even size, or else the first of the longest.
Pairing choose_pairing(const Op& op, const Shape& shape) {
  const auto merit = [&](int i) {
    constexpr int64_t kEven = int64_t{1} << 60;
    return op.facts().simplify(max(shape[i], kEven * (1 - mod(shape[i], 2))));
  };
  Pairing best = pair_along(op.builder, shape, 0);
  Dim best_merit = merit(0);
  for (int i = 1; i < std::ssize(shape); ++i) {
    const Dim gain = merit(i) - best_merit;
    if (gain.is_constant() && gain.offset() <= 0) continue;
    const Pairing other = pair_along(op.builder, shape, i);
    const Expr wins = Expr(op.builder, op.builder.iota(kI64, {}, gain)) > 0;
    best = gain.is_constant() ? other
                              : Pairing{select(wins, other.block, best.block),
                                        select(wins, other.is_second, best.is_second),
                                        select(wins, other.block_count, best.block_count)};
    best_merit = max(best_merit, merit(i));
  }
  return best;
}

Draw draw_threefry(const Op& op, Expr key, Expr counter, const Shape& shape, bool is_wide) {
  if (is_wide || shape.empty()) {
    const auto [a, b] = threefry(key, counter + row_major_positions(op.builder, shape));
    return {is_wide ? join_words(a, b) : a, counter + number(op.builder, element_count(shape))};
  }
  const Pairing pairing = choose_pairing(op, shape);
  const auto [a, b] = threefry(key, counter + pairing.block);
  return {select(pairing.is_second, b, a), counter + pairing.block_count};
}

Draw draw_philox(Builder& builder, Expr key, Expr low, Expr high, const Shape& shape,
                 bool is_wide) {
  const int per_block = is_wide ? 2 : 4;
  const Dim block_count = ceil_div(element_count(shape), per_block);
  const auto carried = [&](Expr sum) { return high + (sum < low).to(kU64); };
  const Expr counters = low + row_major_positions(builder, {block_count, 1});
  const auto [a, b, c, d] = philox(key, counters, carried(counters));
  const Value blocks =
      builder.concatenate(is_wide ? Values{join_words(a, b).value(), join_words(c, d).value()}
                                  : Values{a.value(), b.value(), c.value(), d.value()},
                          1);
  const Dim position = linearize(identity_map(shape.size()), shape);
  const Expr next = low + number(builder, block_count);
  return {{builder,
           builder.view(blocks, shape, {floor_div(position, per_block), mod(position, per_block)})},
          next,
          carried(next)};
}

// The state is the key and then the counter. Philox's may lack its upper half, which is then the
// key.
Arrays generate_bits(const Op& op, const Shape& shape) {
  enum Algorithm : uint8_t { kDefault, kThreefry, kPhilox };
  const int algorithm = op.attributes.choice("rng_algorithm", {"DEFAULT", "THREE_FRY", "PHILOX"});
  const Element element = op.result_element(1);
  op.require_element(element, kInteger | kFloat);
  op.require(op.operands[0].element == kU64, "has {} as its state; expected ui64 elements",
             op.operands[0]);
  const int length = algorithm != kThreefry && op.operands[0].shape == Shape{3} ? 3 : 2;
  const Value state = op.conform(op.operands[0], {length}, "its state").value();

  Builder& builder = op.builder;
  const auto word = [&](int i) { return Expr(builder, builder.view(state, {}, {i % length})); };
  const bool is_wide = element.type.bits == 64;
  const Draw draw = algorithm == kThreefry
                        ? draw_threefry(op, word(0), word(1), shape, is_wide)
                        : draw_philox(builder, word(0), word(1), word(2), shape, is_wide);
  Values next = {word(0).value(), draw.low.value()};
  if (length == 3 && draw.high) next.push_back(draw.high->value());
  for (Value& each : next) each = builder.broadcast(each, {1});
  const Expr bits = draw.words.to(unsigned_integer(element.type.bits)).bitcast(element.type);
  return {make_array(builder, {builder.concatenate(next, 0)}), make_array(builder, {bits.value()})};
}

Arrays rng_bit_generator(Op& op) { return generate_bits(op, op.static_result_shape(1)); }

Arrays dynamic_rng_bit_generator(Op& op) { return generate_bits(op, op.result_shape_from(1, 1)); }

// In [0, 1), with as many digits as `precision` holds.
Expr fraction(Expr bits, ElementType precision) {
  const int digits = precision.format().mantissa_bits + 1;
  const Expr whole = (bits >> (bits.element().bits - digits)).to(accumulator_type(precision));
  return whole * std::ldexp(1.0, -digits);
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

// The counter is the last of the module's state, so each call draws new numbers.
Arrays rng(Op& op) {
  const bool is_normal = op.attributes.choice("rng_distribution", {"UNIFORM", "NORMAL"}) == 1;
  const Array& a = op.scalar_operand(0);
  const Array& b = op.scalar_operand(1);
  op.require_element(a.element, is_normal ? kFloat : kPredicate | kInteger | kFloat);
  op.require_same_element(a, b);
  const Shape shape = op.result_shape_from(2);
  if (op.translator.only_verifies()) return {broadcast(op.builder, a, shape)};

  Array& state = op.translator.frame().state.back();
  const Expr counter = op.expr(state);
  const auto stream = [&](int key) {
    return draw_threefry(op, counter.like(key), counter, shape, true);
  };
  const Draw draw = stream(0);
  state = op.result(draw.low)[0];
  return op.result(is_normal ? normal(draw.words, stream(1).words, op.expr(a), op.expr(b))
                             : uniform(draw.words, op.expr(a), op.expr(b)));
}

constexpr OpDefinition kRandomOps[] = {
    {"stablehlo.rng", rng, 3, kReadsSizes | kStateful | kWritesState},
    {"stablehlo.rng_bit_generator", rng_bit_generator, 1, 0, 2},
    {"@stablehlo.dynamic_rng_bit_generator", dynamic_rng_bit_generator, 2, kReadsSizes, 2},
};

}  // namespace

OpFamily random_ops() { return kRandomOps; }

}  // namespace tenon::stablehlo
