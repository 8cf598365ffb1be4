#include "driver/c_header.h"

#include <set>

#include "codegen/identifier.h"
#include "graph/stages.h"

namespace tenon {
namespace {

constexpr std::string_view kTemplate = R"({mark} {version}.
// Link the object and the runtime, then call tenon_module_load_linked(&{symbol}, ...).
#pragma once

#include <tenon/runtime.h>

#ifdef __cplusplus
extern "C" {{
#endif

extern const tenon_linked_module {symbol};

// The functions, as tenon_context_call numbers them.
enum {{
{functions}}};

#ifdef __cplusplus
}}
#endif
)";

std::string function_enumerators(const graph::Module& module, const std::string& name) {
  std::string lines;
  std::set<std::string> taken;
  for (const auto& function : graph::specializations(module)) {
    const graph::Entry& entry = function[0].back();
    std::string enumerator = codegen::to_identifier(name + "_function_" + entry.name);
    while (taken.contains(enumerator)) enumerator += '_';
    lines += fmt::format("  {} = {},\n", enumerator, taken.size());
    taken.insert(enumerator);
  }
  return lines + fmt::format("  {}_functions = {},\n", name, taken.size());
}

}  // namespace

std::string linked_module_symbol(const std::string& name) {
  if (name.empty() || codegen::to_identifier(name) != name || std::isdigit(name[0]) != 0) {
    fail({}, "the object's name is '{}', expected a C identifier", name);
  }
  if (name == "tenon" || name == "tenon_linked" || name == "tenon_is") {
    fail({}, "the object cannot be called '{}': the runtime uses the name {}_module", name, name);
  }
  return name + "_module";
}

std::string write_c_header(const graph::Module& module, const std::string& name) {
  return fmt::format(kTemplate, fmt::arg("mark", kGeneratedHeaderMark),
                     fmt::arg("version", TENON_VERSION),
                     fmt::arg("symbol", linked_module_symbol(name)),
                     fmt::arg("functions", function_enumerators(module, name)));
}

}  // namespace tenon
