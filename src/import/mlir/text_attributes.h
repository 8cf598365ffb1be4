// Reads the text of types and attributes, which contain one another.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "import/mlir/builder.h"
#include "import/mlir/scanner.h"
#include "import/mlir/structs.h"

namespace tenon::mlir {

class AttributeParser {
 public:
  AttributeParser(Scanner& scanner, Builder& builder) : scanner_(scanner), builder_(builder) {}

  const Type* type();
  Types types();         // a, b
  Types result_types();  // a, or (a, b)

  const Attribute* attribute();
  // As pretty forms and structs write values: no `: type` follows, and a bare word is an Enum.
  const Attribute* bare_attribute();
  void dictionary(Dictionary& into);
  std::string symbol();
  std::vector<int64_t> integers();

  // Each of these is written without its name in some pretty form.
  const Attribute* struct_body(const Struct& layout);  // <name = value, ...>
  const Attribute* convolution_layout();               // [b, 0, f]x[0, i, o]->[b, 0, f]
  const Attribute* mesh();                             // <["x"=2]>
  const Attribute* axis_names();                       // {"x", "y"}
  const Attribute* sharding();                         // <@mesh, [{"x"}, {}]>
  const Attribute* shardings();                        // [<...>, <...>]

  void define_alias(std::string_view name);  // after `#name =` or `!name =`

  // The {-# ... #-} at the end of a file holds the data of the dense_resource constants before it.
  void resource_section();
  void resolve_resources();

 private:
  const Attribute* stablehlo_mesh();     // <axes = [<name = "x", size = 2>]>
  const Attribute* groups_along_axes();  // <mesh = @mesh, axes = [#stablehlo.axis_ref<name = "x">]>
  void expect_field(std::string_view name);

  struct ResourceUse {
    Attribute* constant;
    std::string key;
    size_t position;
  };

  const Type* tensor_type();
  const Type* dialect_type();
  const Type* quantized_type();

  const Attribute* number();
  const Attribute* typed_array();
  const Attribute* dense();
  const Attribute* dense_resource();
  const Attribute* dialect_attribute();
  const Attribute* struct_field(StructField::Kind kind);
  const Attribute* sizes(std::string_view open, std::string_view close);

  Scanner& scanner_;
  Builder& builder_;
  std::unordered_map<std::string_view, const Type*> type_aliases_;
  std::unordered_map<std::string_view, const Attribute*> attribute_aliases_;
  std::unordered_map<std::string, std::string_view> resources_;
  std::vector<ResourceUse> resource_uses_;
};

}  // namespace tenon::mlir
