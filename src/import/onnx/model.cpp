#include "import/onnx/model.h"

#include <algorithm>
#include <set>

#include "graph/entry_check.h"
#include "import/onnx/tensors.h"

namespace tenon::onnx {
namespace {

// Finds all that Tenon lacks before it starts, so that one message can list it.
class Survey {
 public:
  Survey(const syntax::Model& model, const OpTable& ops) : model_(model), ops_(ops) {
    for (pending_ = {&model.graph}; !pending_.empty();) {
      const syntax::Graph* graph = pending_.back();
      pending_.pop_back();
      if (!seen_.insert(graph).second) continue;
      for (const syntax::Node& node : graph->nodes) visit(node);
    }
  }

  void report() const {
    std::string list;
    for (const auto& [what, nodes] : lacking_) {
      const syntax::Node& first = *nodes[0];
      const bool has_output = first.name.empty() && !first.outputs.empty();
      list += fmt::format("\n  {}, in the node {} '{}'", what, has_output ? "that makes" : "named",
                          has_output ? first.outputs[0] : first.name);
      if (nodes.size() > 1) list += fmt::format(" and {} more", nodes.size() - 1);
    }
    if (!list.empty()) fail({}, "the model uses ops that Tenon does not support:{}", list);
  }

 private:
  void visit(const syntax::Node& node) {
    for (const syntax::Attribute& attribute : node.attributes) {
      if (attribute.graph) pending_.push_back(attribute.graph.get());
    }
    if (const syntax::Function* callee = model_.callee(node))
      return pending_.push_back(&callee->body);
    const std::string op = syntax::qualified_op(node);
    if (!ops_.contains(op)) return lacking_[op].push_back(&node);
    const std::string known = fmt::format(" {} ", ops_.at(op)->attributes);
    for (const syntax::Attribute& attribute : node.attributes) {
      if (known.find(fmt::format(" {} ", attribute.name)) == std::string::npos)
        lacking_[fmt::format("{} with the attribute {}", op, attribute.name)].push_back(&node);
    }
  }

  const syntax::Model& model_;
  const OpTable& ops_;
  std::vector<const syntax::Graph*> pending_;
  std::set<const syntax::Graph*> seen_;
  std::map<std::string, std::vector<const syntax::Node*>> lacking_;
};

ElementType declared_element(const syntax::Declaration& declared, std::string_view role) {
  const std::string subject = fmt::format("the {} '{}'", role, declared.name);
  if (declared.kind != "tensor")
    fail({}, "{} has the type {}; Tenon's {}s are tensors", subject, declared.kind, role);
  return element_type(declared.type, subject);
}

bool is_anonymous(std::string_view name) {
  return name.empty() || name == "?" || name == "None" || name == "-1";
}

// Dimensions of one name share a symbol. An input that has an initializer is that constant.
graph::Entry declare_inputs(const syntax::Graph& graph, const Location& location,
                            graph::Module& module) {
  graph::Entry entry;
  std::set<std::string_view> names;
  for (const syntax::Tensor& tensor : graph.initializers) names.insert(tensor.name);
  for (const syntax::Declaration& declared : graph.inputs) {
    if (!names.insert(declared.name).second) continue;
    graph::Port port = {
        std::string(declared.name), declared_element(declared, "input"), {}, location};
    if (!declared.shape || declared.shape->size() > kMaxRank)
      fail({}, "the input '{}' has to declare a shape, of rank 0 to {}", port.name, kMaxRank);
    for (const syntax::Dimension& dimension : *declared.shape) {
      if (dimension.size) {
        port.shape.emplace_back(*dimension.size);
        continue;
      }
      const int along = static_cast<int>(port.shape.size());
      const std::string name = is_anonymous(dimension.name)
                                   ? fmt::format("{}.shape[{}]", port.name, along)
                                   : std::string(dimension.name);
      auto size = std::ranges::find(entry.sizes, name, &graph::SizeBinding::name);
      if (size == entry.sizes.end()) {
        size = entry.sizes.insert(
            size, {module.new_size(), name, static_cast<int>(entry.inputs.size()), along});
      }
      port.shape.emplace_back(size->symbol);
    }
    static_cast<void>(element_count(port.shape) * sizeof(int64_t));  // throws if its bytes overflow
    entry.inputs.push_back(std::move(port));
  }
  return entry;
}

std::vector<graph::Port> declare_results(const syntax::Graph& graph, const Exprs& results,
                                         const Translator& translator) {
  std::vector<graph::Port> ports;
  for (size_t i = 0; i < results.size(); ++i) {
    const syntax::Declaration& declared = graph.outputs[i];
    const ElementType made = results[i].element();
    if (translator.sequence(results[i].value()))
      fail({}, "the output '{}' is a sequence; Tenon's outputs are tensors", declared.name);
    if (declared.type != 0 && declared_element(declared, "output") != made) {
      fail({}, "the output '{}' is declared as {}, and computed as {}", declared.name,
           to_string(declared_element(declared, "output")), to_string(made));
    }
    ports.push_back({std::string(declared.name), made, results[i].shape(), translator.file()});
  }
  return ports;
}

// Hands what a round has found to the next, which then knows it from its first node on.
void learn(graph::Entry& entry, const Sizes& sizes, const Translator& translator) {
  sizes.resolve(entry.inputs, entry.sizes);
  entry.checks.clear();
  for (graph::EntryCheck check : sizes.checks()) {
    check.nonnegative = sizes.resolve(check.nonnegative);
    for (Dim& detail : check.details) detail = sizes.resolve(detail);
    const auto is_measured = [&](const Dim& dim) { return translator.is_measured(dim); };
    if (std::ranges::none_of(join(check.details, {check.nonnegative}), is_measured))
      entry.checks.push_back(std::move(check));
  }
}

void import_rounds(SourceFile& file, const OpTable& ops, const std::string& name,
                   graph::Module& module) {
  const syntax::Model model = syntax::read_model(file);
  Survey(model, ops).report();
  if (model.graph.outputs.empty()) fail({}, "the model has no outputs");
  graph::Entry entry = declare_inputs(model.graph, {&file}, module);
  entry.name = name;
  const uint32_t size_count = module.size_count;
  for (int round = 1;; ++round) {
    Sizes sizes;
    for (const graph::SizeBinding& size : entry.sizes) sizes.add_dimension(size.symbol);
    for (const graph::EntryCheck& check : entry.checks) {
      const auto complain = [&] { return Sizes::Complaint{check.message, check.details}; };
      if (!sizes.require_nonnegative(check.nonnegative, complain))
        fail({}, "no inputs fit the model: {}", graph::describe(check));
    }
    const size_t checks_before = sizes.checks().size();
    graph::Function function = {name};
    Translator translator(model, ops, file, module, function, sizes);
    const Exprs results = translator.inline_main(entry.inputs);

    const auto is_news = [&](const graph::EntryCheck& check) {
      return !translator.is_measured(check.nonnegative);
    };
    const bool has_learned =
        std::ranges::any_of(std::span(sizes.checks()).subspan(checks_before), is_news);
    if (round == kMaxRounds || (!has_learned && sizes.solutions().empty())) {
      function.body.results = values_of(results);
      entry.results = declare_results(model.graph, results, translator);
      entry.checks = sizes.checks();
      translator.random().add_globals(entry, module);
      return add_in_stages(std::move(entry), std::move(function), translator.measurements(),
                           module);
    }
    learn(entry, sizes, translator);
    module.size_count = size_count;
    file.origins.resize(1);
  }
}

}  // namespace

void import_model(SourceFile& file, const OpTable& ops, const std::string& entry_name,
                  const std::map<std::string, int64_t>&, const std::vector<ExampleCall>&,
                  graph::Module& module) {
  file.is_text = false;
  try {
    import_rounds(file, ops, entry_name, module);
  } catch (const Error& error) {
    if (error.has_location()) throw;
    throw Error(error.message(), {&file});
  }
}

}  // namespace tenon::onnx
