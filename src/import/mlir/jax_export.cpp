#include "import/mlir/jax_export.h"

#include <algorithm>
#include <charconv>

#include "import/mlir/bytecode_parser.h"
#include "import/mlir/bytes.h"
#include "import/mlir/canonical.h"
#include "import/mlir/elements.h"
#include "import/mlir/words.h"
#include "jax_export_generated.h"

namespace tenon::mlir {
namespace {

// The oldest that JAX itself still calls.
constexpr int kOldestCallingConvention = 9;

// By JAX's number for each dtype. Its float0 is lowered as i1, and a random key as its words.
constexpr std::string_view kDtypes =
    "i1 i8 i16 i32 i64 ui8 ui16 ui32 ui64 f16 f32 f64 complex<f32> complex<f64> bf16 i4 ui4 "
    "f8E4M3B11FNUZ f8E4M3FN f8E4M3FNUZ f8E5M2 f8E5M2FNUZ i1 f8E4M3 f8E3M4 f8E8M0FNU f4E2M1FN "
    "ui32 ui32 ui32";
constexpr int kThreefryKey = 27;

[[noreturn]] void fail_container(std::string_view why) {
  fail({}, "this serialized jax.export is cut short or damaged: {}", why);
}

const jax::Exported& open(std::string_view contents) {
  if (contents.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) fail_container("it is larger than 2 GiB");
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(contents.data()),
                                 contents.size());
  if (!jax::VerifyExportedBuffer(verifier)) fail_container("its tables do not fit together");
  const jax::Exported& exported = *jax::GetExported(contents.data());

  if (exported.calling_convention_version() < kOldestCallingConvention) {
    fail({}, "the function was exported with calling convention {}; expected {} or later",
         exported.calling_convention_version(), kOldestCallingConvention);
  }
  return exported;
}

// Newer versions list each distinct type once, and refer to them by position.
std::vector<const jax::AbstractValue*> input_values(const jax::Exported& exported) {
  std::vector<const jax::AbstractValue*> inputs;
  if (exported.in_avals_idxs() && exported.unique_avals()) {
    for (uint32_t index : *exported.in_avals_idxs()) {
      if (index >= exported.unique_avals()->size()) fail_container("an input has no type");
      inputs.push_back(exported.unique_avals()->Get(index));
    }
  } else if (exported.in_avals()) {
    for (const jax::AbstractValue* input : *exported.in_avals()) inputs.push_back(input);
  }
  return inputs;
}

const Type* tensor_type(Builder& builder, const jax::AbstractValue& value) {
  static const std::vector<std::string_view> kNames = words(kDtypes);
  if (value.dtype() >= kNames.size()) {
    fail({}, "an input has JAX's dtype number {}, which Tenon does not know", value.dtype());
  }
  std::vector<int64_t> shape;
  for (uint32_t axis = 0; value.shape() && axis < value.shape()->size(); ++axis) {
    const std::string_view text = value.shape()->Get(axis)->string_view();
    int64_t size = kDynamic;
    const bool is_number = std::from_chars(text.begin(), text.end(), size).ptr == text.end();
    shape.push_back(is_number ? size : kDynamic);
  }
  if (value.dtype() >= kThreefryKey) shape.push_back(value.dtype() == kThreefryKey ? 2 : 4);
  return builder.tensor(std::move(shape), builder.named_type(kNames[value.dtype()]));
}

// An export for several platforms chooses among them by its first argument.
const Operation* bind_platform(Builder& builder, const jax::Exported& exported,
                               const Value* index) {
  const Type* type = index->type;
  if (type->kind != Type::Tensor || !type->shape.empty() || !type->element.is_integer()) {
    fail_container("it has no argument for the platform");
  }
  // Without a version for CPUs, any will do that the importer can read.
  int64_t choice = 0;
  for (uint32_t i = 0; i < exported.platforms()->size(); ++i) {
    if (exported.platforms()->Get(i)->string_view() == "cpu") choice = i;
  }
  Operation& constant = builder.operation("stablehlo.constant", index->location);
  constant.attributes.set(
      "value", builder.add(make_elements(type, Tensor(Scalar::from_int(type->element, choice)))));
  constant.results = {index};
  builder.edit(index).definition = &constant;
  return &constant;
}

const Operation* adapt_main(Builder& builder, const jax::Exported& exported,
                            const Operation& original) {
  const std::vector<const Value*>& given = original.regions[0].arguments;
  const Attribute* given_attributes = original.attributes.find("arg_attrs");
  const auto& kept = *exported.module_kept_var_idx();
  const size_t platform_arguments = exported.platforms()->size() > 1 ? 1 : 0;
  if (given.size() < platform_arguments + kept.size()) fail_container("main lacks arguments");

  Operation& main = builder.operation(original.name, original.location);
  main = original;
  Region& body = main.regions[0];
  if (platform_arguments > 0) {
    body.operations.insert(body.operations.begin(), bind_platform(builder, exported, given[0]));
  }

  body.arguments.clear();
  Types types;
  Attributes attributes;
  const Attribute* no_attributes = builder.record("", {});
  auto add = [&](const Value* argument, const Attribute* its_attributes) {
    body.arguments.push_back(argument);
    types.push_back(argument->type);
    attributes.push_back(its_attributes);
  };
  size_t next = platform_arguments;
  auto keep_next = [&] {
    const bool has_attributes = given_attributes && next < given_attributes->items.size();
    add(given[next], has_attributes ? given_attributes->items[next] : no_attributes);
    ++next;
  };

  const size_t first_input = given.size() - kept.size();
  while (next < first_input) keep_next();
  const std::vector<const jax::AbstractValue*> inputs = input_values(exported);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (next < given.size() && kept.Get(next - first_input) == i) {
      keep_next();
    } else {
      add(&builder.argument(tensor_type(builder, *inputs[i]), "%unused", main.location),
          no_attributes);
    }
  }
  if (next < given.size()) fail_container("main has arguments that are not among the inputs");

  const Types& results = original.attributes.find("function_type")->type->results;
  main.attributes.set("function_type", builder.type_ref(builder.function(types, results)));
  main.attributes.set("arg_attrs", builder.array(std::move(attributes)));
  canonicalize(builder, main);
  return &main;
}

bool is_main(const Operation* op) {
  return op->name == "func.func" && op->attributes.find("sym_name")->text == "main";
}

}  // namespace

// It starts with the small offset of its table, whose list of fields lies before that.
bool looks_like_jax_export(std::string_view contents) {
  constexpr uint64_t kFurthestTable = 255;
  if (contents.size() < sizeof(uint32_t)) return false;
  const uint64_t table = ByteReader(contents).fixed(sizeof(uint32_t));
  if (table % 4 != 0 || table > kFurthestTable || table + 4 > contents.size()) return false;
  const uint64_t distance = ByteReader(contents.substr(table)).fixed(sizeof(uint32_t));
  return distance > 0 && distance < table;
}

std::vector<const Operation*> read_jax_export(const SourceFile& source, Builder& builder) {
  const jax::Exported& exported = open(source.contents);
  const auto& bytes = *exported.mlir_module_serialized();
  const std::vector<const Operation*> top_level =
      read_bytecode(source, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}, builder);
  if (top_level.size() != 1 || top_level[0]->name != "builtin.module") {
    fail_container("it holds no module");
  }

  Operation& module = builder.operation(top_level[0]->name, top_level[0]->location);
  module = *top_level[0];
  std::vector<const Operation*>& operations = module.regions[0].operations;
  auto main = std::ranges::find_if(operations, is_main);
  if (main == operations.end()) fail_container("its module has no main");
  *main = adapt_main(builder, exported, **main);
  return {&module};
}

}  // namespace tenon::mlir
