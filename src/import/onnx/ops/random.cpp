// Ops that draw random numbers.
#include "import/common/random.h"

#include "import/common/sorting.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// A u64 for each element. A node's draws of different numbers are independent.
Expr random_words(const Node& node, const Shape& shape, int number = 0) {
  std::optional<double> seed;
  if (node.has("seed"))
    seed = node.syntax.op == "Dropout" ? static_cast<double>(node.integer("seed"))
                                       : node.real("seed", 0);
  const Expr key = node.translator.random().key(node.syntax, seed);
  return draw_threefry(node.facts(), key, key.like(number) << 63, shape, true).words;
}

// From 0 up to but not including 1.
Expr random_fractions(const Node& node, const Shape& shape, ElementType element) {
  return uniform(random_words(node, shape), full(node.builder, {}, 0, element),
                 full(node.builder, {}, 1, element));
}

// From its attributes, or like its input.
graph::Type drawn_type(const Node& node) {
  graph::Type type;
  if (node.syntax.op.ends_with("Like")) {
    type = {node.element_type("dtype", node.input(0).element()), node.input(0).shape()};
  } else {
    const size_t rank = node.attribute("shape").integers.size();
    type = {node.element_type("dtype", kF32), node.integers("shape", rank, 0)};
  }
  node.require(type.element.is_float(), "draws elements of type {}; expected floats",
               to_string(type.element));
  return type;
}

Exprs random_uniform(Node& node) {
  const graph::Type type = drawn_type(node);
  const double low = node.real("low", 0), high = node.real("high", 1);
  return {uniform(random_words(node, type.shape),
                  full(node.builder, {}, std::min(low, high), type.element),
                  full(node.builder, {}, std::max(low, high), type.element))};
}

Exprs random_normal(Node& node) {
  const graph::Type type = drawn_type(node);
  const Expr words = random_words(node, type.shape);
  const Expr mean = full(node.builder, {}, node.real("mean", 0), type.element);
  const Expr deviation = mean.like(node.real("scale", 1));
  if (type.element == kF64)
    return {normal(words, random_words(node, type.shape, 1), mean, deviation)};
  return {normal(words.to(kU32), (words >> 32).to(kU32), mean, deviation)};
}

Exprs bernoulli(Node& node) {
  const Expr chance = node.wide_input(0);
  const Expr happens = random_fractions(node, chance.shape(), chance.element()) < chance;
  return {happens.to(node.element_type("dtype", node.input(0).element()))};
}

// A class whose logit is not finite is never drawn.
Exprs multinomial(Node& node) {
  const Expr given = node.input(0, 2).to(kF64);
  const ElementType element = node.element_type("dtype", kI32);
  node.require(element == kI32 || element == kI64, "draws elements of type {}; expected i32 or i64",
               to_string(element));
  const Dim classes = given.size(1);
  node.require_at_most(1, classes, "draws from {1} classes");
  const Expr logits = select(is_finite(given), given, -HUGE_VAL);
  const Expr largest = unreduce(reduce(ScalarOp::Maximum, logits, {1}), logits.shape(), {1});
  const Expr totals = running_total(ScalarOp::Add, exp(logits - largest), 1);
  const Shape shape = {given.size(0), node.positive("sample_size", 1)};
  const Expr targets = random_fractions(node, shape, kF64) *
                       broadcast(index_along(totals, 1, classes - 1), shape, {0});
  const Expr drawn = search_sorted(totals, targets, Side::Right);
  return {minimum(drawn, number(drawn, classes - 1)).to(element)};
}

Exprs dropout(Node& node) {
  const Expr x = node.input(0);
  const auto is_zero = [&](size_t number) {
    const std::optional<Tensor> known = node.translator.known_constant(node, node.scalar(number));
    return known && known->at(0).to_double() == 0;
  };
  if (!node.has(2) || is_zero(2) || (node.has(1) && is_zero(1)))
    return {x, full(node.builder, x.shape(), 1, node.version < 10 ? x.element() : kBool)};

  const Expr given = node.has(1) ? node.scalar(1).to(kF32) : full(node.builder, {}, 0.5, kF32);
  node.require_in_call((given >= 0) & (given < 1), "has a ratio that is not from 0 to below 1");
  const Expr ratio = select(node.scalar(2).to(kBool), given, 0);
  const Expr is_kept = random_fractions(node, x.shape(), kF32) >= ratio;
  const Expr wide = node.wide_input(0);
  return {(is_kept.to(wide.element()) * wide / (1 - ratio).to(wide.element())).to(x.element()),
          is_kept};
}

constexpr OpDefinition kRandomOps[] = {
    {"Bernoulli", bernoulli, 1, "dtype seed", OpDefinition::Floats},
    {"Dropout", dropout, 3, "is_test ratio seed"},
    {"Multinomial", multinomial, 1, "dtype sample_size seed", OpDefinition::Floats},
    {"RandomNormal", random_normal, 0, "dtype mean scale seed shape"},
    {"RandomNormalLike", random_normal, 1, "dtype mean scale seed"},
    {"RandomUniform", random_uniform, 0, "dtype high low seed shape"},
    {"RandomUniformLike", random_uniform, 1, "dtype high low seed"},
};

}  // namespace

OpFamily random_ops() { return kRandomOps; }

}  // namespace tenon::onnx
