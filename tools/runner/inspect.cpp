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

void print_function(const tenon_function_info& function, const std::optional<CallMemory>& memory) {
  fmt::print("function {}\n", function.name);
  print_ports("input", {function.inputs, function.input_count});
  print_ports("result", {function.results, function.result_count});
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

void print(const Inspection& inspection) {
  const tenon_module_info& module = inspection.module;
  for (size_t i = 0; i < module.function_count; ++i) {
    print_function(module.functions[i], inspection.memory[i]);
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
  fmt::print("weights     {}; {} from --params\n", format_bytes(module.weights_bytes),
             module.weight_count);
  if (module.globals_bytes > 0) fmt::print("globals     {}\n", format_bytes(module.globals_bytes));
  fmt::print("producer    {}\n", module.producer);
}

ExitStatus inspect(const Options& options, const Compiler* compiler) {
  const Owned<tenon_module> module = open_for_inspection(options, compiler);
  const Owned<tenon_context> context = create_context(*module);
  Inspection inspection = {*tenon_module_get_info(module.get())};
  const Dims dims = read_dims(options, inspection.module);
  for (size_t i = 0; i < inspection.module.function_count; ++i) {
    inspection.memory.push_back(plan_memory(*context, inspection.module, i, dims));
  }
  options.json ? fmt::print("{}\n", to_json(inspection)) : print(inspection);
  return ExitStatus::Success;
}

}  // namespace

Command inspect_command(const Compiler* compiler) {
  std::vector<std::string_view> flags = {"--params",  "--dim",    "--threads", "--cpus",
                                         "--max-isa", "--loader", "--json"};
  if (compiler != nullptr) flags.insert(flags.end(), {"--target", "--strict"});
  return {"inspect", "Show the functions, the code variants and the memory that a call takes",
          flags, [compiler](const Options& options) { return inspect(options, compiler); }};
}

}  // namespace tenon::tools
