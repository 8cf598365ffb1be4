// If, Loop and Scan.
#include <algorithm>

#include "import/common/control_flow.h"
#include "import/onnx/ops/slices.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// A loop whose state changes shape is written out step by step, if it has no more than this many.
constexpr int64_t kMaxUnrolledSteps = 1024;

std::optional<bool> known_truth(const Node& node, Expr condition) {
  const std::optional<Dims> known = node.translator.known_sizes(node, condition);
  if (known && known->at(0).is_constant()) return known->at(0) != 0;
  const std::optional<Tensor> constant = node.translator.known_constant(node, condition);
  return constant ? std::optional(constant->at(0).bits != 0) : std::nullopt;
}

Expr truth(const Node& node, Expr x) {
  node.require(x.element().is_bool() && element_count(x.shape()) == 1,
               "has a condition that is not one i1");
  return reshape(x, {});
}

bool has_sequence(const Node& node, const Exprs& values) {
  return std::ranges::any_of(values, [&](Expr x) { return node.translator.sequence(x.value()); });
}

// Translates a graph only to see what it makes.
Exprs rehearse(const Node& node, const std::vector<graph::Type>& parameters,
               const std::function<Exprs(const Exprs&)>& body) {
  Exprs results;
  node.builder.region(parameters, [&](const Values& values) {
    results = body(exprs_of(node.builder, values));
    return Values();
  });
  return results;
}

// Results whose sizes differ leave the branches padded, and are then cut to a measured size.
Exprs if_op(Node& node) {
  const Expr condition = truth(node, node.input(0));
  const auto side = [&](bool taken) {
    return node.translator.inline_graph(node.graph(taken ? "then_branch" : "else_branch"), {});
  };
  if (const std::optional<bool> known = known_truth(node, condition)) return side(*known);

  std::vector<graph::Block> regions;
  for (const bool taken : {false, true})
    regions.push_back(
        node.builder.region({}, [&](const Values&) { return values_of(side(taken)); }));
  const Exprs no = exprs_of(node.builder, regions[0].results),
              yes = exprs_of(node.builder, regions[1].results);
  node.require(no.size() == yes.size() && !no.empty(), "has branches with {} and {} results",
               yes.size(), no.size());
  node.require(!has_sequence(node, join(no, yes)), "chooses between sequences");
  std::vector<graph::Type> types = types_of(yes);
  for (size_t i = 0; i < types.size(); ++i) {
    node.require(no[i].element() == yes[i].element() && no[i].rank() == yes[i].rank(),
                 "has {} in one branch and {} in the other", to_string(types[i]),
                 to_string(types_of(no)[i]));
    for (int a = 0; a < yes[i].rank(); ++a)
      types[i].shape[a] = node.facts().simplify(max(no[i].size(a), yes[i].size(a)));
    for (graph::Block& region : regions) {
      Builder inside(node.builder.function(), region);
      inside.location = node.builder.location;
      region.results[i] = pad({inside, region.results[i]}, 0, types[i].shape).value();
    }
  }
  Exprs results = exprs_of(
      node.builder,
      node.builder.append(graph::Case{}, {condition.to(kI32).value()}, types, std::move(regions)));
  for (size_t i = 0; i < results.size(); ++i) {
    for (int a = 0; a < yes[i].rank(); ++a) {
      if (no[i].size(a) == yes[i].size(a)) continue;
      const Expr chosen = select(condition, iota(node.builder, {}, yes[i].size(a)),
                                 iota(node.builder, {}, no[i].size(a)));
      const Dim size = node.translator.sizes_of(node, chosen)[0];
      node.require_at_most(0, size, "makes {1} elements");
      node.require_at_most(size, results[i].size(a), "makes {0} elements of {1}");
      results[i] = slice(results[i], a, 0, size);
    }
  }
  return results;
}

// Steps that carry a state, and each give a layer of some tensors.
struct Recurrence {
  const Node& node;
  Exprs initial;
  Step step;  // gives the next state, and then the layers

  Exprs rehearsal() const {
    return rehearse(node, join({{kI64}}, types_of(initial)), [&](const Exprs& parameters) {
      return checked_step(parameters[0], {parameters.begin() + 1, parameters.end()});
    });
  }

  Exprs checked_step(Expr counter, const Exprs& state) const {
    const auto within = node.translator.random().within_step(counter);
    Exprs made = step(counter, state);
    node.require(made.size() >= state.size(), "has a body with too few outputs for its state");
    return made;
  }

  Exprs next_state(const Exprs& made) const {
    Exprs state;
    for (size_t i = 0; i < initial.size(); ++i) {
      node.require(made[i].element() == initial[i].element(),
                   "has a state that changes from {} to {}", to_string(initial[i].element()),
                   to_string(made[i].element()));
      state.push_back(node.conform(made[i], initial[i].shape()));
    }
    return state;
  }

  // Gives the last state, and then the layers stacked along a first axis.
  Exprs run(const Dim& count, const Exprs& example) const {
    node.require(!has_sequence(node, join(initial, example)),
                 "carries a sequence through a number of steps that is not fixed");
    Exprs start = initial;
    for (const Expr& x : std::span(example).subspan(initial.size()))
      start.push_back(full(node.builder, join({count}, x.shape()), 0, x.element()));
    return repeat(node.builder, count, start, [&](Expr counter, const Exprs& all) {
      const Exprs made = checked_step(counter, {all.begin(), all.begin() + std::ssize(initial)});
      Exprs next = next_state(made);
      for (size_t i = initial.size(); i < all.size(); ++i)
        next.push_back(put(all[i], 0, counter, node.conform(made[i], example[i].shape())));
      return next;
    });
  }

  Exprs unroll(int64_t count) const {
    Exprs state = initial;
    std::vector<Exprs> layers;
    for (int64_t i = 0; i < count; ++i) {
      const Exprs made = checked_step(full(node.builder, {}, static_cast<double>(i), kI64), state);
      state.assign(made.begin(), made.begin() + std::ssize(initial));
      layers.resize(made.size() - state.size());
      for (size_t j = 0; j < layers.size(); ++j)
        layers[j].push_back(insert_axis(made[state.size() + j], 0));
    }
    for (const Exprs& pieces : layers) state.push_back(join_pieces(node, pieces, 0));
    return state;
  }
};

// The condition is the first part of the state.
class Loop {
 public:
  explicit Loop(const Node& node)
      : node_(node),
        limit_(node.has(0) ? node.scalar(0).to(kI64) : iota(node.builder, {}, INT64_MAX)),
        steps_{node,
               {node.has(1) ? truth(node, node.input(1)) : full(node.builder, {}, 1, kBool)},
               [this](Expr counter, const Exprs& state) { return step(counter, state); }} {
    for (size_t i = 2; i < node.given.size(); ++i)
      steps_.initial.emplace_back(node.builder, node.value(i));
  }

  Exprs results() {
    const Exprs all = run();
    return {all.begin() + 1, all.end()};
  }

 private:
  // A step is taken only while the condition holds, so the body may take that for granted.
  Exprs step(Expr counter, Exprs state) {
    state[0] = full(node_.builder, {}, 1, kBool);
    const syntax::Graph& body = node_.graph("body");
    Exprs arguments = join({counter}, state);
    // The body may declare the counter and the condition as vectors of one element.
    for (size_t i = 0; i < std::min<size_t>(2, body.inputs.size()); ++i) {
      if (body.inputs[i].shape && !body.inputs[i].shape->empty())
        arguments[i] = reshape(arguments[i], {1});
    }
    Exprs made = node_.translator.inline_graph(body, arguments);
    node_.require(!made.empty(), "has a body with no outputs");
    made[0] = truth(node_, made[0]);
    may_stop_ |= known_truth(node_, made[0]) != true;
    return made;
  }

  Exprs run() {
    may_stop_ = known_truth(node_, steps_.initial[0]) != true;
    const int64_t fixed =
        node_.translator.known_sizes(node_, limit_).value_or(Dims{0})[0].constant().value_or(0);
    const bool can_unroll = fixed > 0 && fixed <= kMaxUnrolledSteps;
    if (can_unroll && has_sequence(node_, steps_.initial)) return unrolled(fixed);
    node_.require(!has_sequence(node_, steps_.initial),
                  "carries a sequence through a number of steps that is not fixed");
    const Exprs example = steps_.rehearsal();
    const Exprs next(example.begin(), example.begin() + std::ssize(steps_.initial));
    if (can_unroll && types_of(next) != types_of(steps_.initial)) return unrolled(fixed);
    node_.require(!has_sequence(node_, example), "makes a sequence in each step");
    if (example.size() == next.size()) {
      Exprs state = until_it_stops();
      state.pop_back();
      return state;
    }
    // Layers need room before the first step, so a loop that may stop early runs once to count.
    const Dim count = node_.translator.sizes_of(
        node_, may_stop_ ? until_it_stops().back() : maximum(limit_, 0))[0];
    node_.require_at_most(0, count, "takes {1} steps");
    return steps_.run(count, example);
  }

  Exprs unrolled(int64_t count) {
    Exprs all = steps_.unroll(count);
    node_.require(!may_stop_, "may stop early, and has a state that changes shape");
    return all;
  }

  Exprs until_it_stops() const {
    return iterate(
        node_.builder, steps_.initial,
        [&](Expr counter, const Exprs& state) { return state[0] & (counter < limit_); },
        [&](Expr counter, const Exprs& state) {
          return steps_.next_state(steps_.checked_step(counter, state));
        });
  }

  const Node& node_;
  Expr limit_;
  Recurrence steps_;
  bool may_stop_ = false;
};

Exprs scan(Node& node) {
  node.require(node.version >= 9, "has the form of opset 8; Tenon supports opset 9 and later");
  const Exprs inputs = node.inputs();
  const int64_t scanned = node.positive("num_scan_inputs");
  node.require(scanned <= std::ssize(inputs), "scans {} of {} inputs", scanned, inputs.size());
  const auto entry = [&](std::string_view name, size_t i) -> int64_t {
    if (!node.has(name)) return 0;
    node.require(i < node.attribute(name).integers.size(), "has too few {}", name);
    return node.attribute(name).integers[i];
  };
  const Exprs initial(inputs.begin(), inputs.end() - scanned);
  Exprs sources(inputs.end() - scanned, inputs.end());
  for (size_t i = 0; i < sources.size(); ++i) {
    const int along = node.axis(entry("scan_input_axes", i), sources[i].rank());
    sources[i] = move_axis(sources[i], along, 0);
    if (entry("scan_input_directions", i) != 0) sources[i] = flip(sources[i], {0});
    node.require_equal(sources[0].size(0), sources[i].size(0),
                       "scans axes of {0} and {1} elements");
  }
  const Recurrence steps = {node, initial, [&](Expr counter, Exprs arguments) {
                              for (const Expr& x : sources)
                                arguments.push_back(take(x, 0, counter));
                              return node.translator.inline_graph(node.graph("body"), arguments);
                            }};
  Exprs results = steps.run(sources[0].size(0), steps.rehearsal());
  for (size_t i = 0; initial.size() + i < results.size(); ++i) {
    Expr& x = results[initial.size() + i];
    if (entry("scan_output_directions", i) != 0) x = flip(x, {0});
    x = move_axis(x, 0, node.axis(entry("scan_output_axes", i), x.rank()));
  }
  return results;
}

constexpr OpDefinition kControlFlowOps[] = {
    {"If", if_op, 1, "else_branch then_branch"},
    {"Loop", [](Node& node) { return Loop(node).results(); }, kAnyCount, "body"},
    {"Scan", scan, kAnyCount,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions"},
};

}  // namespace

OpFamily control_flow_ops() { return kControlFlowOps; }

}  // namespace tenon::onnx
