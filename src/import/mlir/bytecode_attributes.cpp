// The part of EntryDecoder that decodes attributes and locations.
#include <algorithm>
#include <array>

#include "import/mlir/bytecode_entries.h"
#include "import/mlir/elements.h"
#include "import/mlir/text_attributes.h"
#include "import/mlir/words.h"

namespace tenon::mlir {
namespace {

enum class Builtin : uint8_t {
  Array = 0,
  Dictionary = 1,
  String = 2,
  TypedString = 3,
  Symbol = 4,
  NestedSymbol = 5,
  Type = 6,
  Unit = 7,
  Integer = 8,
  Float = 9,
  CallSite = 10,
  FilePosition = 11,
  Fused = 12,
  FusedWithMetadata = 13,
  Name = 14,
  DenseResource = 16,
  TypedArray = 17,
  Dense = 18,
  Sparse = 20,
  FileRange = 22,
};

enum class Vhlo : uint8_t {
  Array = 1,
  Bool = 2,
  ApiVersion = 5,
  Dictionary = 6,
  Float = 8,
  Integer = 9,
  String = 14,
  Dense = 15,
  Type = 17,
  AxisName = 22,
  ReplicaGroupMeshAxes = 23,
  MeshAxis = 24,
  Mesh = 25,
};

enum class Sdy : uint8_t {
  ManualAxes = 0,
  MeshAxis = 1,
  Mesh = 2,
  AxisName = 4,
  Dimension = 5,
  Sharding = 6,
  Shardings = 7,
  UnreducedSharding = 15,
  UnreducedShardings = 16,
};

// An attribute that several dialects encode alike, and the code that each gives it.
struct Shared {
  std::string_view text;
  int vhlo = -1;
  int stablehlo = -1;
  int chlo = -1;
};

// The enumerators, in the order of their numbers.
constexpr auto kEnums = std::to_array<Shared>({
    {"EQ NE GE GT LE LT", 3, 2, 0},
    {"NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED", 4, 3, 1},
    {"FFT IFFT RFFT IRFFT", 7, 6},
    {"DEFAULT HIGH HIGHEST", 11, 8},
    {"DEFAULT THREE_FRY PHILOX", 12, 9},
    {"INVALID UNIFORM NORMAL", 13, 10},
    {"TRANSPOSE_INVALID NO_TRANSPOSE TRANSPOSE ADJOINT", 16, 12},
    {"DEFAULT HIGHEST TOLERANCE", 19, 16},
});

constexpr auto kStructs = std::to_array<Shared>({
    {"stablehlo.channel_handle", -1, 1},
    {"stablehlo.conv", -1, 4},
    {"stablehlo.dot", -1, 5},
    {"stablehlo.gather", -1, 7},
    {"stablehlo.scatter", -1, 11},
    {"stablehlo.type_extensions", 18, 13},
    {"stablehlo.output_operand_alias", 10, 14},
    {"stablehlo.dot_algorithm", -1, 15},
    {"stablehlo.result_accuracy", 20, 17},
});

const Shared* find_shared(std::span<const Shared> table, std::string_view dialect, int code) {
  auto found = std::ranges::find_if(table, [&](const Shared& row) {
    return (dialect == "vhlo" && row.vhlo == code) ||
           (dialect == "stablehlo" && row.stablehlo == code) ||
           (dialect == "chlo" && row.chlo == code);
  });
  return found == table.end() ? nullptr : &*found;
}

// No dialect has nearly so many codes, and the enums above hold no more.
uint8_t read_code(ByteReader& reader) { return std::min<uint64_t>(reader.varint(), UINT8_MAX); }

}  // namespace

Part EntryDecoder::text_of(const Entry& entry) const {
  const size_t begin = entry.bytes.data() - source_.contents.data();
  return {begin, begin + std::min(entry.bytes.find('\0'), entry.bytes.size())};
}

const Attribute* EntryDecoder::attribute(uint64_t index) {
  const Attribute*& known = entry_at(attributes_, index, "attribute");
  if (!known) known = decode_attribute(file_.attributes[index]);
  return known;
}

const Attribute* EntryDecoder::decode_attribute(const Entry& entry) {
  const Nested nested = builder_.nest();
  if (entry.is_text) {
    Scanner scanner(source_, text_of(entry));
    return AttributeParser(scanner, builder_).attribute();
  }
  ByteReader reader(entry.bytes);
  const uint8_t code = read_code(reader);
  if (const Shared* row = find_shared(kEnums, entry.dialect, code)) {
    const std::vector<std::string_view> names = words(row->text);
    return builder_.text(Attribute::Enum, entry_at(names, reader.varint(), "enumerator"));
  }
  if (const Shared* row = find_shared(kStructs, entry.dialect, code)) {
    Dictionary fields;
    for (const auto& [name, kind] : find_struct(row->text)->fields) {
      fields.set(name, struct_field(kind, reader));
    }
    return builder_.record(row->text, std::move(fields));
  }
  const Attribute* decoded = nullptr;
  if (entry.dialect == "builtin") decoded = builtin_attribute(code, reader);
  if (entry.dialect == "vhlo") decoded = vhlo_attribute(code, reader);
  if (entry.dialect == "sdy") decoded = sdy_attribute(code, reader);
  return decoded ? decoded : builder_.text(Attribute::Other, entry.dialect);
}

const Attribute* EntryDecoder::builtin_attribute(uint8_t code, ByteReader& reader) {
  switch (Builtin{code}) {
    case Builtin::Array: return array(reader);
    case Builtin::Dictionary: return dictionary(reader);
    case Builtin::String:
    case Builtin::TypedString: return builder_.text(Attribute::String, file_.read_string(reader));
    case Builtin::Symbol: return builder_.text(Attribute::Symbol, name(reader));
    case Builtin::NestedSymbol: {
      std::string path = name(reader);
      for (uint64_t count = reader.varint(); count > 0; --count) path += "::" + name(reader);
      return builder_.text(Attribute::Symbol, path);
    }
    case Builtin::Type: return builder_.type_ref(type(reader));
    case Builtin::Unit: return builder_.unit();
    case Builtin::Integer:
    case Builtin::Float: return number(reader);
    case Builtin::DenseResource: return dense_resource(reader);
    case Builtin::TypedArray: return typed_array(reader);
    case Builtin::Dense: return dense(reader);
    case Builtin::Sparse: fail({}, "sparse constants are not supported");
    default: return nullptr;
  }
}

const Attribute* EntryDecoder::vhlo_attribute(uint8_t code, ByteReader& reader) {
  switch (Vhlo{code}) {
    case Vhlo::Array: return array(reader);
    case Vhlo::Bool: return builder_.boolean(reader.varint() != 0);
    case Vhlo::ApiVersion: return builder_.number(builder_.scalar(kI32), reader.varint());
    case Vhlo::Dictionary: return dictionary(reader);
    case Vhlo::Float:
    case Vhlo::Integer: return number(reader);
    case Vhlo::String: return builder_.text(Attribute::String, file_.read_string(reader));
    case Vhlo::Dense: return dense(reader);
    case Vhlo::Type: return builder_.type_ref(type(reader));
    case Vhlo::AxisName: {
      const std::string& axis = name(reader);
      return builder_.text(reader.varint() != 0 ? Attribute::Other : Attribute::String, axis);
    }
    case Vhlo::MeshAxis: {
      const std::string& axis = name(reader);
      return builder_.mesh_axis(axis, reader.signed_varint());
    }
    case Vhlo::Mesh: {
      const Attribute* axes = attribute(reader);
      const bool is_ordered = reader.varint() != 0;
      return builder_.mesh(axes,
                           is_ordered ? as_list(builder_, attribute(reader)) : builder_.array({}));
    }
    case Vhlo::ReplicaGroupMeshAxes: {
      const Attribute* mesh = attribute(reader);
      if (mesh->kind == Attribute::String) mesh = builder_.text(Attribute::Symbol, mesh->text);
      return builder_.groups_along_axes(mesh, attribute(reader));
    }
  }
  return nullptr;
}

const Attribute* EntryDecoder::sdy_attribute(uint8_t code, ByteReader& reader) {
  switch (Sdy{code}) {
    case Sdy::MeshAxis: {
      const std::string_view axis = file_.read_string(reader);
      return builder_.mesh_axis(axis, reader.signed_varint());
    }
    case Sdy::Mesh: {
      const Attribute* axes = array(reader);
      return builder_.mesh(axes, builder_.integers(reader.signed_varints()));
    }
    case Sdy::Dimension: {
      Attributes names = reader.list([&] { return attribute(reader); });
      const bool is_closed = reader.byte() != 0;
      if (!is_closed) names.push_back(builder_.unit());
      return builder_.array(std::move(names));
    }
    case Sdy::ManualAxes:
    case Sdy::Shardings:
    case Sdy::UnreducedShardings: return array(reader);
    case Sdy::AxisName: {
      const std::string_view axis = file_.read_string(reader);
      return builder_.text(reader.flagged().flag ? Attribute::Other : Attribute::String, axis);
    }
    case Sdy::Sharding:
    case Sdy::UnreducedSharding: {
      Dictionary fields;
      fields.set("mesh", attribute(reader));
      fields.set("dimensions", array(reader));
      if (Sdy{code} == Sdy::UnreducedSharding) fields.set("unreduced", builder_.unit());
      return builder_.record("sdy.sharding", std::move(fields));
    }
  }
  return nullptr;
}

const std::string& EntryDecoder::name(ByteReader& reader) {
  const Attribute* text = attribute(reader);
  if (text->kind != Attribute::String && text->kind != Attribute::Symbol) {
    fail_damaged("a name is not a string");
  }
  builder_.charge(text->text.size());
  return text->text;
}

const Attribute* EntryDecoder::array(ByteReader& reader) {
  return builder_.array(reader.list([&] { return attribute(reader); }));
}

const Attribute* EntryDecoder::dictionary(ByteReader& reader) {
  return builder_.record(
      "", {reader.list([&] { return NamedAttribute{name(reader), attribute(reader)}; })});
}

const Attribute* EntryDecoder::number(ByteReader& reader) {
  const Type* stated = type(reader);
  return builder_.number(stated,
                         stated->kind == Type::Scalar ? reader.bits(stated->element.bits) : 0);
}

const Attribute* EntryDecoder::typed_array(ByteReader& reader) {
  const Type* element = type(reader);
  if (element->kind != Type::Scalar || element->element.is_complex()) {
    fail({}, "an array cannot hold {}", element->spelling);
  }
  uint64_t count = reader.varint();
  ByteReader data(reader.blob());
  Attributes items;
  for (; count > 0; --count) {
    items.push_back(builder_.number(element, data.fixed(element->element.bytes())));
  }
  return builder_.array(std::move(items));
}

const Attribute* EntryDecoder::dense(ByteReader& reader) {
  const Type* stated = type(reader);
  return builder_.add(decode_elements(stated, reader.blob()));
}

const Attribute* EntryDecoder::dense_resource(ByteReader& reader) {
  const Type* stated = type(reader);
  const auto& [key, bytes] = entry_at(file_.resources, reader.varint(), "resource");
  if (bytes.empty() && constant_size(stated) > 0) refuse_missing_resource(key);
  builder_.charge(bytes.size());
  return builder_.add(decode_elements(stated, bytes));
}

const Attribute* EntryDecoder::struct_field(StructField::Kind kind, ByteReader& reader) {
  switch (kind) {
    case StructField::Integer: return builder_.integer(reader.signed_varint());
    case StructField::Integers: return builder_.integers(reader.signed_varints());
    case StructField::Sizes: return builder_.integers(reader.sizes());
    case StructField::Float: return builder_.real(reader.float64());
    case StructField::Bool: return builder_.boolean(reader.byte() != 0);
    case StructField::TypeRef: return builder_.type_ref(type(reader));
    default: return attribute(reader);
  }
}

const Provenance& EntryDecoder::location(uint64_t index) {
  std::optional<Provenance>& known = entry_at(locations_, index, "attribute");
  if (!known) {
    const Entry& entry = file_.attributes[index];
    const bool is_readable = entry.dialect == "builtin" && !entry.is_text;
    known = is_readable ? decode_location(ByteReader(entry.bytes)) : Provenance();
  }
  return *known;
}

// As in text, the origin is the first file position that is met.
Provenance EntryDecoder::decode_location(ByteReader reader) {
  const Nested nested = builder_.nest();
  auto first_origin = [&](uint64_t count) {
    uint32_t origin = 0;
    for (; count > 0 && origin == 0; --count) origin = location(reader.varint()).origin;
    return origin;
  };
  auto position = [&](bool is_range) {
    const std::string& path = name(reader);
    const uint64_t numbers = is_range ? reader.varint() : 2;
    const uint64_t line = numbers > 0 ? reader.varint() : 0;
    return builder_.origin(path, line, numbers > 1 ? reader.varint() : 0);
  };
  switch (Builtin{read_code(reader)}) {
    case Builtin::CallSite: return {.origin = first_origin(2)};
    case Builtin::Fused:
    case Builtin::FusedWithMetadata: return {.origin = first_origin(reader.varint())};
    case Builtin::FilePosition: return {.origin = position(false)};
    case Builtin::FileRange: return {.origin = position(true)};
    case Builtin::Name: return {name(reader), first_origin(1)};
    default: return {};
  }
}

}  // namespace tenon::mlir
