// The part of AttributeParser that reads meshes and shardings.
#include "import/mlir/elements.h"
#include "import/mlir/text_attributes.h"

namespace tenon::mlir {

const Attribute* AttributeParser::mesh() {
  scanner_.expect("<");
  Attributes axes;
  scanner_.list("[", "]", [&] {
    const std::string name = scanner_.string();
    scanner_.expect("=");
    axes.push_back(builder_.mesh_axis(name, scanner_.integer()));
  });
  std::vector<int64_t> devices;
  if (scanner_.accept(",")) {
    expect_field("device_ids");
    devices = integers();
  }
  scanner_.expect(">");
  return builder_.mesh(builder_.array(std::move(axes)), builder_.integers(devices));
}

const Attribute* AttributeParser::stablehlo_mesh() {
  scanner_.expect("<");
  expect_field("axes");
  Attributes axes;
  scanner_.list("[", "]", [&] {
    if (scanner_.peek() == '#') scanner_.sigil_name('#', "an axis");
    scanner_.expect("<");
    expect_field("name");
    const std::string name = scanner_.string();
    scanner_.expect(",");
    expect_field("size");
    axes.push_back(builder_.mesh_axis(name, scanner_.integer()));
    scanner_.expect(">");
  });
  const Attribute* devices = builder_.array({});
  if (scanner_.accept(",")) {
    expect_field("device_ids");
    devices = as_list(builder_, attribute());
  }
  scanner_.expect(">");
  return builder_.mesh(builder_.array(std::move(axes)), devices);
}

const Attribute* AttributeParser::groups_along_axes() {
  scanner_.expect("<");
  expect_field("mesh");
  const Attribute* mesh = attribute();
  scanner_.expect(",");
  expect_field("axes");
  Attributes names;
  scanner_.list("[", "]", [&] {
    if (scanner_.peek() != '#') {  // valid, but it names no axis
      attribute();
      names.push_back(builder_.text(Attribute::Other, ""));
      return;
    }
    scanner_.sigil_name('#', "an axis");
    scanner_.expect("<");
    expect_field("name");
    const std::string name = scanner_.string();
    const bool is_part = scanner_.accept(",");
    if (is_part) {
      scanner_.through('>');
    } else {
      scanner_.expect(">");
    }
    names.push_back(builder_.text(is_part ? Attribute::Other : Attribute::String, name));
  });
  scanner_.expect(">");
  return builder_.groups_along_axes(mesh, builder_.array(std::move(names)));
}

void AttributeParser::expect_field(std::string_view name) {
  scanner_.expect_keyword(name);
  scanner_.expect("=");
}

const Attribute* AttributeParser::axis_names() {
  Attributes names;
  scanner_.list("{", "}", [&] {
    if (scanner_.accept("?")) return names.push_back(builder_.unit());
    const std::string name = scanner_.string();
    const bool is_part = scanner_.accept(":");
    if (is_part) {
      scanner_.bracketed();
      scanner_.integer();
    }
    names.push_back(builder_.text(is_part ? Attribute::Other : Attribute::String, name));
  });
  return builder_.array(std::move(names));
}

const Attribute* AttributeParser::sharding() {
  Dictionary fields;
  scanner_.expect("<");
  fields.set("mesh",
             scanner_.accept_keyword("mesh") ? mesh() : builder_.text(Attribute::Symbol, symbol()));
  scanner_.expect(",");
  Attributes dimensions;
  scanner_.list("[", "]", [&] {
    dimensions.push_back(axis_names());
    if (!scanner_.peek_word().empty()) scanner_.word("a priority");
  });
  fields.set("dimensions", builder_.array(std::move(dimensions)));
  while (scanner_.accept(",")) {
    if (scanner_.word("replicated or unreduced") == "unreduced")
      fields.set("unreduced", builder_.unit());
    scanner_.expect("=");
    if (!scanner_.peek_word().empty()) scanner_.word("a reduction");
    scanner_.bracketed();
  }
  scanner_.expect(">");
  return builder_.record("sdy.sharding", std::move(fields));
}

const Attribute* AttributeParser::shardings() {
  Attributes all;
  scanner_.list("[", "]", [&] { all.push_back(sharding()); });
  return builder_.array(std::move(all));
}

}  // namespace tenon::mlir
