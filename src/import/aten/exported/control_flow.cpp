// torch.cond, while_loop, scan and map. Their arguments have positions, and no names.
#include "import/common/control_flow.h"

#include <array>

#include "import/aten/exported/table.h"
#include "import/common/indexing.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

// The parts of each of some values. Loops and branches carry those in one row.
using Bundle = std::vector<Exprs>;

Exprs flattened(const Bundle& bundle) {
  Exprs row;
  for (const Exprs& parts : bundle) row = join(std::move(row), parts);
  return row;
}

Bundle bundled_like(Bundle model, const Exprs& row) {
  auto next = row.begin();
  for (Exprs& parts : model) {
    for (Expr& x : parts) x = *next++;
  }
  return model;
}

const syntax::Argument& positional(const Node& node, size_t position) {
  node.require(position < node.syntax.inputs.size(), "lacks its argument {}", position);
  return node.syntax.inputs[position].second;
}

Bundle bundle_at(const Node& node, size_t position) {
  Bundle bundle;
  for (const syntax::Argument& item : positional(node, position).items)
    bundle.push_back(node.translator.parts_of(item));
  return bundle;
}

// Zeros, of the types of the node's outputs from one on.
Bundle blank_outputs(const Node& node, size_t first = 0) {
  Bundle blanks;
  for (size_t i = first; i < node.syntax.outputs.size(); ++i) {
    const syntax::Argument& output = node.syntax.outputs[i];
    const Declared type = node.wants(i) ? node.result(i) : Declared{number_type(output.kind)};
    blanks.emplace_back(type.element.is_complex() ? 2 : 1,
                        full(node.builder, type.shape, 0, part_type(type.element)));
  }
  return blanks;
}

// Runs the graph that is the argument at a position. Its results have to be like `model`.
Exprs run_graph(const Node& node, size_t position, const Bundle& arguments, const Bundle& model) {
  const syntax::Argument& given = positional(node, position);
  node.require(given.kind == syntax::Argument::Subgraph, "has no graph as argument {}", position);
  Exprs results = flattened(node.translator.inline_pure_graph(*given.graph, arguments));
  const Exprs wanted = flattened(model);
  node.require(results.size() == wanted.size(), "has a graph with {} results; expected {}",
               results.size(), wanted.size());
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = node.conform(results[i], wanted[i].shape()).to(wanted[i].element());
  return results;
}

Exprs cond_op(Node& node) {
  const Expr condition = node.tensor(positional(node, 0)).to(kBool);
  node.require_equal(element_count(condition.shape()), 1, "branches on {0} elements");
  const Bundle operands = bundle_at(node, 3), model = blank_outputs(node);
  return branch(reshape(condition, {}),
                [&](bool holds) { return run_graph(node, holds ? 1 : 2, operands, model); });
}

Exprs while_loop_op(Node& node) {
  const Bundle initial = bundle_at(node, 2), others = bundle_at(node, 3);
  const Bundle verdict = {{full(node.builder, {}, 0, kBool)}};
  const auto arguments = [&](const Exprs& state) {
    return join(bundled_like(initial, state), others);
  };
  return iterate(
      node.builder, flattened(initial),
      [&](Expr, const Exprs& state) { return run_graph(node, 0, arguments(state), verdict)[0]; },
      [&](Expr, const Exprs& state) { return run_graph(node, 1, arguments(state), initial); });
}

// The graph takes the state, a layer of each of the inputs and the others. It gives the next state,
// and a layer of each further output.
Exprs scan_layers(const Node& node, const Bundle& initial, const Bundle& inputs,
                  const Bundle& others) {
  const Bundle stacks = blank_outputs(node, initial.size());
  const Exprs layered = join(flattened(inputs), flattened(stacks));
  node.require(!inputs.empty(), "has nothing to go through");
  for (const Expr& x : layered) {
    node.require(x.rank() > 0, "goes through a scalar");
    node.require_equal(x.size(0), layered[0].size(0), "goes through both {0} and {1} layers");
  }
  const auto carried = std::ssize(flattened(initial));
  const auto layers_at = [](Expr step, Bundle bundle) {
    for (Exprs& parts : bundle) {
      for (Expr& x : parts) x = take(x, 0, step);
    }
    return bundle;
  };
  return repeat(node.builder, layered[0].size(0), flattened(join(initial, stacks)),
                [&](Expr step, const Exprs& state) {
                  const Bundle arguments =
                      join(join(bundled_like(initial, state), layers_at(step, inputs)), others);
                  Exprs next =
                      run_graph(node, 0, arguments, join(initial, layers_at(step, stacks)));
                  for (size_t i = carried; i < next.size(); ++i)
                    next[i] = put(state[i], 0, step, next[i]);
                  return next;
                });
}

Exprs scan_op(Node& node) {
  return scan_layers(node, bundle_at(node, 1), bundle_at(node, 2), bundle_at(node, 3));
}

Exprs map_op(Node& node) { return scan_layers(node, {}, bundle_at(node, 1), bundle_at(node, 2)); }

constexpr auto kControlFlowOps = std::to_array<OpDefinition>({
    {"higher_order::cond", cond_op, WithComplex},
    {"higher_order::while_loop", while_loop_op, WithComplex},
    {"higher_order::scan", scan_op, WithComplex},
    {"higher_order::map_impl", map_op, WithComplex},
});

}  // namespace

OpFamily control_flow_ops() { return kControlFlowOps; }

}  // namespace tenon::aten
