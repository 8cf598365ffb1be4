// A step of each of the standard's optimizers.
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// What a rule knows of one tensor. Its gradient has the penalty on its norm added.
struct Descent {
  Expr rate, step, x, gradient;
  Exprs history;
};

// The inputs are the rate, the step's number, and then the tensors, their gradients and each kind
// of history. The rule gives a tensor's next value and history, and the outputs are by kind too.
template <size_t kHistories, Exprs (*kRule)(const Node&, const Descent&)>
Exprs optimizer(Node& node) {
  constexpr size_t kKinds = 2 + kHistories;
  node.require(node.given.size() > 2 && (node.given.size() - 2) % kKinds == 0,
               "has {} inputs; expected 2, and {} for each tensor", node.given.size(), kKinds);
  const size_t count = (node.given.size() - 2) / kKinds;
  Exprs results((1 + kHistories) * count, 0);
  for (size_t i = 0; i < count; ++i) {
    Exprs own;
    for (size_t kind = 0; kind < kKinds; ++kind) own.push_back(node.input(2 + kind * count + i));
    own = node.broadcast(own);
    const ElementType element = own[0].element();
    const Exprs next = kRule(node, {node.scalar(0).to(element),
                                    node.scalar(1).to(element),
                                    own[0],
                                    node.real("norm_coefficient", 0) * own[0] + own[1],
                                    {own.begin() + 2, own.end()}});
    for (size_t kind = 0; kind < next.size(); ++kind) results[kind * count + i] = next[kind];
  }
  return results;
}

Exprs adagrad(const Node& node, const Descent& d) {
  const Expr squares = d.history[0] + d.gradient * d.gradient;
  const Expr rate = d.rate / (1 + d.step * node.real("decay_factor", 0));
  return {d.x - rate * d.gradient / (sqrt(squares) + node.real("epsilon", 1e-6)), squares};
}

Exprs adam(const Node& node, const Descent& d) {
  const double alpha = node.real("alpha", 0.9F), beta = node.real("beta", 0.999F);
  const Expr average = alpha * d.history[0] + (1 - alpha) * d.gradient;
  const Expr squares = beta * d.history[1] + (1 - beta) * (d.gradient * d.gradient);
  const Expr unbiased = d.rate * sqrt(1 - pow(beta, d.step)) / (1 - pow(alpha, d.step));
  const Expr direction = average / (sqrt(squares) + node.real("epsilon", 1e-6));
  const Expr x = d.x - select(d.step > 0, unbiased, d.rate) * direction;
  return {(1 - node.real("norm_coefficient_post", 0)) * x, average, squares};
}

Exprs momentum(const Node& node, const Descent& d) {
  const double alpha = node.real("alpha", 0);
  const Expr share = select(d.step > 0, node.real("beta", 1), d.x.like(1));
  const Expr velocity = alpha * d.history[0] + share * d.gradient;
  const bool looks_ahead = node.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return {d.x - d.rate * (looks_ahead ? d.gradient + alpha * velocity : velocity), velocity};
}

constexpr OpDefinition kOptimizerOps[] = {
    {"ai.onnx.preview.training.Adagrad", optimizer<1, adagrad>, kAnyCount,
     "decay_factor epsilon norm_coefficient", OpDefinition::Floats},
    {"ai.onnx.preview.training.Adam", optimizer<2, adam>, kAnyCount,
     "alpha beta epsilon norm_coefficient norm_coefficient_post", OpDefinition::Floats},
    {"ai.onnx.preview.training.Momentum", optimizer<1, momentum>, kAnyCount,
     "alpha beta mode norm_coefficient", OpDefinition::Floats},
};

}  // namespace

OpFamily optimizer_ops() { return kOptimizerOps; }

}  // namespace tenon::onnx
