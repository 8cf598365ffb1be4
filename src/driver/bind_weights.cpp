#include "driver/bind_weights.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "graph/builder.h"
#include "runtime/weights/nearest_names.h"

namespace tenon {
namespace {

using namespace graph;

// params['h'][0].w is {params, h, 0, w}. What stands in quotes is taken whole.
std::vector<std::string_view> split_path(std::string_view name) {
  std::vector<std::string_view> path;
  while (!name.empty()) {
    const bool is_quoted = name[0] == '\'' || name[0] == '"';
    const size_t end =
        std::min(is_quoted ? name.find(name[0], 1) : name.find_first_of(".[]"), name.size());
    if (end > 0) path.push_back(name.substr(is_quoted, end - is_quoted));
    name.remove_prefix(std::min(end + 1, name.size()));
  }
  return path;
}

class Binder {
 public:
  Binder(Module& module, const std::vector<AvailableWeight>& available) : module_(module) {
    for (const AvailableWeight& weight : available) available_.emplace(weight.name, &weight);
  }

  // The entry's function stays as it is, for others may call it. A new one supplies the weights.
  void bind(Entry& entry) {
    const Function& inner = module_.function(entry.function);
    Function outer = {.name = entry.name};
    Builder b(outer, outer.body);
    Values arguments;
    std::vector<Port> inputs;
    std::vector<int> new_numbers;
    std::unordered_map<const AvailableWeight*, const Port*> found_by_name;
    for (size_t i = 0; i < inner.body.parameters.size(); ++i) {
      const Type& type = inner.type(inner.body.parameters[i]);
      const Port* port = i < entry.inputs.size() ? &entry.inputs[i] : nullptr;
      const AvailableWeight* weight =
          i + entry.reads.size() < entry.inputs.size() ? find(*port) : nullptr;
      new_numbers.push_back(static_cast<int>(inputs.size()));
      if (!weight) {
        arguments.push_back(outer.body.parameters.emplace_back(outer.new_value(type)));
        if (port) inputs.push_back(*port);
        continue;
      }
      if (port->weight_key.empty() && !found_by_name.emplace(weight, port).second) {
        fail(port->location,
             "arguments {} and {} both find the weight '{}'; give them tenon.param attributes",
             found_by_name.at(weight)->name, port->name, weight->name);
      }
      if (std::ranges::count(entry.sizes, i, &SizeBinding::input) > 0) {
        fail(port->location, "the weight '{}' cannot give a symbolic size; argument {} is {}{}",
             weight->name, port->name, to_string(port->element), to_string(port->shape));
      }
      b.location = port->location;
      arguments.push_back(b.append_one(Weight{intern(*weight, *port, type)}, {}, type));
    }
    std::vector<Type> results;
    for (const Value result : inner.body.results) results.push_back(inner.type(result));
    outer.body.results = b.append(Call{entry.function}, arguments, results);

    for (SizeBinding& size : entry.sizes) size.input = new_numbers[size.input];
    entry.inputs = std::move(inputs);
    entry.function = static_cast<FunctionId>(module_.functions.size());
    module_.functions.push_back(std::move(outer));
  }

  bool has_bound_any() const { return !bound_.empty(); }

 private:
  const AvailableWeight* find(const Port& port) const {
    if (!port.weight_key.empty()) {
      if (available_.contains(port.weight_key)) return available_.at(port.weight_key);
      fail(port.location, "the weight '{}' is in none of the files; expected {}{}{}",
           port.weight_key, to_string(port.element), to_string(port.shape),
           nearest_to(port.weight_key, [](auto&) { return true; }));
    }
    const std::vector<std::string_view> path = split_path(port.name);
    for (size_t skipped = 0; skipped < std::min<size_t>(2, path.size()); ++skipped) {
      const auto found =
          available_.find(fmt::format("{}", fmt::join(std::span(path).subspan(skipped), ".")));
      if (found != available_.end()) return found->second;
    }
    return nullptr;
  }

  // Names that an argument has asked for by key come last.
  std::string nearest_to(std::string_view name,
                         const std::function<bool(const AvailableWeight&)>& is_eligible) const {
    std::set<std::string_view> claimed;
    for (const Entry& entry : module_.entries) {
      for (const Port& input : entry.inputs) claimed.insert(input.weight_key);
    }
    runtime::NearestNames nearest(name);
    for (const auto& [key, weight] : available_) {
      if (is_eligible(*weight)) nearest.consider(key, claimed.contains(key));
    }
    return std::string(nearest.note().view());
  }

  static bool fits(const AvailableWeight& weight, const Port& port) {
    return parse_element_type(weight.dtype) == port.element &&
           static_shape(port.shape) == weight.shape;
  }

  WeightId intern(const AvailableWeight& weight, const Port& port, const Type& type) {
    if (port.element.is_complex())
      fail(port.location, "the weight '{}' is complex; pass it as an input", weight.name);
    if (!fits(weight, port)) {
      const std::string others =
          nearest_to(weight.name, [&](const AvailableWeight& other) { return fits(other, port); });
      fail(port.location, "the weight '{}' in {} is {}[{}]; expected {}{}{}{}", weight.name,
           weight.file_name, weight.dtype, fmt::join(weight.shape, ", "), to_string(port.element),
           to_string(port.shape), others, others.empty() ? "" : ", of those that have that type");
    }
    const auto [known, is_new] =
        bound_.try_emplace(&weight, static_cast<WeightId>(module_.weights.size()));
    if (is_new)
      module_.weights.push_back({.name = weight.name, .type = type, .sharding = port.sharding});
    if (module_.weights[static_cast<size_t>(known->second)].sharding != port.sharding)
      fail(port.location, "two functions shard the weight '{}' in different ways", weight.name);
    return known->second;
  }

  Module& module_;
  std::map<std::string, const AvailableWeight*> available_;
  std::unordered_map<const AvailableWeight*, WeightId> bound_;
};

[[noreturn]] void report_no_match(const Module& module, const AvailableWeight& example) {
  const auto has_inputs = [](const Entry& entry) { return !entry.inputs.empty(); };
  const auto entry = std::ranges::find_if(module.entries, has_inputs);
  throw Error(
      fmt::format("no argument names a weight of {}: it has keys such as '{}', and the program has "
                  "{}. An argument is found by its "
                  "tenon.param attribute, or by the name that JAX prints with debug_info=True",
                  example.file_name, example.name,
                  entry == module.entries.end()
                      ? "no arguments"
                      : fmt::format("arguments such as '{}'", entry->inputs[0].name)));
}

}  // namespace

void bind_weights(Module& module, std::vector<AvailableWeight> available) {
  // Those that a model came with are bound already.
  std::set<std::string_view> carried;
  for (const WeightInfo& weight : module.weights) carried.insert(weight.name);
  std::erase_if(available,
                [&](const AvailableWeight& weight) { return carried.contains(weight.name); });
  if (available.empty()) return;
  Binder binder(module, available);
  for (Entry& entry : module.entries) binder.bind(entry);
  if (!binder.has_bound_any()) report_no_match(module, available[0]);
}

}  // namespace tenon
