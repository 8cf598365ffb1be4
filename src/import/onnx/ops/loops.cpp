// Loop, Scan and SequenceMap.
#include <ranges>

#include "import/onnx/ops/branches.h"
#include "import/onnx/ops/recurrence.h"
#include "import/onnx/ops/stacks.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

size_t count_layers(const Node& node, size_t state_count) {
  const size_t count = node.graph("body").outputs.size();
  node.require(count >= state_count, "has a body with too few outputs for its state");
  return count - state_count;
}

// Whether a step gives a part of the state back as it got it.
bool is_invariant(const syntax::Graph& body, size_t part) {
  if (part + 1 >= body.inputs.size()) return false;
  std::string_view name = body.outputs[part].name;
  for (const syntax::Node& node : std::views::reverse(body.nodes)) {
    if (syntax::qualified_op(node) == "Identity" && node.inputs.size() == 1 &&
        node.outputs == std::vector{name})
      name = node.inputs[0];
  }
  return name == body.inputs[part + 1].name;
}

Exprs loop_op(Node& node) {
  const syntax::Graph& body = node.graph("body");
  Exprs all = {node.has(1) ? truth(node, node.input(1)) : full(node.builder, {}, 1, kBool)};
  for (size_t i = 2; i < node.given.size(); ++i) all.emplace_back(node.builder, node.value(i));
  const size_t layer_count = count_layers(node, all.size());
  Axes changing = {0};
  for (int i = 1; i < std::ssize(all); ++i) {
    if (!is_invariant(body, i)) changing.push_back(i);
  }
  const auto changing_part = [&](const Exprs& whole) {
    Exprs part;
    for (const int i : changing) part.push_back(whole[i]);
    return part;
  };

  const auto step = [&](Expr counter, const Exprs& state) {
    Exprs arguments = join({counter}, all);
    for (size_t i = 0; i < state.size(); ++i) arguments[changing[i] + 1] = state[i];
    // The body may declare the counter and the condition as vectors of one element.
    for (size_t i = 0; i < std::min<size_t>(2, body.inputs.size()); ++i) {
      if (body.inputs[i].shape && !body.inputs[i].shape->empty())
        arguments[i] = reshape(arguments[i], {1});
    }
    const Exprs made = node.translator.inline_graph(body, arguments);
    return join(changing_part(made), {made.begin() + std::ssize(all), made.end()});
  };
  const Expr limit = node.has(0) ? node.scalar(0).to(kI64) : iota(node.builder, {}, INT64_MAX);
  const Exprs last = run(node, {limit, changing_part(all), layer_count, step, count_nodes(body)});
  auto next = last.begin();
  for (const int i : std::span(changing).subspan(1)) all[i] = *next++;
  return join(Exprs(all.begin() + 1, all.end()), {next, last.end()});
}

// A recurrence that takes all of its steps.
Recurrence counted(const Node& node, Expr count, const Exprs& initial, const Step& step) {
  const auto with_condition = [step](Expr counter, const Exprs& state) {
    return join({state[0]}, step(counter, {state.begin() + 1, state.end()}));
  };
  return {count, join({full(node.builder, {}, 1, kBool)}, initial),
          count_layers(node, initial.size()), with_condition, count_nodes(node.graph("body"))};
}

int64_t list_entry(const Node& node, std::string_view name, size_t i) {
  if (!node.has(name)) return 0;
  node.require(i < node.attribute(name).integers.size(), "has too few {}", name);
  return node.attribute(name).integers[i];
}

// Without a `length`, it goes through the whole of what it scans.
Exprs scan_tensors(const Node& node, const Exprs& inputs, std::optional<Expr> length = {}) {
  const int64_t scanned = node.positive("num_scan_inputs");
  node.require(scanned <= std::ssize(inputs), "scans {} of {} inputs", scanned, inputs.size());
  const Exprs initial(inputs.begin(), inputs.end() - scanned);
  Exprs sources(inputs.end() - scanned, inputs.end());
  for (size_t i = 0; i < sources.size(); ++i) {
    const int along = node.axis(list_entry(node, "scan_input_axes", i), sources[i].rank());
    sources[i] = move_axis(sources[i], along, 0);
    node.require_equal(sources[0].size(0), sources[i].size(0),
                       "scans axes of {0} and {1} elements");
  }
  const Expr count = length.value_or(iota(node.builder, {}, sources[0].size(0)));
  const char* directions = node.version < 9 ? "directions" : "scan_input_directions";
  Exprs results =
      run(node, counted(node, count, initial, [&](Expr counter, Exprs arguments) {
            for (size_t i = 0; i < sources.size(); ++i) {
              const bool is_backward = list_entry(node, directions, i) != 0;
              arguments.push_back(take(sources[i], 0, is_backward ? count - 1 - counter : counter));
            }
            return node.translator.inline_graph(node.graph("body"), arguments);
          }));
  for (size_t i = 0; initial.size() + i < results.size(); ++i) {
    Expr& x = results[initial.size() + i];
    if (length) x = pad(x, 0, replaced(x.shape(), 0, sources[0].size(0)));
    if (list_entry(node, "scan_output_directions", i) != 0) x = flip(x, {0});
    x = move_axis(x, 0, node.axis(list_entry(node, "scan_output_axes", i), x.rank()));
  }
  return results;
}

// In opset 8 each tensor has a batch axis, and the first input has the lengths.
Exprs scan_batch(const Node& node) {
  const Expr first = node.input_of_rank_at_least(1, 1);
  return run(
      node, counted(node, iota(node.builder, {}, first.size(0)), {}, [&](Expr row, const Exprs&) {
        Exprs inputs;
        for (size_t i = 1; i < node.given.size(); ++i) {
          const Expr x = node.input_of_rank_at_least(i, 1);
          node.require_equal(x.size(0), first.size(0), "has batches of {0} and {1}");
          inputs.push_back(take(x, 0, row));
        }
        if (!node.has(0)) return scan_tensors(node, inputs);
        const Expr lengths = node.input_of_shape(0, {first.size(0)}).to(kI64);
        node.require_within_in_call(lengths, 0,
                                    node.input_of_rank_at_least(inputs.size(), 2).size(1) + 1,
                                    "has the length {}; expected less than {}");
        return scan_tensors(node, inputs, take(lengths, 0, row));
      }));
}

Exprs scan(Node& node) {
  return node.version < 9 ? scan_batch(node) : scan_tensors(node, node.inputs());
}

// Lists are mapped member by member, so that they may hold tensors of any ranks.
Exprs sequence_map(Node& node) {
  const Dim length = node.sequence(0).length();
  const auto map = [&](const std::function<Expr(const Sequence&)>& member) {
    Exprs arguments;
    for (size_t i = 0; i < node.given.size(); ++i) {
      const Sequence* sequence = node.translator.sequence(node.value(i));
      arguments.push_back(sequence ? member(*sequence) : node.input(i));
    }
    return node.translator.inline_graph(node.graph("body"), arguments);
  };
  bool are_lists = true;
  for (size_t i = 0; i < node.given.size(); ++i) {
    if (!node.translator.sequence(node.value(i))) continue;
    node.require_equal(length, node.sequence(i).length(), "maps sequences of {0} and {1} members");
    are_lists &= node.sequence(i).list.has_value();
  }
  if (!are_lists) {
    Recurrence steps = counted(node, iota(node.builder, {}, length), {}, [&](Expr i, const Exprs&) {
      return map([&](const Sequence& each) { return member_of(node, stack_of(node, each), i); });
    });
    steps.are_stacked = false;
    return run(node, steps);
  }
  std::vector<Exprs> lists(count_layers(node, 0));
  for (int64_t i = 0; i < length.offset(); ++i) {
    const auto within = node.translator.random().within_step(iota(node.builder, {}, i));
    const Exprs made = map([&](const Sequence& each) { return each.list->at(i); });
    node.require(!has_sequence(node, made), "makes a sequence of each member");
    for (size_t j = 0; j < lists.size(); ++j) lists[j].push_back(made[j]);
  }
  Exprs sequences;
  for (Exprs& list : lists) sequences.push_back(node.translator.make_sequence({std::move(list)}));
  return sequences;
}

constexpr OpDefinition kLoopOps[] = {
    {"Loop", loop_op, kAnyCount, "body"},
    {"Scan", scan, kAnyCount,
     "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions"},
    {"SequenceMap", sequence_map, kAnyCount, "body"},
};

}  // namespace

OpFamily loop_ops() { return kLoopOps; }

}  // namespace tenon::onnx
