// The pieces of pretty forms that directives alone cannot describe.
#include <algorithm>
#include <array>

#include "import/mlir/elements.h"
#include "import/mlir/forms.h"

namespace tenon::mlir {
namespace {

bool accept_key(Scanner& scanner, std::string_view key) {
  if (!scanner.accept_keyword(key)) return false;
  scanner.expect("=");
  return true;
}

void expect_key(Scanner& scanner, std::string_view key) {
  scanner.expect_keyword(key);
  scanner.expect("=");
}

void optional_dictionary(TextParser& parser, Draft& draft) {
  if (parser.scanner.peek() == '{') parser.attributes.dictionary(draft.op.attributes);
}

// Where a region may follow, a keyword tells a dictionary from it.
void keyword_dictionary(TextParser& parser, Draft& draft) {
  if (parser.scanner.accept_keyword("attributes")) {
    parser.attributes.dictionary(draft.op.attributes);
  }
}

// What a short list of types says of the operands. It also sets the result types.
using TypeRule = Types (*)(Builder&, Draft&, Types);

void expect_type_count(const Draft& draft, const Types& types, size_t count) {
  if (types.size() != count) {
    fail(draft.op.location, "{} has a list of {} types; expected {}, or a function type",
         draft.op.name, types.size(), count);
  }
}

Types same_rule(Builder&, Draft& draft, Types types) {
  expect_type_count(draft, types, 1);
  draft.result_types = std::move(types);
  return Types(draft.op.operands.size(), draft.result_types[0]);
}

Types operands_rule(Builder&, Draft& draft, Types types) {
  const bool is_shared = types.size() == 1 && draft.op.name.starts_with("check.");
  return is_shared ? Types(draft.op.operands.size(), types[0]) : std::move(types);
}

Types pairwise_rule(Builder&, Draft& draft, Types types) {
  return draft.result_types = std::move(types);
}

Types select_rule(Builder&, Draft& draft, Types types) {
  expect_type_count(draft, types, 2);
  draft.result_types = {types[1]};
  types.push_back(types[1]);
  return types;
}

Types tuple_rule(Builder& builder, Draft& draft, Types types) {
  same_rule(builder, draft, std::move(types));
  const Type* tuple = draft.result_types[0];
  if (tuple->kind != Type::Tuple) fail({}, "expected a tuple type, found {}", tuple->spelling);
  return tuple->members;
}

Types complex_rule(Builder& builder, Draft& draft, Types types) {
  same_rule(builder, draft, std::move(types));
  const Type* result = draft.result_types[0];
  if (result->kind != Type::Tensor || !result->element.is_complex()) {
    fail({}, "expected a tensor of complex numbers, found {}", result->spelling);
  }
  const Type* part = builder.scalar(result->element == kComplex64 ? kF32 : kF64);
  return Types(2, builder.tensor(result->shape, part));
}

// `: (a, b) -> c`, `: a, b -> c`, or a list for the rule.
template <TypeRule rule>
void signature(TextParser& parser, Draft& draft) {
  Scanner& scanner = parser.scanner;
  scanner.expect(":");
  if (scanner.peek() == '(') return parser.apply_function_type(draft, parser.attributes.type());
  Types types = parser.attributes.types();
  if (scanner.accept("->")) {
    draft.result_types = parser.attributes.result_types();
  } else {
    types = rule(parser.builder, draft, std::move(types));
  }
  parser.check_operand_types(draft.op, types);
}

// With no operands these forms have no colon, and may have `()` in its place.
template <TypeRule rule>
void signature_of_operands(TextParser& parser, Draft& draft) {
  if (!draft.op.operands.empty()) return signature<rule>(parser, draft);
  if (parser.scanner.accept("(")) parser.scanner.expect(")");
}

std::vector<Parameter> parameters(TextParser& parser) {
  std::vector<Parameter> list;
  parser.scanner.list("(", ")", [&] { list.push_back(parser.parameter()); });
  return list;
}

void region(TextParser& parser, Draft& draft) {
  parser.region(draft.op,
                parser.scanner.peek() == '(' ? parameters(parser) : std::vector<Parameter>());
}

void composite_regions(TextParser& parser, Draft& draft) {
  if (!parser.scanner.accept("(")) return;
  parser.scanner.list_until(")", [&] { parser.region(draft.op); });
}

void symbol_name(TextParser& parser, Draft& draft) {
  draft.op.attributes.set("sym_name",
                          parser.builder.text(Attribute::String, parser.attributes.symbol()));
}

void visibility(TextParser& parser, Draft& draft) {
  for (std::string_view word : {"public", "private", "nested"}) {
    if (parser.scanner.accept_keyword(word)) {
      draft.op.attributes.set("sym_visibility", parser.builder.text(Attribute::String, word));
    }
  }
}

void module(TextParser& parser, Draft& draft) {
  if (parser.scanner.peek() == '@') symbol_name(parser, draft);
  keyword_dictionary(parser, draft);
  parser.region(draft.op);
}

// Returns the types of a function's arguments or results, and stores their attributes.
Types declare(Builder& builder, Operation& function, std::string_view attribute,
              const std::vector<Parameter>& list) {
  Types types;
  for (const Parameter& parameter : list) types.push_back(parameter.type);
  if (std::ranges::any_of(list, [](const Parameter& p) { return !p.attributes.entries.empty(); })) {
    Attributes records;
    for (const Parameter& parameter : list) {
      records.push_back(builder.record("", parameter.attributes));
    }
    function.attributes.set(attribute, builder.array(std::move(records)));
  }
  return types;
}

void function(TextParser& parser, Draft& draft) {
  Scanner& scanner = parser.scanner;
  Builder& builder = parser.builder;
  Operation& op = draft.op;
  visibility(parser, draft);
  symbol_name(parser, draft);
  const std::vector<Parameter> arguments = parameters(parser);
  std::vector<Parameter> results;
  if (scanner.accept("->")) {
    results = scanner.peek() == '(' ? parameters(parser)
                                    : std::vector{Parameter{.type = parser.attributes.type()}};
  }
  Types inputs = declare(builder, op, "arg_attrs", arguments);
  Types outputs = declare(builder, op, "res_attrs", results);
  op.attributes.set("function_type",
                    builder.type_ref(builder.function(std::move(inputs), std::move(outputs))));
  keyword_dictionary(parser, draft);

  if (scanner.peek() != '{') {
    op.regions.emplace_back();
    return;
  }
  parser.region(op, arguments);
  if (op.regions[0].operations.empty()) {
    fail(op.location, "@{} ends without a return", op.attributes.find("sym_name")->text);
  }
}

// private mutable @name(initial value) : type
void global(TextParser& parser, Draft& draft) {
  Scanner& scanner = parser.scanner;
  Dictionary& attributes = draft.op.attributes;
  visibility(parser, draft);
  if (scanner.accept_keyword("mutable")) attributes.set("is_mutable", parser.builder.unit());
  symbol_name(parser, draft);
  if (scanner.accept("(")) {
    attributes.set("value", parser.attributes.attribute());
    if (scanner.accept(":")) parser.attributes.type();
    scanner.expect(")");
  }
  scanner.expect(":");
  attributes.set("type", parser.builder.type_ref(parser.attributes.type()));
}

void mesh(TextParser& parser, Draft& draft) {
  draft.op.attributes.set("mesh", parser.attributes.mesh());
}

void sharding(TextParser& parser, Draft& draft) {
  draft.op.attributes.set("sharding", parser.attributes.sharding());
}

void shardings(TextParser& parser, Draft& draft) {
  for (std::string_view key : {"in_shardings", "out_shardings", "manual_axes"}) {
    expect_key(parser.scanner, key);
    draft.op.attributes.set(
        key, key == "manual_axes" ? parser.attributes.axis_names() : parser.attributes.shardings());
  }
}

// {attributes} value, or else the generic form under an unquoted name
void constant(TextParser& parser, Draft& draft) {
  if (parser.scanner.accept("(")) {
    parser.scanner.expect(")");
    const bool has_properties = parser.scanner.accept("<");
    optional_dictionary(parser, draft);
    if (has_properties) parser.scanner.expect(">");
    optional_dictionary(parser, draft);
    return signature<same_rule>(parser, draft);
  }
  optional_dictionary(parser, draft);
  const Attribute* value = parser.attributes.attribute();
  const Type* type = value->kind == Attribute::Bool ? parser.builder.scalar(kBool) : value->type;
  if (!type || value->kind == Attribute::TypeRef) {
    fail(draft.op.location, "{} needs a value with a type, such as dense<1> : tensor<i32>",
         draft.op.name);
  }
  draft.op.attributes.set("value", value);
  draft.result_types = {type};
}

// [start:limit, start:limit:stride]
void ranges(TextParser& parser, Draft& draft) {
  Scanner& scanner = parser.scanner;
  std::vector<int64_t> starts, limits, strides;
  scanner.list("[", "]", [&] {
    starts.push_back(scanner.integer());
    scanner.expect(":");
    limits.push_back(scanner.integer());
    strides.push_back(scanner.accept(":") ? scanner.integer() : 1);
  });
  draft.op.attributes.set("start_indices", parser.builder.integers(starts));
  draft.op.attributes.set("limit_indices", parser.builder.integers(limits));
  draft.op.attributes.set("strides", parser.builder.integers(strides));
}

// format = e5m10
void float_format(TextParser& parser, Draft& draft) {
  expect_key(parser.scanner, "format");
  parser.scanner.expect("e");
  draft.op.attributes.set("exponent_bits", parser.builder.integer(parser.scanner.integer()));
  parser.scanner.expect("m");
  draft.op.attributes.set("mantissa_bits", parser.builder.integer(parser.scanner.integer()));
}

// batching_dims = [0] x [0], contracting_dims = [2] x [1]
void dot_dimensions(TextParser& parser, Draft& draft) {
  Dictionary fields;
  auto read_pair = [&](std::string_view lhs, std::string_view rhs) {
    fields.set(lhs, parser.builder.integers(parser.attributes.integers()));
    parser.scanner.expect("x");
    fields.set(rhs, parser.builder.integers(parser.attributes.integers()));
    parser.scanner.accept(",");
  };
  if (accept_key(parser.scanner, "batching_dims")) {
    read_pair("lhs_batching_dimensions", "rhs_batching_dimensions");
  }
  expect_key(parser.scanner, "contracting_dims");
  read_pair("lhs_contracting_dimensions", "rhs_contracting_dimensions");
  draft.op.attributes.set("dot_dimension_numbers",
                          parser.builder.record("stablehlo.dot", std::move(fields)));
}

void algorithm(TextParser& parser, Draft& draft) {
  if (!accept_key(parser.scanner, "algorithm")) return;
  draft.op.attributes.set("algorithm",
                          parser.attributes.struct_body(*find_struct("stablehlo.dot_algorithm")));
}

void convolution_layout(TextParser& parser, Draft& draft) {
  expect_key(parser.scanner, "dim_numbers");
  const bool is_raw = parser.scanner.peek() == '<';
  draft.op.attributes.set("dimension_numbers",
                          is_raw ? parser.attributes.struct_body(*find_struct("stablehlo.conv"))
                                 : parser.attributes.convolution_layout());
  parser.scanner.expect(",");
}

// [[low, high], ...]
const Attribute* padding(TextParser& parser) {
  std::vector<int64_t> amounts;
  parser.scanner.list("[", "]", [&] {
    const std::vector<int64_t> pair = parser.attributes.integers();
    if (pair.size() != 2) fail({}, "a padding has {} numbers; expected low and high", pair.size());
    amounts.insert(amounts.end(), pair.begin(), pair.end());
  });
  const Type* type =
      parser.builder.tensor({std::ssize(amounts) / 2, 2}, parser.builder.scalar(kI64));
  Tensor storage = make_storage(type, false);
  std::ranges::copy(std::as_bytes(std::span(amounts)), storage.bytes().begin());
  return parser.builder.add(make_elements(type, std::move(storage)));
}

const Attribute* flags(TextParser& parser) {
  Attributes items;
  parser.scanner.list("[", "]", [&] {
    const Attribute* flag = parser.attributes.bare_attribute();
    items.push_back(flag->kind == Attribute::Integer ? parser.builder.boolean(flag->integer != 0)
                                                     : flag);
  });
  return parser.builder.array(std::move(items));
}

const Attribute* integer_list(TextParser& parser) {
  return parser.builder.integers(parser.attributes.integers());
}

// window = {stride = [1], pad = [[0, 0]], ...}
void window(TextParser& parser, Draft& draft) {
  struct Field {
    std::string_view key;
    std::string_view attribute;
    const Attribute* (*read)(TextParser&);
  };
  static constexpr auto kFields = std::to_array<Field>({
      {"stride", "window_strides", integer_list},
      {"pad", "padding", padding},
      {"lhs_dilate", "lhs_dilation", integer_list},
      {"rhs_dilate", "rhs_dilation", integer_list},
      {"reverse", "window_reversal", flags},
  });
  Scanner& scanner = parser.scanner;
  expect_key(scanner, "window");
  scanner.expect("{");
  while (!scanner.accept("}")) {
    const auto* field = std::ranges::find(kFields, scanner.peek_word(), &Field::key);
    if (field == kFields.end()) scanner.expected("stride, pad, lhs_dilate, rhs_dilate or reverse");
    expect_key(scanner, field->key);
    if (draft.op.attributes.find(field->attribute)) fail({}, "the window has {} twice", field->key);
    draft.op.attributes.set(field->attribute, field->read(parser));
    scanner.accept(",");
  }
}

// The region that `applies stablehlo.add` stands for.
Region applied_region(Builder& builder, const Operation& reduce, std::string_view written) {
  static constexpr auto kCommutative = std::to_array<std::string_view>(
      {"stablehlo.add", "stablehlo.multiply", "stablehlo.minimum", "stablehlo.maximum",
       "stablehlo.and", "stablehlo.or", "stablehlo.xor"});
  const Form* form = find_form(written);
  if (!form || std::ranges::count(kCommutative, form->name) == 0) {
    fail(reduce.location, "reduce applies {}; expected a commutative op of two operands", written);
  }
  if (reduce.operands.size() != 2) {
    fail(reduce.location, "reduce with `applies` has {} inputs; expected 1",
         reduce.operands.size() / 2);
  }
  const Type* type = builder.tensor({}, builder.element_of(reduce.operands[0]->type));
  Operation& combine = builder.operation(form->name, reduce.location);
  combine.operands = {&builder.argument(type, "%lhs", reduce.location),
                      &builder.argument(type, "%rhs", reduce.location)};
  Operation& yield = builder.operation("stablehlo.return", reduce.location);
  yield.operands = {&builder.result(combine, type, "%combined")};
  return {combine.operands, {&combine, &yield}};
}

// (%a init: %x), (%b init: %y) across dimensions = [1] : type reducer(%a0, %a1) (%b0, %b1) {...}
void reduce(TextParser& parser, Draft& draft) {
  Scanner& scanner = parser.scanner;
  Operation& op = draft.op;
  std::vector<const Value*> initial_values;
  while (scanner.accept("(")) {
    op.operands.push_back(parser.operand());
    scanner.expect_keyword("init");
    scanner.expect(":");
    initial_values.push_back(parser.operand());
    scanner.expect(")");
    scanner.accept(",");
  }
  op.operands.insert(op.operands.end(), initial_values.begin(), initial_values.end());
  if (scanner.accept_keyword("applies")) {
    op.regions.push_back(applied_region(parser.builder, op, scanner.word("an op")));
  }
  scanner.expect_keyword("across");
  expect_key(scanner, "dimensions");
  op.attributes.set("dimensions", integer_list(parser));
  optional_dictionary(parser, draft);
  signature<same_rule>(parser, draft);
  if (!op.regions.empty()) return;

  scanner.expect_keyword("reducer");
  std::vector<Parameter> left, right;
  while (scanner.accept("(")) {
    left.push_back(parser.parameter());
    scanner.expect(",");
    right.push_back(parser.parameter());
    scanner.expect(")");
  }
  left.insert(left.end(), right.begin(), right.end());
  parser.region(op, left);
}

// (%i = %start, ...) : types cond {...} do {...}
void while_loop(TextParser& parser, Draft& draft) {
  Scanner& scanner = parser.scanner;
  std::vector<Parameter> carried;
  scanner.list("(", ")", [&] {
    const std::string_view name = scanner.sigil_name('%', "the name of a loop variable");
    carried.push_back({name, scanner.last_position()});
    scanner.expect("=");
    draft.op.operands.push_back(parser.operand());
    carried.back().type = draft.op.operands.back()->type;
  });
  signature_of_operands<pairwise_rule>(parser, draft);
  keyword_dictionary(parser, draft);
  for (std::string_view keyword : {"cond", "do"}) {
    scanner.expect_keyword(keyword);
    parser.region(draft.op, carried);
  }
}

// (%inputs) inits(%carries)
void scan_operands(TextParser& parser, Draft& draft) {
  std::vector<const Value*>& operands = draft.op.operands;
  auto read_group = [&] {
    const int64_t before = std::ssize(operands);
    parser.scanner.list("(", ")", [&] { operands.push_back(parser.operand()); });
    return std::ssize(operands) - before;
  };
  const int64_t inputs = read_group();
  parser.scanner.expect_keyword("inits");
  const std::array sizes = {inputs, read_group()};
  draft.op.attributes.set("operandSegmentSizes", parser.builder.integers(sizes));
}

constexpr auto kClauses = std::to_array<std::pair<std::string_view, Clause>>({
    {"{}", optional_dictionary},
    {":complex", signature<complex_rule>},
    {":operands", signature_of_operands<operands_rule>},
    {":pairwise", signature_of_operands<pairwise_rule>},
    {":same", signature<same_rule>},
    {":select", signature<select_rule>},
    {":tuple", signature<tuple_rule>},
    {"<algorithm>", algorithm},
    {"<attributes>", keyword_dictionary},
    {"<composite_regions>", composite_regions},
    {"<constant>", constant},
    {"<convolution_layout>", convolution_layout},
    {"<dot_dimensions>", dot_dimensions},
    {"<float_format>", float_format},
    {"<function>", function},
    {"<global>", global},
    {"<mesh>", mesh},
    {"<module>", module},
    {"<ranges>", ranges},
    {"<reduce>", reduce},
    {"<region>", region},
    {"<scan>", scan_operands},
    {"<sharding>", sharding},
    {"<shardings>", shardings},
    {"<while>", while_loop},
    {"<window>", window},
});

}  // namespace

Clause find_clause(std::string_view directive) {
  for (auto [name, clause] : kClauses) {
    if (name == directive) return clause;
  }
  TENON_BUG("no clause is called {}", directive);
}

}  // namespace tenon::mlir
