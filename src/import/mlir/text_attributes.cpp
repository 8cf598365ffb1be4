#include "import/mlir/text_attributes.h"

#include <algorithm>
#include <array>
#include <map>

namespace tenon::mlir {
namespace {

// Builtin attributes that nothing in Tenon reads.
constexpr std::array<std::string_view, 5> kIgnoredAttributes = {"affine_map", "affine_set", "loc",
                                                                "strided", "distinct"};

// One bracket of a convolution's layout: two lettered axes, and the numbered spatial ones.
struct AxisRoles {
  std::array<std::string_view, 2> letters;
  std::array<std::string_view, 2> fields;
  std::string_view spatial_field;
};

constexpr std::array<AxisRoles, 3> kConvolutionRoles = {{
    {{"b", "f"}, {"input_batch_dimension", "input_feature_dimension"}, "input_spatial_dimensions"},
    {{"i", "o"},
     {"kernel_input_feature_dimension", "kernel_output_feature_dimension"},
     "kernel_spatial_dimensions"},
    {{"b", "f"},
     {"output_batch_dimension", "output_feature_dimension"},
     "output_spatial_dimensions"},
}};

void read_axis_roles(Scanner& scanner, Builder& builder, const AxisRoles& roles,
                     Dictionary& fields) {
  std::map<int64_t, int64_t> spatial_axes;
  int64_t axis = 0;
  scanner.list("[", "]", [&] {
    if (scanner.at_number()) {
      const int64_t number = scanner.dimension();
      if (!spatial_axes.emplace(number, axis).second) {
        fail({}, "the convolution's layout has spatial dimension {} twice", number);
      }
    } else if (!scanner.accept("?")) {
      const auto* letter = std::ranges::find(roles.letters, scanner.peek_word());
      if (letter == roles.letters.end()) {
        scanner.expected(fmt::format("{}, {} or a number", roles.letters[0], roles.letters[1]));
      }
      scanner.expect_keyword(*letter);
      const std::string_view field = roles.fields[letter - roles.letters.begin()];
      if (fields.find(field)) fail({}, "the convolution's layout has '{}' twice", *letter);
      fields.set(field, builder.integer(axis));
    }
    ++axis;
  });

  for (size_t i = 0; i < roles.letters.size(); ++i) {
    if (!fields.find(roles.fields[i])) {
      fail({}, "the convolution's layout lacks '{}'", roles.letters[i]);
    }
  }
  std::vector<int64_t> axes;
  for (auto [number, position] : spatial_axes) {
    if (number != axes.size()) {
      fail({}, "the convolution's layout lacks spatial dimension {}", axes.size());
    }
    axes.push_back(position);
  }
  fields.set(roles.spatial_field, builder.integers(axes));
}

}  // namespace

const Attribute* AttributeParser::attribute() {
  const Nested nested = builder_.nest();
  if (scanner_.at_number()) return number();
  switch (scanner_.peek()) {
    case '#': return dialect_attribute();
    case '@': return builder_.text(Attribute::Symbol, symbol());
    case '"': return builder_.text(Attribute::String, scanner_.string());
    case '!':
    case '(': return builder_.type_ref(type());
    case '[': {
      Attributes items;
      scanner_.list("[", "]", [&] { items.push_back(attribute()); });
      return builder_.array(std::move(items));
    }
    case '{': {
      Dictionary fields;
      dictionary(fields);
      return builder_.record("", std::move(fields));
    }
    default: break;
  }

  const size_t start = scanner_.position();
  const std::string_view word = scanner_.word("an attribute");
  if (word == "dense") return dense();
  if (word == "array") return typed_array();
  if (word == "dense_resource") return dense_resource();
  if (word == "true" || word == "false") return builder_.boolean(word == "true");
  if (word == "unit") return builder_.unit();
  if (word == "sparse" || word == "opaque") fail({}, "{} constants are not supported", word);
  if (std::ranges::count(kIgnoredAttributes, word) > 0) {
    scanner_.bracketed();
    if (word == "distinct") scanner_.bracketed();
    return builder_.text(Attribute::Other, word);
  }
  scanner_.seek(start);
  return builder_.type_ref(type());
}

const Attribute* AttributeParser::bare_attribute() {
  const Nested nested = builder_.nest();
  if (scanner_.at_number()) {
    const size_t start = scanner_.position();
    const Numeral numeral = scanner_.numeral();
    if (!numeral.is_integer) return builder_.real(numeral.to_double());
    // Some are unsigned, and those keep their bits.
    if (!numeral.is_negative && numeral.magnitude() > INT64_MAX)
      return builder_.number(builder_.scalar(kU64), numeral.magnitude());
    scanner_.seek(start);
    return builder_.integer(scanner_.integer());
  }
  if (scanner_.peek() == '[') {
    Attributes items;
    scanner_.list("[", "]", [&] { items.push_back(bare_attribute()); });
    return builder_.array(std::move(items));
  }
  if (scanner_.peek() >= 'A' && scanner_.peek() <= 'Z') {
    return builder_.text(Attribute::Enum, scanner_.word("a name"));
  }
  return attribute();
}

void AttributeParser::dictionary(Dictionary& into) {
  scanner_.list("{", "}", [&] {
    std::string name = scanner_.word_or_string("the name of an attribute");
    into.entries.push_back({std::move(name), scanner_.accept("=") ? attribute() : builder_.unit()});
  });
}

std::string AttributeParser::symbol() {
  std::string path;
  do {
    scanner_.expect("@");
    path += (path.empty() ? "" : "::") + scanner_.word_or_string("a name after '@'");
  } while (scanner_.accept("::"));
  return path;
}

std::vector<int64_t> AttributeParser::integers() {
  std::vector<int64_t> values;
  scanner_.list("[", "]", [&] { values.push_back(scanner_.integer()); });
  return values;
}

void AttributeParser::define_alias(std::string_view name) {
  const bool is_new = name.starts_with('!') ? type_aliases_.emplace(name, type()).second
                                            : attribute_aliases_.emplace(name, attribute()).second;
  if (!is_new) fail({}, "{} is defined twice", name);
}

const Attribute* AttributeParser::dialect_attribute() {
  const std::string_view written = scanner_.sigil_name('#', "an attribute");
  if (!scanner_.touches('<') && written.find('.') == written.npos) {
    auto alias = attribute_aliases_.find(written);
    if (alias == attribute_aliases_.end()) fail({}, "{} is not defined", written);
    return alias->second;
  }
  std::string name(written.substr(1));
  if (name == "mhlo" || name.starts_with("mhlo.")) name.replace(0, 4, "stablehlo");

  const bool names_enum_inside = name == "stablehlo" || name == "chlo";
  if (names_enum_inside || name == "stablehlo.result_accuracy_mode" ||
      name == "stablehlo.rng_algorithm" || name == "stablehlo.rng_distribution") {
    scanner_.expect("<");
    if (names_enum_inside) scanner_.word("the name of an enumeration");
    const Attribute* value = builder_.text(Attribute::Enum, scanner_.word("an enumerator"));
    scanner_.expect(">");
    return value;
  }
  if (name == "sdy.mesh") return mesh();
  if (name == "stablehlo.mesh") return stablehlo_mesh();
  if (name == "stablehlo.replica_group_mesh_axes") return groups_along_axes();
  if (name == "sdy.sharding") return sharding();
  if (name == "sdy" || name == "sdy.sharding_per_value") {
    const size_t start = scanner_.position();
    scanner_.expect("<");
    if (name != "sdy" || scanner_.accept_keyword("manual_axes")) {
      const Attribute* list = name == "sdy" ? axis_names() : shardings();
      scanner_.expect(">");
      return list;
    }
    scanner_.seek(start);
  }
  if (name == "stablehlo.bounds") {
    return builder_.record("stablehlo.type_extensions", {{{"bounds", sizes("<", ">")}}});
  }
  if (const Struct* layout = find_struct(name)) return struct_body(*layout);
  if (scanner_.touches('<')) scanner_.bracketed();
  return builder_.text(Attribute::Other, name);
}

const Attribute* AttributeParser::struct_body(const Struct& layout) {
  scanner_.expect("<");
  if (layout.name == "stablehlo.conv" && !scanner_.accept_keyword("raw")) {
    const Attribute* numbers = convolution_layout();
    scanner_.expect(">");
    return numbers;
  }
  Dictionary fields;
  while (!scanner_.accept(">")) {
    auto field = std::ranges::find(layout.fields, scanner_.peek_word(), &StructField::name);
    if (field == layout.fields.end()) scanner_.expected(fmt::format("a field of #{}", layout.name));
    scanner_.expect_keyword(field->name);
    if (fields.find(field->name)) fail({}, "#{} has {} twice", layout.name, field->name);
    scanner_.expect("=");
    fields.set(field->name, struct_field(field->kind));
    if (!scanner_.accept(",") && scanner_.peek() != '>') scanner_.expected("',' or '>'");
  }
  return builder_.record(layout.name, std::move(fields));
}

const Attribute* AttributeParser::struct_field(StructField::Kind kind) {
  switch (kind) {
    case StructField::Integer: return builder_.integer(scanner_.integer());
    case StructField::Integers: return builder_.integers(integers());
    case StructField::Sizes: return sizes("[", "]");
    case StructField::Float: return builder_.real(scanner_.numeral().to_double());
    default: return bare_attribute();
  }
}

const Attribute* AttributeParser::sizes(std::string_view open, std::string_view close) {
  std::vector<int64_t> values;
  // Older programs write -1 for `?`.
  scanner_.list(open, close,
                [&] { values.push_back(scanner_.accept("-1") ? kDynamic : scanner_.dimension()); });
  return builder_.integers(values);
}

const Attribute* AttributeParser::convolution_layout() {
  Dictionary fields;
  read_axis_roles(scanner_, builder_, kConvolutionRoles[0], fields);
  scanner_.expect("x");
  read_axis_roles(scanner_, builder_, kConvolutionRoles[1], fields);
  scanner_.expect("->");
  read_axis_roles(scanner_, builder_, kConvolutionRoles[2], fields);
  return builder_.record("stablehlo.conv", std::move(fields));
}

}  // namespace tenon::mlir
