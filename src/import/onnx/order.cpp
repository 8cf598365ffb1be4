#include "import/onnx/order.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace tenon::onnx::syntax {
namespace {

// Keeps the last of each name, and those that have none.
template <typename T>
void keep_last_definitions(std::vector<T>& all, std::unordered_set<std::string_view>& seen,
                           const auto& name_of) {
  std::ranges::reverse(all);
  std::erase_if(all, [&](const T& each) {
    const std::string_view name = name_of(each);
    return !name.empty() && !seen.insert(name).second;
  });
  std::ranges::reverse(all);
}

// A Constant counts as an initializer that comes after the others.
void drop_superseded_constants(Graph& graph) {
  std::unordered_set<std::string_view> seen;
  keep_last_definitions(graph.nodes, seen, [](const Node& node) {
    const bool is_constant = node.op == "Constant" && node.domain.empty();
    return is_constant && node.outputs.size() == 1 ? node.outputs[0] : "";
  });
  keep_last_definitions(graph.initializers, seen, [](const Tensor& tensor) { return tensor.name; });
}

// For each node, those that make what it uses. What the graph does not define, it captures.
std::vector<std::vector<size_t>> link_nodes(Graph& graph) {
  std::unordered_map<std::string_view, std::optional<size_t>> makers = {{"", std::nullopt}};
  for (const Declaration& input : graph.inputs) makers.emplace(input.name, std::nullopt);
  for (const Tensor& tensor : graph.initializers) makers.emplace(tensor.name, std::nullopt);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string_view name : graph.nodes[i].outputs) makers.emplace(name, i);
  }
  const auto maker_of = [&](std::string_view name) {
    const auto [entry, is_new] = makers.emplace(name, std::nullopt);
    if (is_new) graph.captures.push_back(name);
    return entry->second;
  };
  std::vector<std::vector<size_t>> needs(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const auto use = [&](const std::vector<std::string_view>& names) {
      for (const std::string_view name : names) {
        if (const std::optional<size_t> maker = maker_of(name)) needs[i].push_back(*maker);
      }
    };
    use(graph.nodes[i].inputs);
    for (const Attribute& attribute : graph.nodes[i].attributes) {
      if (attribute.graph) use(attribute.graph->captures);
    }
  }
  for (const Declaration& output : graph.outputs) maker_of(output.name);
  return needs;
}

}  // namespace

// Depth first, with a stack of its own, since a chain may be as long as the model.
void put_in_order(Graph& graph) {
  drop_superseded_constants(graph);
  const std::vector<std::vector<size_t>> needs = link_nodes(graph);
  enum State : uint8_t { Unseen, Waiting, Placed };
  struct Visit {
    size_t node, next_need = 0;
  };
  std::vector<State> states(needs.size(), Unseen);
  std::vector<Visit> path;
  const auto visit = [&](size_t node) {
    if (states[node] == Waiting)
      fail({}, "the graph has a cycle: {} depends on its own output", describe(graph.nodes[node]));
    if (states[node] == Placed) return;
    states[node] = Waiting;
    path.push_back({node});
  };
  std::vector<Node> ordered;
  ordered.reserve(needs.size());
  for (size_t first = 0; first < needs.size(); ++first) {
    for (visit(first); !path.empty();) {
      const size_t node = path.back().node;
      if (path.back().next_need < needs[node].size()) {
        visit(needs[node][path.back().next_need++]);
        continue;
      }
      states[node] = Placed;
      ordered.push_back(std::move(graph.nodes[node]));
      path.pop_back();
    }
  }
  graph.nodes = std::move(ordered);
}

}  // namespace tenon::onnx::syntax
