#include "import/onnx/containers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

namespace tenon::onnx {
namespace {

using syntax::Declaration;

struct Wrapping {
  bool is_optional = false, is_sequence = false;
};

// Nothing for a tensor, and for what has maps in it.
std::optional<Wrapping> wrapping_of(const Declaration& port) {
  std::span<const syntax::Container> rest = port.containers;
  const auto take = [&](std::string_view kind) {
    const bool is_next = !rest.empty() && rest[0].kind == kind;
    if (is_next) rest = rest.subspan(1);
    return is_next;
  };
  const Wrapping found = {take("optional"), take("sequence")};
  if (port.containers.empty() || !rest.empty()) return {};
  return found;
}

std::string container_format(const Declaration& port, Wrapping wrapping) {
  std::vector<std::string> sizes;
  for (const syntax::Dimension& each : port.shape.value_or(std::vector<syntax::Dimension>()))
    sizes.push_back(each.size ? std::to_string(*each.size) : "null");
  return fmt::format(R"({}({{"type":{},"shape":{}}}))",
                     !wrapping.is_sequence  ? "optional"
                     : wrapping.is_optional ? "optional_sequence"
                                            : "sequence",
                     port.type, port.shape ? fmt::format("[{}]", fmt::join(sizes, ",")) : "null");
}

class ContainerOpener {
 public:
  explicit ContainerOpener(syntax::Model& model) : model_(model) {
    syntax::Graph& graph = model.graph;
    std::vector<syntax::Node> first;
    for (const Declaration& input : std::exchange(graph.inputs, {})) open_input(input, first);
    graph.nodes.insert(graph.nodes.begin(), first.begin(), first.end());
    follow_optionals(graph);
    for (const Declaration& output : std::exchange(graph.outputs, {})) open_output(output);
  }

 private:
  std::string_view part(std::string_view whole, std::string_view suffix) {
    return model_.keep(fmt::format("{}.{}", whole, suffix));
  }

  static Declaration flag_port(std::string_view name) {
    return {.name = name, .type = syntax::kBoolType, .shape = std::vector<syntax::Dimension>()};
  }

  void open_input(Declaration input, std::vector<syntax::Node>& nodes) {
    std::vector<Declaration>& inputs = model_.graph.inputs;
    const std::optional<Wrapping> wrapping = wrapping_of(input);
    if (!wrapping) return inputs.push_back(input);
    // Exporters declare the members of a sequence as scalars when they do not know their rank.
    if (wrapping->is_sequence && input.shape && input.shape->empty()) input.shape.reset();
    Declaration first = {.name = input.name, .type = input.type, .shape = input.shape};
    first.format = container_format(input, *wrapping);
    // Neither padding nor what stands in for an absent value has the sizes that these names do.
    if (first.shape) {
      for (syntax::Dimension& each : *first.shape) each.name = "";
    }
    if (wrapping->is_sequence) {
      const syntax::Dimension length = {.name = model_.keep(fmt::format("len({})", input.name))};
      if (first.shape) {  // ONNX Runtime holds no member to what is declared
        first.shape = std::vector<syntax::Dimension>(first.shape->size() + 1);
        first.shape->front() = length;
        first.is_rank_a_guess = true;
      }
      first.name = part(input.name, "members");
      const Declaration sizes = {.name = part(input.name, "sizes"),
                                 .type = syntax::kInt64Type,
                                 .shape = std::vector{length, {}}};
      inputs.insert(inputs.end(), {first, sizes});
      nodes.push_back({input.name, "Unstack", "tenon", "", {first.name, sizes.name}, {input.name}});
      stacked_.insert(input.name);
    } else {
      inputs.push_back(first);
    }
    if (!wrapping->is_optional) return;
    inputs.push_back(flag_port(flags_[input.name] = part(input.name, "present")));
  }

  void open_output(const Declaration& output) {
    syntax::Graph& graph = model_.graph;
    const std::optional<Wrapping> wrapping = wrapping_of(output);
    if (!wrapping) return graph.outputs.push_back(output);
    const std::string_view name =
        wrapping->is_sequence ? part(output.name, "members") : output.name;
    graph.outputs.push_back(
        {.name = name, .type = output.type, .format = container_format(output, *wrapping)});
    if (wrapping->is_sequence) {
      const std::string_view sizes = part(output.name, "sizes");
      graph.outputs.push_back({.name = sizes, .type = syntax::kInt64Type});
      const syntax::Attribute type = {.name = "dtype", .integers = {output.type}};
      if (stacked_.insert(output.name).second)
        graph.nodes.push_back(
            {output.name, "Stack", "tenon", "", {output.name}, {name, sizes}, {type}});
    }
    if (wrapping->is_optional)
      graph.outputs.push_back(flag_port(flag_of(output.name, graph.nodes)));
  }

  static syntax::Node constant_node(std::string_view name, syntax::Tensor value) {
    return {
        .op = "Constant", .outputs = {name}, .attributes = {{.name = "value", .tensor = value}}};
  }

  std::string_view new_flag(std::string_view value) {
    return model_.keep(fmt::format("{}.present#{}", value, flag_count_++));
  }

  std::string_view constant_flag(std::string_view value, bool is_present,
                                 std::vector<syntax::Node>& nodes) {
    const std::string_view flag = new_flag(value);
    nodes.push_back(constant_node(flag, {.type = syntax::kBoolType, .integers = {is_present}}));
    return flag;
  }

  // What has no flag is always present.
  std::string_view flag_of(std::string_view value, std::vector<syntax::Node>& nodes) {
    return flags_.contains(value) ? flags_.at(value) : constant_flag(value, true, nodes);
  }

  void follow_optionals(syntax::Graph& graph) {
    for (syntax::Node& node : std::exchange(graph.nodes, {})) {
      const bool takes_optional = !node.inputs.empty() && flags_.contains(node.inputs[0]);
      const bool takes_nothing = node.inputs.empty() || node.inputs[0].empty();
      if (node.outputs.empty()) {
      } else if (node.op == "Optional" && takes_nothing) {
        make_absent(node, graph.nodes);
      } else if (node.op == "Identity" && takes_optional) {
        flags_[node.outputs[0]] = flags_.at(node.inputs[0]);
      } else if (node.op == "OptionalGetElement" && takes_optional) {
        node.inputs.push_back(flags_.at(node.inputs[0]));
      } else if (node.op == "OptionalHasElement" && takes_optional) {
        node.op = "Identity";
        node.inputs = {flags_.at(node.inputs[0])};
      } else {
        follow_into_graphs(node, graph.nodes);
      }
      graph.nodes.push_back(std::move(node));
    }
  }

  // An optional that has no value is an empty one of its type.
  void make_absent(syntax::Node& node, std::vector<syntax::Node>& nodes) {
    if (node.attributes.empty() || !node.attributes[0].type)
      fail({}, "{} has neither an input nor a type", describe(node));
    const std::shared_ptr<const Declaration> type = node.attributes[0].type;
    const std::string_view name = node.outputs[0];
    const size_t rank = type->shape ? std::max<size_t>(type->shape->size(), 1) : 1;
    flags_[name] = constant_flag(name, false, nodes);
    node = type->kind == "sequence"
               ? syntax::Node{.op = "SequenceEmpty", .outputs = {name}}
               : constant_node(name, {.type = type->type, .dims = std::vector<int64_t>(rank)});
  }

  void follow_into_graphs(syntax::Node& node, std::vector<syntax::Node>& before) {
    std::vector<syntax::Graph*> graphs;
    for (syntax::Attribute& attribute : node.attributes) {
      if (!attribute.graph) continue;
      const auto copy = std::make_shared<syntax::Graph>(*attribute.graph);
      graphs.push_back(copy.get());
      attribute.graph = copy;
    }
    if (node.op == "Loop" && graphs.size() == 1) return follow_into_loop(node, *graphs[0], before);
    for (syntax::Graph* graph : graphs) follow_optionals(*graph);
    if (node.op != "If") return;
    const size_t count = node.outputs.size();
    if (std::ranges::any_of(graphs, [&](auto* each) { return each->outputs.size() != count; }))
      return;
    for (size_t i = 0; i < count; ++i) {
      const auto gives_optional = [&](auto* each) {
        return flags_.contains(each->outputs[i].name);
      };
      if (std::ranges::none_of(graphs, gives_optional)) continue;
      for (syntax::Graph* graph : graphs)
        graph->outputs.push_back(flag_port(flag_of(graph->outputs[i].name, graph->nodes)));
      node.outputs.push_back(flags_[node.outputs[i]] = new_flag(node.outputs[i]));
    }
  }

  // The flags are more state. It follows two inputs of the loop and its body, and one output of
  // that.
  void follow_into_loop(syntax::Node& loop, syntax::Graph& body,
                        std::vector<syntax::Node>& before) {
    const size_t end = loop.inputs.size();
    std::vector<size_t> optionals;
    if (end == body.inputs.size() && end <= body.outputs.size() + 1 &&
        end <= loop.outputs.size() + 2) {
      for (size_t i = 2; i < end; ++i) {
        if (flags_.contains(loop.inputs[i]) || body.inputs[i].kind == "optional")
          optionals.push_back(i);
      }
    }
    for (const size_t i : optionals) {
      const std::string_view inner = body.inputs[i].name;
      loop.inputs.push_back(flag_of(loop.inputs[i], before));
      body.inputs.push_back(flag_port(flags_[inner] = new_flag(inner)));
    }
    follow_optionals(body);
    for (size_t place = end; const size_t i : optionals) {
      const std::string_view outer = loop.outputs[i - 2];
      body.outputs.insert(body.outputs.begin() + static_cast<ptrdiff_t>(place - 1),
                          flag_port(flag_of(body.outputs[i - 1].name, body.nodes)));
      loop.outputs.insert(loop.outputs.begin() + static_cast<ptrdiff_t>(place++ - 2),
                          new_flag(outer));
      if (!outer.empty()) flags_[outer] = loop.outputs[place - 3];
    }
  }

  syntax::Model& model_;
  std::map<std::string_view, std::string_view> flags_;  // of the optionals that may have no value
  std::set<std::string_view> stacked_;                  // the sequences that have their two tensors
  int flag_count_ = 0;
};

}  // namespace

void open_containers(syntax::Model& model) { const ContainerOpener opener(model); }

}  // namespace tenon::onnx
