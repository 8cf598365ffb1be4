#include "import/onnx/model.h"

#include <algorithm>
#include <set>

#include "import/onnx/containers.h"
#include "import/onnx/encoding.h"
#include "import/onnx/specialization.h"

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

// Adds the entries of one name: the general one, and one for each example that it does not serve.
void import_function(const syntax::Model& model, const OpTable& ops, const std::string& name,
                     const std::vector<Calls>& all_calls, SourceFile& file, graph::Module& module) {
  std::set<std::pair<Specialization::Kind, Guide::Choices>> known;
  size_t stub_entries = 0;  // they come last
  for (const Calls& calls : all_calls) {
    for (const bool side : {true, false}) {
      const size_t entry_count = module.entries.size(), function_count = module.functions.size();
      const Specialization made = specialize(model, ops, name, calls, side, file, module);
      const bool is_stub = made.kind == Specialization::Stub;
      // Only the newest example can still be waiting for what its stub measures.
      if ((is_stub && &calls != &all_calls.back()) ||
          !known.emplace(made.kind, made.choices).second) {
        module.entries.resize(entry_count);
        module.functions.resize(function_count);
      }
      const auto added = module.entries.begin() + static_cast<ptrdiff_t>(entry_count);
      if (is_stub) {
        stub_entries += module.entries.end() - added;
      } else {
        std::rotate(added - static_cast<ptrdiff_t>(stub_entries), added, module.entries.end());
      }
      if (!made.has_other_side) break;
    }
  }
}

}  // namespace

void import_model(SourceFile& file, const OpTable& ops, const std::string& entry_name,
                  const std::map<std::string, int64_t>& dims,
                  const std::vector<ExampleCall>& examples, graph::Module& module) try {
  file.is_text = false;
  syntax::Model model = syntax::read_model(file);
  Survey(model, ops).report();
  open_containers(model);
  encode_as_numbers(model);
  if (model.graph.outputs.empty()) fail({}, "the model has no outputs");

  std::map<std::vector<std::string>, std::vector<const ExampleCall*>> by_overridden = {{}};
  for (const ExampleCall& example : examples)
    by_overridden[overridden_inputs(model.graph, example)].push_back(&example);
  const ExampleCall any_call;
  for (const auto& [overridden, own_examples] : by_overridden) {
    std::vector<Calls> calls = {{dims, overridden, any_call}};
    for (const ExampleCall* example : own_examples) {
      if (fits_declarations(model.graph, {dims, overridden, *example}))
        calls.push_back({dims, overridden, *example});
    }
    const std::string name = name_with_overrides(entry_name, overridden);
    if (std::ranges::count(module.entries, name, &graph::Entry::name) > 0)
      fail({}, "overriding defaults makes a function named {}, and there is one already", name);
    import_function(model, ops, name, calls, file, module);
  }
} catch (const Error& error) {
  if (error.has_location()) throw;
  throw Error(error.message(), {&file});
}

}  // namespace tenon::onnx
