#include "import/onnx/ops/recurrence.h"

#include <algorithm>
#include <numeric>

#include "import/onnx/ops/branches.h"
#include "import/onnx/ops/carrier.h"
#include "import/onnx/ops/slices.h"
#include "import/onnx/ops/stacks.h"
#include "import/onnx/translator.h"
#include "support/override.h"

namespace tenon::onnx {
namespace {

// Compiling takes about a second for this many.
constexpr size_t kMaxUnrolledNodes = 2048;

Expr true_scalar(const Node& node) { return full(node.builder, {}, 1, kBool); }

struct StepResults {
  Exprs state, layers;
};

// A step is taken only while the condition holds, so it may take that for granted.
StepResults take_step(const Node& node, const Recurrence& loop, Expr counter, Exprs state) {
  if (loop.is_peeled) counter = counter + 1;
  const auto within = node.translator.random().within_step(counter);
  state[0] = true_scalar(node);
  Exprs made = loop.step(counter, state);
  node.require(made.size() == state.size() + loop.layer_count,
               "has a body with too few outputs for its state");
  made[0] = truth(node, made[0]);
  const auto layers = made.begin() + std::ssize(state);
  node.require(!has_sequence(node, {layers, made.end()}), "makes a sequence in each step");
  return {{made.begin(), layers}, {layers, made.end()}};
}

void require_same_kind(const Node& node, Expr before, Expr after) {
  node.require(before.element() == after.element() && before.rank() == after.rank(),
               "has a state that changes from {} to {}", type_name(before), type_name(after));
}

Exprs finished(const Node& node, const Recurrence& loop, Exprs state,
               const std::vector<Stack>& all) {
  state.erase(state.begin());
  for (const Stack& layers : all) {
    state.push_back(loop.are_stacked ? even_layers(node, layers)
                                     : node.translator.make_sequence({.stack = layers}));
  }
  return state;
}

// Its state is the recurrence's tensors, and then whether all hopes have held, if there are any.
// What a step appends to a sequence is one more layer.
class WhileLoop {
 public:
  WhileLoop(const Node& node, const Recurrence& loop) : node_(node), loop_(loop) {
    for (const Expr& x : loop.initial) {
      const Sequence* sequence = node.translator.sequence(x.value());
      if (!sequence) initial_.push_back(x);
      node.require(!sequence || !sequence->appended_to, "appends to a sequence in nested loops");
    }
  }

  Exprs results() {
    node_.builder.region(join({{kI64}}, types_of(initial_)), [&](const Values& values) {
      const Exprs all = exprs_of(node_.builder, values);
      rehearsal_ = step(all[0], {all.begin() + 1, all.end()});
      return Values();
    });
    if (rehearsal_.has_hopes) initial_.push_back(true_scalar(node_));
    const StepResults last = rehearsal_.layers.empty() ? StepResults{until_it_stops()} : gather();
    if (rehearsal_.has_hopes) hope(node_, last.state[initial_.size() - 1]);
    return with_sequences(last);
  }

 private:
  struct WhileStep : StepResults {
    bool may_stop = false, has_hopes = false;
    std::vector<bool> appends;  // by sequence
  };

  WhileStep step(Expr counter, const Exprs& tensors) const {
    Assumptions& assumptions = node_.translator.assumptions();
    const Override inside(assumptions.place, assumptions.place == Assumptions::Open
                                                 ? Assumptions::InWhile
                                                 : assumptions.place);
    const auto outer_hopes = std::ssize(assumptions.hopes);
    const Override own_hopes(assumptions.hopes, assumptions.hopes);
    if (rehearsal_.has_hopes) assumptions.hopes.push_back(tensors.back());
    Exprs state;
    for (auto tensor = tensors.begin(); const Expr& x : loop_.initial) {
      state.push_back(has_sequence(node_, {x}) ? node_.translator.make_sequence({Exprs(), {}, &x})
                                               : *tensor++);
    }
    const StepResults made = take_step(node_, loop_, counter, state);

    WhileStep next = {{{}, made.layers},
                      known_truth(node_, made.state[0]) != true,
                      std::ssize(assumptions.hopes) > outer_hopes};
    for (size_t i = 0; i < state.size(); ++i) {
      if (!has_sequence(node_, {state[i], made.state[i]})) {
        next.state.push_back(kept_in_shape(state[i], made.state[i]));
        continue;
      }
      const Sequence* grown = node_.translator.sequence(made.state[i].value());
      node_.require(grown && grown->appended_to == &loop_.initial[i], "replaces a sequence");
      next.appends.push_back(!grown->list->empty());
      if (next.appends.back())
        next.layers.push_back(even_layers(node_, stack_of(node_, *grown->list)));
    }
    if (rehearsal_.has_hopes) {
      next.state.push_back(std::accumulate(assumptions.hopes.begin() + outer_hopes,
                                           assumptions.hopes.end(), true_scalar(node_),
                                           std::bit_and()));
    }
    return next;
  }

  // Sizes that only have different names are likely to be equal. One that grows or shrinks is not.
  Expr kept_in_shape(Expr before, Expr after) const {
    require_same_kind(node_, before, after);
    for (int a = 0; a < before.rank(); ++a) {
      node_.require(node_.facts().proves_at_most(before.size(a), after.size(a)) ==
                        node_.facts().proves_at_most(after.size(a), before.size(a)),
                    "has a state that changes shape");
    }
    return node_.conform(after, before.shape());
  }

  // Ends with the count of steps.
  Exprs until_it_stops() const {
    const auto goes_on = [&](Expr counter, const Exprs& state) {
      return (rehearsal_.has_hopes ? state[0] & state.back() : state[0]) & (counter < loop_.limit);
    };
    return iterate(node_.builder, initial_, goes_on,
                   [&](Expr counter, const Exprs& state) { return step(counter, state).state; });
  }

  // Layers need room before the first step, so a loop that may stop early runs once to count.
  StepResults gather() const {
    const Exprs& example = rehearsal_.layers;
    const bool may_stop = rehearsal_.may_stop || known_truth(node_, initial_[0]) != true;
    const Dim count = node_.translator.sizes_of(
        node_, may_stop ? until_it_stops().back() : maximum(loop_.limit, 0), "steps")[0];
    node_.require_at_most(0, count, "takes {1} steps");
    Exprs start = initial_;
    for (const Expr& x : example)
      start.push_back(full(node_.builder, join({count}, x.shape()), 0, x.element()));
    const auto split = [&](const Exprs& all) -> StepResults {
      const auto layers = all.begin() + std::ssize(initial_);
      return {{all.begin(), layers}, {layers, all.end()}};
    };
    return split(repeat(node_.builder, count, start, [&](Expr counter, const Exprs& all) {
      const auto [state, stacks] = split(all);
      WhileStep next = step(counter, state);
      for (size_t i = 0; i < stacks.size(); ++i) {
        next.state.push_back(
            put(stacks[i], 0, counter, node_.conform(next.layers[i], example[i].shape())));
      }
      return next.state;
    }));
  }

  Exprs with_sequences(const StepResults& last) const {
    auto tensor = last.state.begin();
    auto layers = last.layers.begin();
    std::vector<Stack> gathered;
    while (gathered.size() < loop_.layer_count) gathered.push_back(Stack::even(*layers++));
    Exprs state = loop_.initial;
    for (auto appends = rehearsal_.appends.begin(); Expr& x : state) {
      const Sequence* front = node_.translator.sequence(x.value());
      if (!front) x = *tensor++;
      if (!front || !*appends++) continue;
      const Expr steps = *layers++;
      const Shape members = replaced(erased(steps.shape(), 0), 0, steps.size(0) * steps.size(1));
      x = node_.translator.make_sequence(
          joined(node_, *front, Stack::even(reshape(steps, members))));
    }
    return finished(node_, loop_, state, gathered);
  }

  const Node& node_;
  const Recurrence& loop_;
  Exprs initial_;
  WhileStep rehearsal_;  // a step that was built only to see what it does
};

Exprs unrolled(const Node& node, const Recurrence& loop) {
  const Dim limit = node.translator.known_sizes(node, loop.limit).value_or(Dims{0})[0];
  const int64_t count = limit.constant().value_or(0);
  node.require(count > 0 && count <= kMaxUnrolledNodes / std::max<size_t>(loop.node_count, 1),
               "has too many steps to write out");
  const size_t stage_count = node.translator.stages().count();
  Exprs state = loop.initial;
  std::vector<Exprs> layers(loop.layer_count);
  for (int64_t i = 0; i < count; ++i) {
    node.require(known_truth(node, state[0]) == true, "may stop early");
    StepResults made = take_step(node, loop, iota(node.builder, {}, i), state);
    node.require(node.translator.stages().count() == stage_count, "measures in each step");
    state = std::move(made.state);
    for (size_t j = 0; j < layers.size(); ++j) layers[j].push_back(made.layers[j]);
  }
  state.erase(state.begin());
  for (Exprs& pieces : layers) {
    const Expr sequence = node.translator.make_sequence({pieces});
    for (Expr& piece : pieces) piece = insert_axis(piece, 0);
    state.push_back(loop.are_stacked ? join_pieces(node, pieces, 0) : sequence);
  }
  return state;
}

// The layers are sequences in its state, and the counter comes last.
Exprs in_stages(const Node& node, const Recurrence& loop) {
  Translator& translator = node.translator;
  const auto with_counter = [&](Exprs state, Expr counter) {
    state[0] = state[0] & (counter < loop.limit);
    return join(std::move(state), {counter});
  };
  const auto step = [&](const Exprs& all) {
    const auto layers = all.begin() + std::ssize(loop.initial);
    StepResults made = take_step(node, loop, all.back(), {all.begin(), layers});
    for (auto so_far = layers; const Expr& layer : made.layers) {
      const Sequence& front = *translator.sequence(so_far++->value());
      made.state.push_back(
          translator.make_sequence(joined(node, front, stack_of(node, Exprs{layer}))));
    }
    return with_counter(made.state, all.back() + 1);
  };

  Carrier carrier(node);
  Stages::Changes changes;
  std::vector<graph::Type> types;
  const auto packed_step = [&](const Exprs& state) {
    Exprs next = translator.locally([&] { return carrier.pack(step(carrier.unpack(state))); });
    for (size_t i = 0; i < next.size(); ++i) {
      require_same_kind(node, state[i], next[i]);
      Shape shape = next[i].shape();
      for (int a = 0; a < state[i].rank(); ++a) {
        if (node.facts().proves_equal(shape[a], state[i].size(a))) shape[a] = state[i].size(a);
      }
      next[i] = crop(next[i], shape);
    }
    return next;
  };
  Exprs start = loop.initial;
  for (size_t i = 0; i < loop.layer_count; ++i)
    start.push_back(translator.make_sequence({Exprs()}));
  start = with_counter(start, iota(node.builder, {}, 0));
  Exprs last = carrier.settle([&] {
    const Exprs tensors = carrier.pack(start);
    if (std::exchange(types, types_of(tensors)) != types_of(tensors)) changes.clear();
    return translator.stages().loop(tensors, packed_step, changes, node.name());
  });

  std::vector<Stack> layers;
  for (const Expr& x : std::span(last).subspan(loop.initial.size(), loop.layer_count))
    layers.push_back(stack_of(node, *translator.sequence(x.value())));
  last.erase(last.begin() + std::ssize(loop.initial), last.end());
  return finished(node, loop, last, layers);
}

// For a loop that was refused. A call may take no step, or the first may settle the ranks of the
// state. Or else it meets the same trouble here, where the call can be asked for what is lacking.
std::optional<Exprs> peeled(const Node& node, Recurrence loop) {
  const Expr starts = loop.initial[0] & (loop.limit > 0);
  if (!assume_truth(node, starts, true, "takes no step, and the code takes one")) {
    if (loop.layer_count > 0) return std::nullopt;
    return finished(node, loop, loop.initial, {});
  }
  const StepResults first = take_step(node, loop, iota(node.builder, {}, 0), loop.initial);
  if (!loop.are_stacked ||
      std::ranges::equal(first.state, loop.initial, {}, &Expr::rank, &Expr::rank))
    return std::nullopt;
  loop.limit = loop.limit - 1, loop.initial = first.state, loop.is_peeled = true;
  Exprs results = run(node, loop);
  for (auto rest = results.end() - std::ssize(first.layers); const Expr& layer : first.layers) {
    *rest = join_pieces(node, {insert_axis(layer, 0), *rest}, 0);
    ++rest;
  }
  return results;
}

}  // namespace

Exprs run(const Node& node, const Recurrence& loop) {
  if (auto made = attempt(node, [&] { return WhileLoop(node, loop).results(); })) return *made;
  if (auto made = attempt(node, [&] { return unrolled(node, loop); })) return *made;
  node.require(node.translator.can_measure(), "needs stages, and is where none can end");
  try {
    return in_stages(node, loop);
  } catch (const Error&) {
    std::optional<Exprs> made = loop.is_peeled ? std::nullopt : peeled(node, loop);
    if (!made) throw;
    return *made;
  }
}

void hope(const Node& node, Expr holds) {
  Assumptions& assumptions = node.translator.assumptions();
  if (assumptions.place == Assumptions::InWhile) return assumptions.hopes.push_back(holds);
  constexpr std::string_view kBroken = "has steps in which a Slice takes fewer elements";
  const Dim held = node.translator.measure(node, {holds.to(kI64)}, {node.name() + ".is_even"})[0];
  node.require(assumptions.in_example(held) != 0, kBroken);
  assumptions.require({held - 1, fmt::format("{} {}", node.description, kBroken), {}, true});
}

}  // namespace tenon::onnx
