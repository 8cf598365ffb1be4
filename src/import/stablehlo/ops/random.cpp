// The ops that draw random numbers.

#include "import/common/random.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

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
  const Expr state = op.conform(op.operands[0], {length}, "its state").expr();

  const auto word = [&](int i) { return index_along(state, 0, i % length); };
  const bool is_wide = element.type.bits == 64;
  const Draw draw = algorithm == kThreefry
                        ? draw_threefry(op.facts(), word(0), word(1), shape, is_wide)
                        : draw_philox(word(0), word(1), word(2), shape, is_wide);
  Exprs next = {word(0), draw.low};
  if (length == 3 && draw.high) next.push_back(*draw.high);
  const Expr bits = draw.words.to(unsigned_integer(element.type.bits)).bitcast(element.type);
  return {make_array({stack(next, 0)}), make_array({bits})};
}

Arrays rng_bit_generator(Op& op) { return generate_bits(op, op.static_result_shape(1)); }

Arrays dynamic_rng_bit_generator(Op& op) { return generate_bits(op, op.result_shape_from(1, 1)); }

// The counter is the last of the module's state, so each call draws new numbers.
Arrays rng(Op& op) {
  const bool is_normal = op.attributes.choice("rng_distribution", {"UNIFORM", "NORMAL"}) == 1;
  const Array& a = op.scalar_operand(0);
  const Array& b = op.scalar_operand(1);
  op.require_element(a.element, is_normal ? kFloat : kPredicate | kInteger | kFloat);
  op.require_same_element(a, b);
  const Shape shape = op.result_shape_from(2);
  if (op.translator.only_verifies()) return {a.map(broadcast_to, shape)};

  Array& state = op.translator.frame().state.back();
  const Expr counter = state.expr();
  const auto stream = [&](int key) {
    return draw_threefry(op.facts(), counter.like(key), counter, shape, true);
  };
  const Draw draw = stream(0);
  state = op.result(draw.low)[0];
  return op.result(is_normal ? normal(draw.words, stream(1).words, a.expr(), b.expr())
                             : uniform(draw.words, a.expr(), b.expr()));
}

constexpr OpDefinition kRandomOps[] = {
    {"stablehlo.rng", rng, 3, kReadsSizes | kStateful | kWritesState},
    {"stablehlo.rng_bit_generator", rng_bit_generator, 1, 0, 2},
    {"@stablehlo.dynamic_rng_bit_generator", dynamic_rng_bit_generator, 2, kReadsSizes, 2},
};

}  // namespace

OpFamily random_ops() { return kRandomOps; }

}  // namespace tenon::stablehlo
