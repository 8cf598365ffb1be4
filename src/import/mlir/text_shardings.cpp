// The part of AttributeParser that reads Shardy's attributes.
#include "import/mlir/text_attributes.h"

namespace tenon::mlir {

const Attribute* AttributeParser::mesh() {
  scanner_.expect("<");
  Attributes axes;
  scanner_.list("[", "]", [&] {
    const Attribute* name = builder_.text(Attribute::String, scanner_.string());
    scanner_.expect("=");
    const Attribute* size = builder_.integer(scanner_.integer());
    axes.push_back(builder_.record("sdy.mesh_axis", {{{"name", name}, {"size", size}}}));
  });
  std::vector<int64_t> devices;
  if (scanner_.accept(",")) {
    scanner_.expect_keyword("device_ids");
    scanner_.expect("=");
    devices = integers();
  }
  scanner_.expect(">");
  return builder_.record("sdy.mesh", {{{"axes", builder_.array(std::move(axes))},
                                       {"device_ids", builder_.integers(devices)}}});
}

const Attribute* AttributeParser::axis_names() {
  Attributes names;
  scanner_.list("{", "}", [&] {
    if (scanner_.accept("?")) return;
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
