#include "import/mlir/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "import/mlir/limits.h"

namespace tenon::mlir {
namespace {

void check_depth(int depth) {
  if (depth > kMaxNesting) fail({}, "the program nests deeper than the limit of {}", kMaxNesting);
}

// Scalar types that MLIR has and Tenon does not.
bool is_foreign_scalar(std::string_view name) {
  constexpr std::array<std::string_view, 4> kNames = {"none", "tf32", "f80", "f128"};
  if (std::ranges::count(kNames, name) > 0) return true;
  if (name.starts_with("si") || name.starts_with("ui")) name.remove_prefix(1);
  return name.size() > 1 && name[0] == 'i' && name.find_first_not_of("0123456789", 1) == name.npos;
}

void check_size(const Type& tensor) {
  int64_t count = 1;
  for (int64_t size : tensor.shape) {
    if (size < kDynamic) fail({}, "{} has a negative size", tensor.spelling);
    if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > kMaxElements)) {
      fail({}, "{} has more elements than the limit of {}", tensor.spelling, kMaxElements);
    }
  }
}

std::string spell_size(int64_t size) { return size == kDynamic ? "?" : std::to_string(size); }

}  // namespace

Nested::Nested(int& depth) : depth_(depth) {
  check_depth(depth + 1);
  ++depth_;
}

void sort_entries(Dictionary& dictionary) {
  std::ranges::sort(dictionary.entries, {}, &NamedAttribute::name);
  auto repeat = std::ranges::adjacent_find(dictionary.entries, {}, &NamedAttribute::name);
  if (repeat != dictionary.entries.end()) {
    fail({}, "the attribute '{}' is given twice", repeat->name);
  }
}

Builder::Builder(SourceFile& file, size_t program_bytes)
    : file_(file), budget_(kExpansionAllowance + kMaxExpansion * program_bytes) {}

void Builder::charge(uint64_t count, uint64_t bytes_each) {
  if (count > budget_ / bytes_each) {
    fail({}, "the program's types and attributes expand to more than {} times its size",
         kMaxExpansion);
  }
  budget_ -= count * bytes_each;
}

uint32_t Builder::origin(std::string_view path, uint64_t line, uint64_t column) {
  charge(path.size());
  auto [entry, is_new] =
      origins_.try_emplace(fmt::format("{}:{}:{}", path, line, column), file_.origins.size());
  if (is_new) file_.origins.push_back(entry->first);
  return entry->second;
}

const Type* Builder::intern(Type type) {
  charge(type.spelling.size());
  if (const Type* known = find_type(type.spelling)) return known;
  for (const Types* parts : {&type.members, &type.results}) {
    for (const Type* part : *parts) type.depth = std::max(type.depth, part->depth + 1);
  }
  check_depth(type.depth);
  const Type& stored = module_.types_.emplace_back(std::move(type));
  types_.emplace(stored.spelling, &stored);
  return &stored;
}

std::string Builder::spell(const Types& types) {
  std::string list;
  for (const Type* type : types) {
    charge(type->spelling.size());
    if (!list.empty()) list += ", ";
    list += type->spelling;
  }
  return list;
}

const Type* Builder::find_type(std::string_view spelling) const {
  auto known = types_.find(spelling);
  return known == types_.end() ? nullptr : known->second;
}

const Type* Builder::named_type(std::string_view name) {
  if (const Type* known = find_type(name)) return known;
  if (std::optional<ElementType> element = parse_element_type(name)) return scalar(*element);
  if (name == "index") return intern({.kind = Type::Scalar, .element = kI64, .spelling = "index"});
  return is_foreign_scalar(name) ? other_type(std::string(name)) : nullptr;
}

const Type* Builder::scalar(ElementType element) {
  return intern({.kind = Type::Scalar, .element = element, .spelling = to_string(element)});
}

const Type* Builder::complex(const Type* part) {
  if (part->spelling == "f32") return scalar(kComplex64);
  if (part->spelling == "f64") return scalar(kComplex128);
  return other_type(fmt::format("complex<{}>", part->spelling));
}

const Type* Builder::quantized(ElementType storage, Quantization quantization) {
  const Quantization& q = quantization;
  if (!storage.is_integer() || storage.bits > 32 || !q.expressed.is_float()) {
    fail({}, "a quantized type stores a float as an integer of up to 32 bits, not {} as {}",
         to_string(q.expressed), to_string(storage));
  }
  const int64_t lowest = Scalar::lowest(storage).to_int();
  const int64_t highest = Scalar::highest(storage).to_int();
  if (q.storage_min < lowest || q.storage_max > highest || q.storage_min >= q.storage_max) {
    fail({}, "the quantized range {}:{} is not a range of {}", q.storage_min, q.storage_max,
         to_string(storage));
  }
  if (q.scales.empty() || q.scales.size() != q.zero_points.size()) {
    fail({}, "a quantized type has {} scales and {} zero points", q.scales.size(),
         q.zero_points.size());
  }

  std::string spelling = "!quant.uniform<" + to_string(storage);
  if (q.storage_min != lowest || q.storage_max != highest) {
    spelling += fmt::format("<{}:{}>", q.storage_min, q.storage_max);
  }
  spelling += ":" + to_string(q.expressed) + (q.axis ? fmt::format(":{}, {{", *q.axis) : ", ");
  for (size_t i = 0; i < q.scales.size(); ++i) {
    if (!std::isfinite(q.scales[i]) || q.scales[i] <= 0) {
      fail({}, "a quantized type has the scale {}, which is not a positive number", q.scales[i]);
    }
    spelling += fmt::format("{}{}:{}", i > 0 ? "," : "", q.scales[i], q.zero_points[i]);
  }
  spelling += q.axis ? "}>" : ">";
  return intern({.kind = Type::Scalar,
                 .element = storage,
                 .quantization = std::move(quantization),
                 .spelling = std::move(spelling)});
}

const Type* Builder::element_of(const Type* tensor) {
  if (tensor->kind != Type::Tensor)
    fail({}, "expected a ranked tensor, found {}", tensor->spelling);
  return tensor->quantization ? quantized(tensor->element, *tensor->quantization)
                              : scalar(tensor->element);
}

const Type* Builder::tensor(std::vector<int64_t> shape, const Type* element,
                            const Attribute* encoding) {
  if (shape.size() > kMaxRank) {
    fail({}, "a tensor has rank {}, above the limit of {}", shape.size(), kMaxRank);
  }
  Type type = {.kind = element->kind == Type::Scalar ? Type::Tensor : Type::Other,
               .element = element->element,
               .quantization = element->quantization,
               .shape = std::move(shape),
               .spelling = "tensor<"};
  for (int64_t size : type.shape) type.spelling += spell_size(size) + "x";
  type.spelling += element->spelling;

  if (encoding) {
    const Attribute* bounds = encoding->fields.find("bounds");
    if (bounds && encoding->text == "stablehlo.type_extensions") {
      type.spelling += ", #stablehlo.bounds<";
      for (const Attribute* bound : bounds->items) {
        type.spelling += (type.bounds.empty() ? "" : ", ") + spell_size(bound->integer);
        type.bounds.push_back(bound->integer);
      }
      type.spelling += ">";
      if (type.bounds.size() != type.shape.size()) {
        fail({}, "{}> has {} bounds for its {} axes", type.spelling, type.bounds.size(),
             type.shape.size());
      }
    } else {
      type.kind = Type::Other;
      type.spelling += ", #" + encoding->text;
    }
  }
  type.spelling += ">";
  check_size(type);
  return intern(std::move(type));
}

const Type* Builder::tuple(Types members) {
  std::string spelling = "tuple<" + spell(members) + ">";
  return intern(
      {.kind = Type::Tuple, .members = std::move(members), .spelling = std::move(spelling)});
}

const Type* Builder::token() {
  return intern({.kind = Type::Token, .spelling = "!stablehlo.token"});
}

const Type* Builder::function(Types inputs, Types results) {
  std::string spelling = "(" + spell(inputs) + ") -> (" + spell(results) + ")";
  return intern({.kind = Type::Function,
                 .members = std::move(inputs),
                 .results = std::move(results),
                 .spelling = std::move(spelling)});
}

const Type* Builder::future(const Types& members) {
  return other_type("!stablehlo.future<" + spell(members) + ">");
}

const Type* Builder::other_type(std::string spelling) {
  return intern({.spelling = std::move(spelling)});
}

Attribute* Builder::add(Attribute attribute) {
  auto contain = [&](const Attribute* part) {
    attribute.depth = std::max(attribute.depth, part->depth + 1);
  };
  for (const Attribute* item : attribute.items) contain(item);
  for (const NamedAttribute& field : attribute.fields.entries) contain(field.value);
  check_depth(attribute.depth);
  charge(sizeof(Attribute) + attribute.text.size() + attribute.items.size() * sizeof(void*));
  return &module_.attributes_.emplace_back(std::move(attribute));
}

const Attribute* Builder::integer(int64_t value, const Type* type) {
  return add({.kind = Attribute::Integer, .integer = value, .type = type});
}

const Attribute* Builder::real(double value, const Type* type) {
  return add({.kind = Attribute::Float, .real = value, .type = type});
}

const Attribute* Builder::number(const Type* type, uint64_t bits) {
  if (type->kind != Type::Scalar || type->element.is_complex()) {
    return add({.kind = Attribute::Other, .text = type->spelling, .type = type});
  }
  const Scalar value = Scalar::from_bits(type->element, bits);
  if (type->element.is_bool()) return boolean(value.bits != 0);
  return type->element.is_float() ? real(value.to_double(), type) : integer(value.to_int(), type);
}

const Attribute* Builder::text(Attribute::Kind kind, std::string_view text) {
  return add({.kind = kind, .text = std::string(text)});
}

const Attribute* Builder::type_ref(const Type* type) {
  return add({.kind = Attribute::TypeRef, .type = type});
}

const Attribute* Builder::array(Attributes items) {
  return add({.kind = Attribute::Array, .items = std::move(items)});
}

const Attribute* Builder::integers(std::span<const int64_t> values) {
  Attributes items;
  for (int64_t value : values) items.push_back(integer(value));
  return array(std::move(items));
}

const Attribute* Builder::mesh_axis(std::string_view name, int64_t size) {
  return record("sdy.mesh_axis",
                {{{"name", text(Attribute::String, name)}, {"size", integer(size)}}});
}

const Attribute* Builder::mesh(const Attribute* axes, const Attribute* device_ids) {
  return record("sdy.mesh", {{{"axes", axes}, {"device_ids", device_ids}}});
}

const Attribute* Builder::groups_along_axes(const Attribute* mesh, const Attribute* axes) {
  return record("stablehlo.replica_group_mesh_axes", {{{"mesh", mesh}, {"axes", axes}}});
}

const Attribute* Builder::record(std::string_view name, Dictionary fields) {
  sort_entries(fields);
  return add({.kind = Attribute::Record, .text = std::string(name), .fields = std::move(fields)});
}

Operation& Builder::operation(std::string_view name, Location location) {
  charge(name.size());
  return module_.operations_.emplace_back(
      Operation{.name = std::string(name), .location = location});
}

Value& Builder::argument(const Type* type, std::string name, Location location) {
  charge(name.size());
  return module_.values_.emplace_back(Value{.id = static_cast<uint32_t>(module_.values_.size()),
                                            .type = type,
                                            .name = std::move(name),
                                            .location = location});
}

Value& Builder::result(Operation& operation, const Type* type, std::string name) {
  Value& value = argument(type, std::move(name), operation.location);
  value.definition = &operation;
  operation.results.push_back(&value);
  return value;
}

Module Builder::finish(std::vector<const Operation*> operations, Location start) {
  if (operations.size() == 1 && operations[0]->name == "builtin.module") {
    module_.root_ = operations[0];
  } else {
    Operation& root = operation("builtin.module", start);
    root.regions.push_back({.operations = std::move(operations)});
    module_.root_ = &root;
  }
  return std::move(module_);
}

}  // namespace tenon::mlir
