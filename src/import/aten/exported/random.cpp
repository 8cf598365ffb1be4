// Random numbers, from the module's own generator. They have eager's distributions, and not its
// very values.
#include "import/common/random.h"

#include <array>

#include "import/aten/exported/table.h"
#include "import/common/sorting.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

// The counter is state of the module, so each call draws new numbers.
Expr draw_words(const Node& node, const Shape& shape) {
  Expr& counter = node.translator.random_counter();
  const Draw draw = draw_threefry(node.facts(), counter.like(0), counter, shape, true);
  counter = draw.low;
  return draw.words;
}

Expr draw_fractions(const Node& node, const Shape& shape, ElementType element) {
  return uniform(draw_words(node, shape), full(node.builder, {}, 0, element),
                 full(node.builder, {}, 1, element));
}

// Of the rate 1, and above zero.
Expr draw_waits(const Node& node, const Shape& shape) {
  return maximum(-log1p(-draw_fractions(node, shape, kF64)), 1e-300);
}

Expr draw_flags(const Node& node, const Shape& shape, Expr chance) {
  return draw_fractions(node, shape, kF32) < chance.to(kF32);
}

// A number or a tensor.
Expr random_parameter(const Node& node, Node::Name name, ElementType element, double otherwise) {
  return node.broadcast(node.scalar(name, element, otherwise), node.shape());
}

Exprs uniform_op(Node& node) {
  return {uniform(draw_words(node, node.shape()), node.scalar("from", node.element(), 0),
                  node.scalar("to", node.element(), 1))};
}

Exprs normal_op(Node& node) {
  const Expr first = draw_words(node, node.shape());
  return {normal(first, draw_words(node, node.shape()),
                 random_parameter(node, "mean", node.math_type(), 0),
                 random_parameter(node, "std", node.math_type(), 1))};
}

Exprs random_integers_op(Node& node) {
  const Expr low = node.scalar("low", kI64, 0), high = node.scalar("high", kI64);
  node.require_in_call(node.conform(low < high, {}), "draws from {} up to {}", {low, high});
  return {uniform(draw_words(node, node.shape()), low, high)};
}

Exprs bernoulli_op(Node& node) {
  const bool reads_self = node.syntax.op == "bernoulli";
  return {
      draw_flags(node, node.shape(), random_parameter(node, reads_self ? "self" : "p", kF32, 0.5))};
}

Exprs exponential_op(Node& node) {
  return {draw_waits(node, node.shape()) / node.scalar("lambd", kF64, 1)};
}

Exprs permutation_op(Node& node) {
  node.require(node.shape().size() == 1, "makes the shape {}", to_string(node.shape()));
  return {sort(draw_words(node, node.shape()), 0).positions};
}

// Of clocks that ring at the rates of the weights, the first to ring is a sample, and the first few
// are a sample without replacement.
Exprs multinomial_op(Node& node) {
  const Expr weights = node.tensor("self").to(kF64);
  const Dim count = node.size("num_samples");
  node.require(weights.rank() > 0, "draws from a scalar");
  const int last = weights.rank() - 1;
  node.require_at_most(1, min(count, weights.size(last)), "has no samples or no classes");
  const Expr totals = running_total(ScalarOp::Add, weights, last);
  const Expr total = slice(totals, last, weights.size(last) - 1, 1);
  const auto all_of = [](Expr x) { return reduce(ScalarOp::Minimum, ravel(x), {0}); };
  node.require_in_call(all_of(weights >= 0) & all_of(is_finite(total) & (total > 0)),
                       "has weights that are negative, not finite or all zero");
  if (node.flag("replacement")) {
    const Shape shape = replaced(weights.shape(), last, count);
    return {search_sorted(totals, draw_fractions(node, shape, kF64) * broadcast_to(total, shape),
                          Side::Right)};
  }
  node.require_at_most(count, weights.size(last), "draws {0} of {1} classes without replacement");
  return {top_k(weights / draw_waits(node, weights.shape()), last, count, true).positions};
}

// Gives the result, and which elements it keeps. Feature dropout drops whole channels.
Exprs dropout_op(Node& node) {
  const Expr x = node.tensor(node.name_of_input(0));
  const double rate = node.flag("train", true) ? node.real("p") : 0;
  if (rate == 0) return {x, full(node.builder, x.shape(), 1, kBool)};
  node.require(node.syntax.op.find("alpha") == std::string::npos && !node.part,
               "is in training; call eval() on the model before exporting it");
  Shape drawn = x.shape();
  if (node.syntax.op == "feature_dropout" && x.rank() > 2)
    std::fill(drawn.begin() + 2, drawn.end(), 1);
  const Expr kept =
      broadcast_to(draw_flags(node, drawn, full(node.builder, {}, 1 - rate, kF32)), x.shape());
  return {widen(x) * select(kept, widen(x).like(rate == 1 ? 0 : 1 / (1 - rate)), 0), kept};
}

constexpr auto kRandomOps = std::to_array<OpDefinition>({
    {"rand rand_like uniform", uniform_op},
    {"randn randn_like normal_functional normal.Tensor_Tensor normal.Tensor_float "
     "normal.float_Tensor normal.float_float",
     normal_op},
    {"randint randint.low randint_like randint_like.low_dtype", random_integers_op},
    {"bernoulli bernoulli.p bernoulli.Tensor", bernoulli_op},
    {"exponential", exponential_op},
    {"randperm", permutation_op},
    {"multinomial", multinomial_op},
    {"dropout feature_dropout alpha_dropout feature_alpha_dropout", dropout_op, ByParts | MayAlias},
    {"native_dropout", dropout_op},
});

}  // namespace

OpFamily random_ops() { return kRandomOps; }

}  // namespace tenon::aten
