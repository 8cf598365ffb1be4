#include <nlohmann/json.hpp>
#include <span>

#include "tools/runner/reports.h"

namespace tenon::tools {
namespace {

using Json = nlohmann::ordered_json;

// It rises when a key goes away or changes its meaning. Keys may be added at any time.
constexpr int kJsonVersion = 1;

// Names come from users' programs, and need not be UTF-8.
std::string dump(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Json describe(std::span<const tenon_port_info> ports) {
  Json list = Json::array();
  for (const tenon_port_info& port : ports) {
    Json shape = Json::array();
    for (const int64_t size : std::span(port.shape, port.rank)) {
      shape.push_back(size >= 0 ? Json(size) : Json());
    }
    list.push_back(
        {{"name", port.name}, {"type", port.type}, {"dtype", port.dtype}, {"shape", shape}});
    if (port.donated_to >= 0) list.back()["donated_to"] = port.donated_to;
  }
  return list;
}

Json describe(const std::optional<CallMemory>& memory) {
  return {{"arena_bytes", memory ? Json(memory->arena_bytes) : Json()},
          {"scratch_bytes", memory ? Json(memory->scratch_bytes) : Json()},
          {"peak_bytes", memory ? Json(memory->peak_bytes) : Json()}};
}

}  // namespace

std::string to_json(const Timing& timing) {
  return dump({{"version", kJsonVersion},
               {"function", timing.function},
               {"variant", timing.variant},
               {"threads", timing.threads},
               {"calls", timing.calls},
               {"load_ms", timing.load_ms},
               {"first_call_ms", timing.first_call_ms},
               {"median_ms", timing.median_ms},
               {"mean_ms", timing.mean_ms},
               {"min_ms", timing.min_ms},
               {"max_ms", timing.max_ms}});
}

std::string to_json(const Inspection& inspection) {
  const tenon_module_info& module = inspection.module;
  const tenon_variant_info& variant = inspection.variant();

  Json functions = Json::object();
  for (size_t i = 0; i < module.function_count; ++i) {
    const tenon_function_info& function = module.functions[i];
    functions[function.name] = {
        {"inputs", describe({function.inputs, function.input_count})},
        {"results", describe({function.results, function.result_count})},
        {"symbols",
         std::vector<std::string>(function.symbols, function.symbols + function.symbol_count)},
        {"specializations", inspection.specializations[i]},
        {"memory", describe(inspection.memory[i])}};
  }
  Json variants = Json::array();
  Json missing = Json::object();
  for (const tenon_variant_info& each : std::span(module.variants, module.variant_count)) {
    variants.push_back(each.name);
    if (*each.missing != '\0') missing[each.name] = each.missing;
  }
  Json weights = Json::object();
  for (const tenon_weight_info& weight : std::span(module.weights, module.weight_count)) {
    weights[weight.name] = {{"dtype", weight.dtype},
                            {"shape", std::vector(weight.shape, weight.shape + weight.rank)}};
  }
  Json memory = {{"weights_bytes", module.weights_bytes}, {"globals_bytes", module.globals_bytes}};
  const std::optional<size_t> largest = find_largest(inspection.memory);
  memory.update(describe(largest ? inspection.memory[*largest] : std::nullopt));
  Json& items = memory["largest"] = Json::array();
  for (const tenon_memory_item& item : inspection.largest_items) {
    items.push_back({{"kind", item.kind}, {"name", item.name}, {"bytes", item.bytes}});
  }

  return dump(
      {{"version", kJsonVersion},
       {"producer", module.producer},
       {"functions", functions},
       {"weights", weights},
       {"has_weights", module.has_weights},
       {"ranks", module.rank_count},
       {"imports", std::vector<std::string>(module.imports, module.imports + module.import_count)},
       {"variants", variants},
       {"selected", module.selected_variant >= 0 ? Json(variant.name) : Json()},
       {"missing", missing},
       {"kernels", variant.kernel_count},
       {"threads", module.threads},
       {"memory", memory},
       {"accesses", {{"proved", variant.accesses_proved}, {"checked", variant.accesses_checked}}}});
}

}  // namespace tenon::tools
