#include "import/mlir/vhlo.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "import/mlir/elements.h"
#include "import/mlir/forms.h"
#include "import/mlir/structs.h"
#include "import/mlir/words.h"

namespace tenon::mlir {
namespace {

constexpr std::string_view kOpsWithSecondVersion =
    "all_gather all_reduce all_to_all cbrt collective_broadcast composite cosine custom_call "
    "dot_general dynamic_conv dynamic_gather exponential exponential_minus_one gather log "
    "log_plus_one logistic recv rsqrt scatter send sine sqrt tan tanh";

struct SpreadStruct {
  std::string_view op;
  std::string_view attribute;
  std::string_view layout;
};

constexpr auto kSpreadStructs = std::to_array<SpreadStruct>({
    {"stablehlo.convolution", "dimension_numbers", "stablehlo.conv"},
    {"stablehlo.dot_general", "algorithm", "stablehlo.dot_algorithm"},
    {"stablehlo.dot_general", "dot_dimension_numbers", "stablehlo.dot"},
    {"stablehlo.dynamic_conv", "dimension_numbers", "stablehlo.conv"},
    {"stablehlo.dynamic_gather", "dimension_numbers", "stablehlo.gather"},
    {"stablehlo.gather", "dimension_numbers", "stablehlo.gather"},
    {"stablehlo.scatter", "scatter_dimension_numbers", "stablehlo.scatter"},
});

// Of a list, a string, a dictionary, a tensor or a flag.
bool is_blank(const Attribute* value) {
  if (value->elements) return value->elements->size() == 0;
  return value->items.empty() && value->text.empty() && value->fields.entries.empty() &&
         value->integer == 0 && value->real == 0;
}

bool is_default(const Attribute* value) {
  return value->text == "DEFAULT" || value->text == "NOTYPE" || is_blank(value);
}

bool is_none(const Attribute* value) {
  return value->kind == Attribute::TypeRef && value->type->spelling == "none";
}

bool has_default_items(const Attribute* list) {
  return std::ranges::all_of(list->items, is_default);
}

bool has_default_fields(const Attribute* record) {
  return std::ranges::all_of(record->fields.entries, is_default, &NamedAttribute::value);
}

// Whether the attribute is what VHLO writes where StableHLO has none.
bool stands_for_absence(const NamedAttribute& attribute) {
  static const std::unordered_map<std::string_view, bool (*)(const Attribute*)> kTests = {
      {"arg_attrs", is_blank},
      {"backend_config", is_blank},
      {"block_scaling_config", is_none},
      {"called_computations", is_blank},
      {"compare_type", is_default},
      {"composite_attributes", is_blank},
      {"has_dynamic_root", is_blank},
      {"known_expanding_dimensions", is_blank},
      {"known_nonexpanding_dimensions", is_blank},
      {"output_operand_aliases", is_blank},
      {"precision_config", has_default_items},
      {"res_attrs", is_blank},
      {"result_accuracy", has_default_fields},
      {"result_tilings", is_blank},
      {"sparsity_config", is_none},
      {"sym_visibility", is_blank},
      {"use_global_device_ids", is_blank},
  };
  auto test = kTests.find(attribute.name);
  return test != kTests.end() && test->second(attribute.value);
}

const Attribute* take(Dictionary& attributes, std::string_view name) {
  const Attribute* value = attributes.find(name);
  attributes.erase(name);
  return value;
}

void gather_fields(Builder& builder, Dictionary& attributes, const SpreadStruct& spread) {
  Dictionary fields;
  for (const StructField& field : find_struct(spread.layout)->fields) {
    const Attribute* value = take(attributes, field.name);
    if (!value || is_none(value)) continue;
    fields.set(field.name, as_list(builder, value));
  }
  if (fields.entries.empty()) return;
  attributes.set(spread.attribute, builder.record(spread.layout, std::move(fields)));
}

void gather_channel(Builder& builder, Dictionary& attributes) {
  const Attribute* handle = take(attributes, "channel_id");
  const Attribute* type = take(attributes, "channel_type");
  if (!handle || (!type && handle->integer == 0)) return;
  Dictionary fields = {{{"handle", handle}, {"type", type ? type : builder.integer(0)}}};
  attributes.set("channel_handle", builder.record("stablehlo.channel_handle", std::move(fields)));
}

// StableHLO has both lists or neither, and one of the two may rightly be empty.
void drop_empty_layouts(Dictionary& attributes) {
  const Attribute* operands = attributes.find("operand_layouts");
  const Attribute* results = attributes.find("result_layouts");
  if (!operands || !results || !is_blank(operands) || !is_blank(results)) return;
  attributes.erase("operand_layouts");
  attributes.erase("result_layouts");
}

}  // namespace

std::optional<VhloOp> find_vhlo_op(std::string_view name) {
  static const std::vector<std::string_view> kRevised = words(kOpsWithSecondVersion);
  const std::string_view op = name.substr(0, name.rfind("_v"));
  const std::string_view version = name.substr(op.size());
  const bool is_known = version == "_v1" || name == "dot_general_v3" ||
                        (version == "_v2" && std::ranges::count(kRevised, op) > 0);
  if (!is_known) return std::nullopt;
  const Form* form =
      find_form(fmt::format("{}.{}", op == "func" || op == "call" ? "func" : "stablehlo", op));
  return form ? std::optional(VhloOp{op, form->name}) : std::nullopt;
}

void upgrade_attributes(Builder& builder, Operation& operation) {
  Dictionary& attributes = operation.attributes;
  if (attributes.entries.empty()) return;
  for (const SpreadStruct& spread : kSpreadStructs) {
    if (spread.op == operation.name) gather_fields(builder, attributes, spread);
  }
  gather_channel(builder, attributes);
  drop_empty_layouts(attributes);
  std::erase_if(attributes.entries, stands_for_absence);
  for (std::string_view flag : {"has_dynamic_root", "use_global_device_ids"}) {
    if (attributes.find(flag)) attributes.set(flag, builder.unit());
  }
}

}  // namespace tenon::mlir
