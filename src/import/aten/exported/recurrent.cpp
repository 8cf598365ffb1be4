// nn.RNN, nn.GRU and nn.LSTM, and their cells. A layer multiplies the inputs of all steps at once,
// and a loop does the rest.
#include <array>

#include "import/aten/exported/table.h"
#include "import/common/control_flow.h"
#include "import/common/indexing.h"
#include "import/common/matmul.h"

namespace tenon::aten {
namespace {

// One direction of one layer. Its state is the hidden vectors, and then an LSTM's memory.
class RecurrentCell {
 public:
  // The weights of the input and of the state, then perhaps their biases, then perhaps an LSTM's
  // projection.
  RecurrentCell(const Node& node, Exprs parameters)
      : node_(node), parameters_(std::move(parameters)) {
    node.require(parameters_.size() >= 2, "lacks weights");
  }

  Expr from_input(Expr x) const { return affine(x, 0); }

  Exprs step(Expr from_input, const Exprs& state) const {
    const std::string_view op = node_.syntax.op;
    const Expr from_state = node_.conform(affine(state[0], 1), from_input.shape());
    const Expr sum = from_input + from_state;
    if (op.starts_with("rnn")) return {op.starts_with("rnn_tanh") ? tanh(sum) : maximum(sum, 0)};

    const Dim width = node_.divide(sum.shape().back(), op.starts_with("gru") ? 3 : 4, "features");
    const auto gate = [&](Expr all, int i) { return slice(all, all.rank() - 1, width * i, width); };
    if (op.starts_with("gru")) {
      const Expr fresh = tanh(gate(from_input, 2) + logistic(gate(sum, 0)) * gate(from_state, 2));
      return {fresh + logistic(gate(sum, 1)) * (node_.conform(state[0], fresh.shape()) - fresh)};
    }
    node_.require(state.size() == 2, "has {} states; expected 2", state.size());
    const Expr admitted = logistic(gate(sum, 0)) * tanh(gate(sum, 2));
    const Expr memory =
        logistic(gate(sum, 1)) * node_.conform(state[1], admitted.shape()) + admitted;
    const Expr hidden = logistic(gate(sum, 3)) * tanh(memory);
    return {parameters_.size() % 2 == 1 ? times(hidden, parameters_.back()) : hidden, memory};
  }

  // Gives the hidden vectors of every step, and then the last state. x is [time, batch, features].
  Exprs run(Expr x, const Exprs& initial, bool is_reversed) const {
    const Expr inputs = from_input(x);
    const Expr blank = full(node_.builder, join({x.size(0)}, initial[0].shape()), 0, x.element());
    return repeat(node_.builder, x.size(0), join({blank}, initial), [&](Expr i, const Exprs& was) {
      const Expr time = is_reversed ? number(i, x.size(0) - 1) - i : i;
      Exprs next = step(take(inputs, 0, time), {was.begin() + 1, was.end()});
      node_.require(next.size() == initial.size(), "has {} states", initial.size());
      for (size_t k = 0; k < next.size(); ++k) next[k] = node_.conform(next[k], initial[k].shape());
      return join({put(was[0], 0, time, next[0])}, next);
    });
  }

 private:
  Expr times(Expr x, Expr weights) const {
    node_.require(weights.rank() == 2, "has {} as weights", type_name(weights));
    return matrix_product(node_, x, swap_axes(weights, 0, 1)).value(x.element());
  }

  Expr affine(Expr x, size_t which) const {
    const Expr product = times(x, parameters_[which]);
    if (parameters_.size() < 4) return product;
    return product + node_.broadcast(parameters_[2 + which].to(x.element()), product.shape());
  }

  const Node& node_;
  Exprs parameters_;
};

Exprs recurrent_states(const Node& node, int rank) {
  Exprs states = node.tensors("hx");
  node.require(!states.empty(), "has no state");
  for (Expr& x : states) {
    node.require(x.rank() == rank, "has the state {}; expected rank {}", type_name(x), rank);
    x = x.to(node.math_type());
  }
  return states;
}

Exprs recurrent_cell_op(Node& node) {
  Exprs parameters = {node.tensor("w_ih"), node.tensor("w_hh")};
  if (node.has("b_ih")) parameters = join(parameters, {node.tensor("b_ih"), node.tensor("b_hh")});
  const RecurrentCell cell(node, parameters);
  return cell.step(cell.from_input(node.tensor("input", 2).to(node.math_type())),
                   recurrent_states(node, 2));
}

Exprs recurrent_layers_op(Node& node) {
  node.require(!node.flag("train") || node.real("dropout") == 0,
               "is in training; call eval() on the model before exporting it");
  const auto time_first = [&](Expr x) { return node.flag("batch_first") ? swap_axes(x, 0, 1) : x; };
  const Exprs parameters = node.tensors("params"), initial = recurrent_states(node, 3);
  const int64_t directions = node.flag("bidirectional") ? 2 : 1;
  const int64_t layers = node.integer("num_layers");
  node.require(layers > 0 && layers <= std::ssize(parameters), "has {} layers", layers);
  const int64_t cells = layers * directions, each = std::ssize(parameters) / cells;
  for (const Expr& x : initial)
    node.require_equal(x.size(0), cells, "has {0} states for {1} cells");

  Expr x = time_first(node.tensor("input", 3)).to(node.math_type());
  std::vector<Exprs> last(initial.size());
  for (int64_t number = 0; number < cells;) {
    Exprs shown;
    for (int64_t direction = 0; direction < directions; ++direction, ++number) {
      const auto first = parameters.begin() + number * each;
      Exprs state;
      for (const Expr& all : initial) state.push_back(index_along(all, 0, number));
      const Exprs made = RecurrentCell(node, {first, first + each}).run(x, state, direction == 1);
      shown.push_back(made[0]);
      for (size_t k = 0; k < last.size(); ++k) last[k].push_back(made[k + 1]);
    }
    x = concatenate(shown, 2);
  }
  Exprs results = {time_first(x)};
  for (const Exprs& states : last) results.push_back(stack(states, 0));
  return results;
}

constexpr auto kRecurrentOps = std::to_array<OpDefinition>({
    {"lstm.input gru.input rnn_tanh.input rnn_relu.input", recurrent_layers_op},
    {"lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", recurrent_cell_op},
});

}  // namespace

OpFamily recurrent_ops() { return kRecurrentOps; }

}  // namespace tenon::aten
