#include "import/stablehlo/entry/state.h"

#include <algorithm>

#include "import/stablehlo/ops/shape_ops.h"
#include "import/stablehlo/translator.h"
#include "runtime/abi/abi.h"

namespace tenon::stablehlo {
namespace {

using mlir::Attribute;
using mlir::Operation;

// A splat is expanded into the module's data. This bounds what a few bytes of text can ask for.
constexpr int64_t kMaxGlobalBytes = int64_t{16} << 30;

const mlir::Type& global_type(const Operation& global) {
  return *Attributes(global).get("type", Attribute::TypeRef).type;
}

bool is_mutable(const Operation* global) { return Attributes(*global).flag("is_mutable"); }

// A global with no value starts as zeros.
graph::Global make_global(const Operation& global) {
  const mlir::Type& type = global_type(global);
  const Element element(type);
  const std::vector<int64_t> shape = element.is(kComplex) ? join(type.shape, {2}) : type.shape;
  graph::Global result = {symbol_name(global), {element.part(), {shape.begin(), shape.end()}}};
  if (result.name == abi::kRandomCounter)
    result.name += " (the program's own)";  // not to be seeded
  const Attribute* value = global.attributes.find("value");
  if (value && !value->is_splat) {
    result.initial = value->elements;
    return result;
  }
  if (const int64_t bytes = result.type.stored_bytes().offset(); bytes > kMaxGlobalBytes) {
    fail(global.location, "@{} takes {} bytes; the limit is {}", result.name, bytes,
         kMaxGlobalBytes);
  }
  Tensor initial(element.part(), shape);
  for (int64_t i = 0; value && i < initial.size(); ++i) {
    initial.set(i, value->elements->at(i % element.part_count()));
  }
  result.initial = std::make_shared<Tensor>(std::move(initial));
  return result;
}

const Operation& find_global(const Op& op) {
  return op.translator.program().lookup(op.attributes.get("global", Attribute::Symbol).text,
                                        "ml_program.global", op.syntax);
}

Array& state_of(const Op& op, const Operation& global) {
  const auto& all = op.translator.program().mutable_globals();
  return op.translator.frame().state[std::ranges::find(all, &global) - all.begin()];
}

Arrays load(Op& op) {
  const Operation& global = find_global(op);
  const mlir::Type& type = global_type(global);
  op.require(!is_mutable(&global) || op.definition.traits & kStateful,
             "reads @{}, which is mutable", symbol_name(global));
  if (op.translator.only_verifies()) return op.translator.placeholders(type);
  if (is_mutable(&global)) return {state_of(op, global)};
  const Attribute* value = global.attributes.find("value");
  op.require(value != nullptr, "reads @{}, which has no value", symbol_name(global));
  return {constant(op.builder, *value)};
}

Arrays store(Op& op) {
  const Operation& global = find_global(op);
  const mlir::Type& type = global_type(global);
  op.require(is_mutable(&global), "writes @{}, which is not mutable", symbol_name(global));
  op.require(op.operands[0].element == Element(type), "writes {} to a global of type {}",
             op.operands[0], type);
  Array value = op.conform(op.operands[0], {type.shape.begin(), type.shape.end()}, "its value");
  if (!op.translator.only_verifies()) state_of(op, global) = std::move(value);
  return {};
}

constexpr OpDefinition kStateOps[] = {
    {"ml_program.global_load", load, 0, kStateful | kPerAxis},
    {"ml_program.global_load_const", load, 0, kPerAxis},
    {"ml_program.global_store", store, 1, kStateful | kWritesState | kPerAxis, 0},
};

}  // namespace

OpFamily state_ops() { return kStateOps; }

void verify_globals(const Program& program) {
  for (const Operation* global : program.globals()) {
    const mlir::Type& type = global_type(*global);
    if (type.kind != mlir::Type::Tensor || std::ranges::count(type.shape, mlir::kDynamic) > 0) {
      fail(global->location, "@{} has the type {}; expected a tensor of static shape",
           symbol_name(*global), type);
    }
    if (!global->attributes.find("value")) continue;
    const mlir::Type& given = *Attributes(*global).get("value", Attribute::Elements).type;
    if (&given != &type) {
      fail(global->location, "@{} has the type {}, but a value of type {}", symbol_name(*global),
           type, given);
    }
  }
}

std::vector<int> import_globals(const Program& program, graph::Module& module) {
  const int first = static_cast<int>(module.globals.size());
  for (const Operation* global : program.mutable_globals()) {
    module.globals.push_back(make_global(*global));
  }
  if (program.has_side_effects()) {
    module.globals.push_back({"effects", {kU64}, std::make_shared<Tensor>(Scalar{kU64})});
  }
  if (program.draws_random_numbers()) {
    module.globals.push_back(
        {abi::kRandomCounter, {kU64}, std::make_shared<Tensor>(Scalar::from_int(kU64, 0))});
  }
  return axis_range(first, static_cast<int>(module.globals.size()));
}

Element state_element(const Program& program, size_t position) {
  const auto& globals = program.mutable_globals();
  return position < globals.size() ? Element(global_type(*globals[position])) : kU64;
}

}  // namespace tenon::stablehlo
