#include "import/aten/trees.h"

#include <nlohmann/json.hpp>
#include <set>

#include "support/diagnostics.h"

namespace tenon::aten::syntax {
namespace {

constexpr int kMaxTreeDepth = 64;

class LeafNamer {
 public:
  using Json = nlohmann::json;

  explicit LeafNamer(const Json& module) : module_(module) {}

  // Null, for a graph that torch.compile hands over.
  const Json* signature() const {
    if (!module_.contains("module_call_graph") || module_["module_call_graph"].empty())
      return nullptr;
    const Json& signature = module_["module_call_graph"].at(0).at("signature");
    return signature.is_null() ? nullptr : &signature;
  }

  // JSON within JSON, after a version.
  Json tree(const char* which) const {
    return std::move(Json::parse(signature()->at(which).get<std::string>()).at(1));
  }

  // A dict, a dataclass or a ModelOutput lists its keys, and a named tuple gives its class.
  std::vector<std::string> keys_of(const Json& tree) const {
    const Json& context = tree.at("context");
    if (!context.is_string()) return {};
    const auto& text = context.get_ref<const std::string&>();
    const auto tuples = module_.find("treespec_namedtuple_fields");
    if (tuples != module_.end() && tuples->contains(text))
      return tuples->at(text).at("field_names");
    const Json parsed = Json::parse(text, nullptr, false);
    if (!parsed.is_array() || parsed.empty()) return {};
    std::vector<std::string> keys;
    for (const Json& key : parsed[0].is_array() ? parsed[0] : parsed) {
      if (key.is_structured()) return {};
      keys.push_back(key.is_string() ? key.get<std::string>() : key.dump());
    }
    return keys;
  }

  void name_children(const Json& tree, const std::vector<std::string>& keys,
                     const std::string& prefix = "", int depth = 0) {
    if (depth > kMaxTreeDepth) fail({}, "containers are nested more than {} deep", kMaxTreeDepth);
    for (size_t i = 0; const Json& child : tree.at("children_spec")) {
      const std::string name = prefix + (i < keys.size() ? keys[i] : std::to_string(i));
      if (child.at("type").is_null()) names_.push_back(name);
      name_children(child, keys_of(child), name + "_", depth + 1);
      ++i;
    }
  }

  std::vector<std::string> names() const {
    const bool are_distinct = std::set(names_.begin(), names_.end()).size() == names_.size();
    return are_distinct ? names_ : std::vector<std::string>();
  }

 private:
  const Json& module_;
  std::vector<std::string> names_;
};

}  // namespace

std::vector<std::string> argument_names(const nlohmann::json& module) {
  LeafNamer namer(module);
  const nlohmann::json* signature = namer.signature();
  if (!signature || signature->at("forward_arg_names").is_null()) return {};
  const nlohmann::json both = namer.tree("in_spec");
  const nlohmann::json& keywords = both.at("children_spec").at(1);
  namer.name_children(both.at("children_spec").at(0), signature->at("forward_arg_names"));
  namer.name_children(keywords, namer.keys_of(keywords));
  return namer.names();
}

std::vector<std::string> result_names(const nlohmann::json& module) {
  LeafNamer namer(module);
  if (!namer.signature()) return {};
  const nlohmann::json results = namer.tree("out_spec");
  if (const std::vector<std::string> keys = namer.keys_of(results); !keys.empty())
    namer.name_children(results, keys);
  return namer.names();
}

}  // namespace tenon::aten::syntax
