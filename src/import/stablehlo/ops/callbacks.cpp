#include "import/stablehlo/ops/callbacks.h"

#include <fmt/ranges.h>

#include <map>

#include "import/stablehlo/entry/jax_functions.h"
#include "import/stablehlo/ops/host_calls.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

const char* callback_kind(const Op& op) {
  static const std::map<std::string_view, const char*> kKinds = {
      {"xla_ffi_python_cpu_callback", "array"},
      {"xla_ffi_partitioned_python_cpu_callback", "array"},
      {"xla_buffer_python_cpu_callback", "buffer"}};
  const auto found = kKinds.find(op.attributes.text("call_target_name"));
  return found == kKinds.end() ? nullptr : found->second;
}

std::vector<std::string> element_names(const Op& op,
                                       const std::vector<const mlir::Value*>& values) {
  std::vector<std::string> names;
  for (const mlir::Value* value : values) {
    const mlir::Type& type = *value->type;
    op.require(type.kind != mlir::Type::Tuple, "has {}; expected tensors and tokens", type);
    names.push_back(type.kind == mlir::Type::Token ? "token" : tenon::to_string(type.element));
  }
  return names;
}

// See kCallbackFunction.
std::string describe_types(const Op& op) {
  std::vector<std::string> results = element_names(op, op.syntax.results);
  const mlir::Attribute* aliases = op.attributes.find("output_operand_aliases");
  for (size_t i = 0; aliases != nullptr && i < aliases->items.size(); ++i) {
    const mlir::Attribute* operand = aliases->items[i]->fields.find("operand_index");
    const mlir::Attribute* path = aliases->items[i]->fields.find("output_tuple_indices");
    const uint64_t result = path && !path->items.empty() ? path->items[0]->integer : 0;
    op.require(result < results.size(), "aliases a result that it does not have");
    results[result] += fmt::format("={}", operand ? operand->integer : 0);
  }
  return fmt::format("{} -> {}", fmt::join(element_names(op, op.syntax.operands), " "),
                     fmt::join(results, " "));
}

}  // namespace

bool is_python_callback(const Op& op) {
  const Program& program = op.translator.program();
  return callback_kind(op) && !program.callbacks_key().empty() &&
         program.call_targets().contains(kCallbackFunction);
}

Arrays python_callback(Op& op) {
  if (op.translator.only_verifies()) {
    Arrays results;
    for (const mlir::Value* result : op.syntax.results)
      results = join(std::move(results), op.translator.placeholders(*result->type));
    return results;
  }
  const bool is_apart = op.attributes.has("mhlo.backend_config");
  const int64_t number =
      op.attributes.nested(is_apart ? "mhlo.backend_config" : "backend_config").integer("index");
  return call_host(op,
                   {.target = kCallbackFunction,
                    .attributes = {op.translator.program().callbacks_key(), number,
                                   callback_kind(op), describe_types(op)},
                    .has_side_effects = op.definition.name == kEffectfulCall},
                   op.operands, declared_arrays(op));
}

}  // namespace tenon::stablehlo
