#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "tools/data/files.h"
#include "tools/runner/commands.h"
#include "tools/runner/module_engine.h"
#include "tools/runner/open.h"
#include "tools/runner/reports.h"

namespace tenon::tools {
namespace {

constexpr ptrdiff_t kMostItems = 8;

using Dims = std::map<std::string, int64_t>;

std::span<const char* const> symbols_of(const tenon_function_info& function) {
  return {function.symbols, function.symbol_count};
}

Dims read_dims(const Options& options, const tenon_module_info& module) {
  std::set<std::string> known;
  for (const tenon_function_info& function : std::span(module.functions, module.function_count)) {
    known.insert(symbols_of(function).begin(), symbols_of(function).end());
  }
  Dims dims;
  for (const auto& [name, size] : options.dims) {
    dims[name] = size;
    if (known.contains(name)) continue;
    std::string names;
    for (const std::string& symbol : known) names += (names.empty() ? "" : ", ") + symbol;
    throw Error(fmt::format("there is no symbolic size '{}'; the module has {}", name,
                            known.empty() ? "none" : names));
  }
  return dims;
}

std::optional<CallMemory> plan_memory(tenon_context& context, const tenon_module_info& module,
                                      size_t function, const Dims& dims) {
  std::vector<int64_t> values;
  for (const char* symbol : symbols_of(module.functions[function])) {
    if (!dims.contains(symbol)) return std::nullopt;
    values.push_back(dims.at(symbol));
  }
  const tenon_plan* plan = nullptr;
  check(tenon_context_plan_symbols(&context, function, values.data(), values.size(), &plan));
  return CallMemory{plan->arena_bytes, plan->scratch_bytes, plan->peak_bytes};
}

void print_ports(std::string_view role, std::span<const tenon_port_info> ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const tenon_port_info& port = ports[i];
    fmt::print("  {:<10}{}{}{}{}\n", fmt::format("{} {}", role, i), port.type,
               *port.name != '\0' ? "  " : "", port.name,
               port.donated_to >= 0 ? fmt::format(", donated to result {}", port.donated_to) : "");
  }
}

void print_function(const tenon_function_info& function, size_t specializations,
                    const std::optional<CallMemory>& memory) {
  fmt::print("function {}\n", function.name);
  print_ports("input", {function.inputs, function.input_count});
  print_ports("result", {function.results, function.result_count});
  if (specializations > 0)
    fmt::print("  and       {} specialization{}\n", specializations,
               specializations == 1 ? "" : "s");
  if (memory) {
    fmt::print("  memory    {} at peak, with {} of arena and {} of scratch\n",
               format_bytes(memory->peak_bytes), format_bytes(memory->arena_bytes),
               format_bytes(memory->scratch_bytes));
    return;
  }
  fmt::print("  memory    depends on the sizes; give");
  for (const char* symbol : symbols_of(function)) fmt::print(" --dim {}=SIZE", symbol);
  fmt::print("\n");
}

std::vector<tenon_memory_item> find_largest_items(const tenon_context& context,
                                                  std::optional<size_t> function) {
  std::vector<tenon_memory_item> items;
  tenon_memory_item item;
  for (size_t i = 0; tenon_context_memory_item(&context, function.value_or(0), i, &item); ++i) {
    const std::string_view kind = item.kind;
    if (item.bytes > 0 && (function || kind == "weight" || kind == "state")) items.push_back(item);
  }
  const auto kept = items.begin() + std::min(kMostItems, std::ssize(items));
  std::ranges::partial_sort(items, kept, {}, [](const tenon_memory_item& each) {
    return std::tuple(~each.bytes, std::string_view(each.kind), std::string_view(each.name));
  });
  return {items.begin(), kept};
}

void print_footprint(const Inspection& inspection) {
  const tenon_module_info& module = inspection.module;
  const auto row = [](std::string_view label, uint64_t bytes, std::string_view note = "") {
    fmt::print("  {:<10}{:>10}{}{}\n", label, format_bytes(bytes), note.empty() ? "" : "  ", note);
  };
  const std::optional<size_t> largest = find_largest(inspection.memory);
  fmt::print("memory{}\n",
             largest ? fmt::format(" of a call to {}", module.functions[*largest].name) : "");
  row("weights", module.weights_bytes,
      fmt::format("{} {}", module.weight_count,
                  module.has_weights ? "in the module" : "from --params"));
  row("state", module.globals_bytes);
  if (largest) {
    const CallMemory& call = *inspection.memory[*largest];
    row("arena", call.arena_bytes);
    row("scratch", call.scratch_bytes,
        fmt::format("for {} thread{}", module.threads, module.threads == 1 ? "" : "s"));
    row("in and out", call.peak_bytes - module.weights_bytes - module.globals_bytes -
                          call.arena_bytes - call.scratch_bytes);
    row("total", call.peak_bytes);
  }
  if (!inspection.largest_items.empty()) fmt::print("largest items\n");
  for (const tenon_memory_item& item : inspection.largest_items)
    row(item.kind, item.bytes, item.name);
}

void print(const Inspection& inspection) {
  const tenon_module_info& module = inspection.module;
  for (size_t i = 0; i < module.function_count; ++i) {
    print_function(module.functions[i], inspection.specializations[i], inspection.memory[i]);
  }
  for (int i = 0; i < static_cast<int>(module.variant_count); ++i) {
    const tenon_variant_info& variant = module.variants[i];
    fmt::print("variant {}{}{}\n", variant.name,
               i == module.selected_variant ? ", selected"
               : *variant.missing != '\0'   ? ", which needs "
                                            : "",
               variant.missing);
    fmt::print("  kernels   {}\n  accesses  {} proved in bounds, {} checked at run time\n",
               variant.kernel_count, variant.accesses_proved, variant.accesses_checked);
  }
  for (const char* name : std::span(module.imports, module.import_count)) {
    fmt::print("import {}\n", name);
  }
  if (module.rank_count > 1)
    fmt::print("ranks       {}, each with this memory\n", module.rank_count);
  print_footprint(inspection);
  fmt::print("producer    {}\n", module.producer);
}

ExitStatus inspect(const Options& options, const Compiler* compiler) {
  Options general = options;
  general.dims.clear();  // here they are the sizes of a call
  const Owned<tenon_module> module = open_for_inspection(general, compiler);
  const Owned<tenon_context> context = create_context(*module);
  Inspection inspection = {*tenon_module_get_info(module.get())};
  const Dims dims = read_dims(options, inspection.module);
  for (size_t i = 0; i < inspection.module.function_count; ++i) {
    inspection.specializations.push_back(tenon_module_specialization_count(module.get(), i));
    inspection.memory.push_back(plan_memory(*context, inspection.module, i, dims));
  }
  inspection.largest_items = find_largest_items(*context, find_largest(inspection.memory));
  options.json ? fmt::print("{}\n", to_json(inspection)) : print(inspection);
  return ExitStatus::Success;
}

}  // namespace

std::optional<size_t> find_largest(const std::vector<std::optional<CallMemory>>& by_function) {
  if (by_function.empty() ||
      std::ranges::count(by_function, false, &std::optional<CallMemory>::has_value) > 0)
    return std::nullopt;
  return std::ranges::max_element(by_function, {},
                                  [](const auto& memory) { return memory->peak_bytes; }) -
         by_function.begin();
}

Command inspect_command(const Compiler* compiler) {
  std::vector<std::string_view> flags = {"--params",  "--dim",    "--threads", "--cpus",
                                         "--max-isa", "--loader", "--plugin",  "--json"};
  if (compiler != nullptr)
    flags.insert(flags.end(), {"--target", "--strict", "--quantize", "--precision",
                               "--memory-limit", "--import", "--example"});
  return {"inspect", "Show the functions, the code variants and the memory that a call takes",
          flags, [compiler](const Options& options) { return inspect(options, compiler); }};
}

}  // namespace tenon::tools
