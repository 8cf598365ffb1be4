// RNN, GRU and LSTM. The inputs of all steps are multiplied at once, and a loop does the rest.

#include "import/common/control_flow.h"
#include "import/common/products.h"
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/activations.h"
#include "import/onnx/ops/delegation.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

enum Input : uint8_t { kX, kWeights, kRecurrence, kBias, kLengths, kHidden, kCell, kPeepholes };
// DynamicQuantizeLSTM goes on with a scale and a zero point for kWeights, and for kRecurrence.
constexpr size_t kFirstWeightScale = 8;

// One direction of a layer. Each tensor of its state is [batch, width].
class Cell {
 public:
  struct Kind {
    int64_t gates;
    size_t states;
    std::vector<std::string_view> activations;
    Exprs (*step)(const Cell&, Expr projected, const Exprs& state);
    bool is_quantized = false;  // Its matrices are then bytes, and transposed.
  };

  Cell(const Node& node, const Kind& kind, int direction, int directions)
      : node(node),
        width(node.input(kRecurrence, 3).size(kind.is_quantized ? 1 : 2)),
        kind_(kind),
        direction_(direction),
        directions_(directions) {
    node.require(!node.has("hidden_size") || width == node.integer("hidden_size"),
                 "has weights that are not of its hidden_size");
    choose_activations();
  }

  // This direction's part of an input.
  Expr parameter(size_t input, const Shape& shape) const {
    if (!node.has(input)) return full(node.builder, shape, 0, node.input(kX).element());
    return index_along(node.input_of_shape(input, join({directions_}, shape)), 0, direction_);
  }

  Expr gate(Expr all, int64_t first, int64_t count = 1) const {
    return slice(all, all.rank() - 1, first * width, count * width);
  }

  // x times the weights of some gates, plus their bias.
  Expr project(Expr x, Input weights, int64_t first, int64_t count) const {
    const Expr product =
        kind_.is_quantized ? multiply_bytes(x, weights) : multiply(x, weights, first, count);
    const Expr bias = parameter(kBias, {2 * kind_.gates * width});
    return product +
           node.broadcast(gate(bias, first + (weights == kRecurrence ? kind_.gates : 0), count),
                          product.shape());
  }

  Expr activate(size_t number, Expr x, bool clips = true) const {
    if (clips && node.has("clip"))
      x = maximum(minimum(x, node.real("clip", 0)), -node.real("clip", 0));
    const Activation& function = activations_[direction_ * kind_.activations.size() + number];
    return function.apply(x, function.alpha.value_or(0), function.beta.value_or(0));
  }

  const Node& node;
  const Dim width;

 private:
  Expr multiply(Expr x, Input weights, int64_t first, int64_t count) const {
    const Expr matrix = parameter(weights, {kind_.gates * width, x.shape().back()});
    return dot(x, slice(matrix, 0, first * width, count * width), {{}, {}, {x.rank() - 1}, {1}});
  }

  // By all the gates' weights. x is quantized by its own range.
  Expr multiply_bytes(Expr x, Input weights) const {
    const Dim columns = kind_.gates * width;
    const auto by_column = [&](size_t input) {
      return parameter(input, node.input(input).rank() == 1 ? Shape() : Shape{columns});
    };
    const size_t scale = kFirstWeightScale + (weights == kRecurrence ? 2 : 0);
    return as_op(node, "com.microsoft.DynamicQuantizeMatMul",
                 {x, parameter(weights, {x.shape().back(), columns}), by_column(scale),
                  by_column(scale + 1)});
  }

  // Each function that has a parameter takes the next of the list.
  void choose_activations() {
    std::vector<std::string_view> names =
        directions_ == 1 ? kind_.activations : join(kind_.activations, kind_.activations);
    if (node.has("activations")) {
      node.require(node.attribute("activations").texts.size() >= names.size(),
                   "has to have {} activations", names.size());
      names = node.attribute("activations").texts;
    }
    size_t alphas = 0, betas = 0;
    const auto take_next = [&](std::optional<double>& parameter, std::string_view list,
                               size_t& used) {
      if (parameter && node.has(list) && used < node.attribute(list).reals.size())
        parameter = node.attribute(list).reals[used++];
    };
    for (const std::string_view name : names) {
      const Activation* known = find_activation(name);
      node.require(known != nullptr, "has the activation '{}', which Tenon does not know", name);
      Activation& function = activations_.emplace_back(*known);
      take_next(function.alpha, "activation_alpha", alphas);
      take_next(function.beta, "activation_beta", betas);
    }
  }

  const Kind& kind_;
  int direction_, directions_;
  std::vector<Activation> activations_;
};

Exprs plain_step(const Cell& cell, Expr projected, const Exprs& state) {
  return {cell.activate(0, projected + cell.project(state[0], kRecurrence, 0, 1))};
}

Exprs gru_step(const Cell& cell, Expr projected, const Exprs& state) {
  const Expr hidden = state[0];
  const bool resets_late = cell.node.flag("linear_before_reset");
  const Expr recurred = cell.project(hidden, kRecurrence, 0, resets_late ? 3 : 2);
  const auto gate = [&](int64_t i) {
    return cell.activate(0, cell.gate(projected, i) + cell.gate(recurred, i));
  };
  const Expr update = gate(0), reset = gate(1);
  const Expr memory = resets_late ? reset * cell.gate(recurred, 2)
                                  : cell.project(reset * hidden, kRecurrence, 2, 1);
  return {(1 - update) * cell.activate(1, cell.gate(projected, 2) + memory) + update * hidden};
}

Exprs lstm_step(const Cell& cell, Expr projected, const Exprs& state) {
  const Expr all = projected + cell.project(state[0], kRecurrence, 0, 4);
  const auto gate = [&](int64_t i, Expr seen) {
    if (!cell.node.has(kPeepholes)) return cell.activate(0, cell.gate(all, i));
    const Expr peephole = cell.gate(cell.parameter(kPeepholes, {3 * cell.width}), i);
    return cell.activate(0, cell.gate(all, i) + seen * cell.node.broadcast(peephole, seen.shape()));
  };
  const Expr admit = gate(0, state[1]);
  const Expr keep = cell.node.flag("input_forget") ? 1 - admit : gate(2, state[1]);
  const Expr memory = keep * state[1] + admit * cell.activate(1, cell.gate(all, 3));
  return {gate(1, memory) * cell.activate(2, memory, false), memory};
}

// Gives the hidden state of every step, and then the last states. x is [time, batch, features].
Exprs run_direction(const Node& node, const Cell::Kind& kind, const Cell& cell, Expr x, Exprs state,
                    bool is_reversed) {
  const Shape shape = state[0].shape();
  const Expr projected = cell.project(x, kWeights, 0, kind.gates);
  state.insert(state.begin(), full(node.builder, join({x.size(0)}, shape), 0, x.element()));
  return repeat(node.builder, x.size(0), state, [&](Expr counter, const Exprs& before) {
    const Expr time = is_reversed ? number(counter, x.size(0) - 1) - counter : counter;
    Exprs next = kind.step(cell, take(projected, 0, time), {before.begin() + 1, before.end()});
    Expr shown = next[0];
    if (node.has(kLengths)) {
      const Expr is_within = time < node.vector_along(node.indices(kLengths).to(kI64), shape, 0);
      shown = select(is_within, shown, 0);
      for (size_t i = 0; i < next.size(); ++i) next[i] = select(is_within, next[i], before[i + 1]);
    }
    return join({put(before[0], 0, time, shown)}, next);
  });
}

Exprs recur(const Node& node, const Cell::Kind& kind) {
  const std::string_view way = node.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == "bidirectional" ? 2 : 1;
  const bool is_batch_first = node.flag("layout");
  const auto time_first = [&](Expr x) { return is_batch_first ? transpose(x, {1, 0, 2}) : x; };
  const Expr x = time_first(node.input(kX, 3));
  if (node.has(kLengths)) {
    require_all_within(node, node.indices(kLengths), 0, x.size(0) + 1,
                       "has the sequence length {}, which has to be at least 0 and below {}");
  }
  std::vector<Exprs> pieces(1 + kind.states);
  for (int direction = 0; direction < directions; ++direction) {
    const Cell cell(node, kind, direction, directions);
    const Shape shape = {x.size(1), cell.width};
    Exprs state;
    for (size_t input = kHidden; input < kHidden + kind.states; ++input) {
      state.push_back(node.has(input) ? index_along(node.conform(time_first(node.input(input, 3)),
                                                                 join({directions}, shape)),
                                                    0, direction)
                                      : full(node.builder, shape, 0, x.element()));
    }
    // A sequence of no steps ends in zeros, and not in the state that it was given.
    for (size_t i = 0; node.has(kLengths) && i < state.size(); ++i)
      state[i] = select(node.vector_along(node.indices(kLengths), shape, 0) > 0, state[i], 0);
    const Exprs made =
        run_direction(node, kind, cell, x, state, direction == 1 || way == "reverse");
    for (size_t i = 0; i < made.size(); ++i)
      pieces[i].push_back(insert_axis(made[i], i == 0 ? 1 : 0));
  }
  const Expr y = concatenate(pieces[0], 1);
  Exprs results = {is_batch_first ? transpose(y, {2, 0, 1, 3}) : y};
  for (const Exprs& last : std::span(pieces).subspan(1))
    results.push_back(time_first(concatenate(last, 0)));
  return results;
}

constexpr OpDefinition kRecurrentOps[] = {
    {"GRU", [](Node& node) { return recur(node, {3, 1, {"Sigmoid", "Tanh"}, gru_step}); }, 6,
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset",
     WidenedFloats},
    {"LSTM", [](Node& node) { return recur(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}); },
     8,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
     WidenedFloats},
    {"RNN", [](Node& node) { return recur(node, {1, 1, {"Tanh"}, plain_step}); }, 6,
     "activation_alpha activation_beta activations clip direction hidden_size layout",
     WidenedFloats},
    {"com.microsoft.DynamicQuantizeLSTM",
     [](Node& node) { return recur(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step, true}); },
     12, "activation_alpha activation_beta activations clip direction hidden_size input_forget",
     WidenedFloats},
};

}  // namespace

OpFamily recurrent_ops() { return kRecurrentOps; }

}  // namespace tenon::onnx
