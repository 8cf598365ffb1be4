#include "import/aten/syntax.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "support/diagnostics.h"

namespace tenon::aten::syntax {
namespace {

using Json = nlohmann::json;

constexpr int64_t kSchemaVersion = 8;
constexpr int64_t kStridedLayout = 7;
constexpr int kMaxNesting = 64;

// A union is an object of one member.
struct Choice {
  explicit Choice(const Json& json) : name(only(json).key()), value(only(json).value()) {}

  static Json::const_iterator only(const Json& json) {
    if (!json.is_object() || json.size() != 1)
      fail({}, "found JSON of type {}, expected an object of one member", json.type_name());
    return json.begin();
  }

  const std::string& name;
  const Json& value;
};

// JSON has no numbers that are not finite, so those are text.
double read_real(const Json& json) {
  if (json == "Infinity") return HUGE_VAL;
  if (json == "-Infinity") return -HUGE_VAL;
  return json == "NaN" ? std::nan("") : json.get<double>();
}

Size read_size(const Json& json) {
  const Choice size(json);
  if (size.name == "as_int") return size.value.get<int64_t>();
  return size.value.at("expr_str").get<std::string>();
}

TensorType read_tensor_type(const Json& json) {
  TensorType type = {.element = element_type(json.at("dtype")),
                     .offset = read_size(json.value("storage_offset", Json{{"as_int", 0}})),
                     .is_strided = json.at("layout") == kStridedLayout};
  for (const Json& size : json.at("sizes")) type.sizes.push_back(read_size(size));
  for (const Json& stride : json.value("strides", Json::array()))
    type.strides.push_back(read_size(stride));
  if (!type.strides.empty() && type.sizes.size() != type.strides.size())
    fail({}, "a tensor has {} sizes and {} strides", type.sizes.size(), type.strides.size());
  return type;
}

Graph read_graph(const Json& json, int depth);

Argument read_argument(std::string_view kind, const Json& json, int depth) {
  using enum Argument::Kind;
  static const std::map<std::string_view, Argument::Kind> symbolic = {
      {"as_sym_int", SymInt}, {"as_sym_float", SymFloat}, {"as_sym_bool", SymBool}};
  if (depth > kMaxNesting) fail({}, "arguments are nested more than {} deep", kMaxNesting);
  if (kind == "as_none") return {None};
  if (kind == "as_tensor") return {Tensor, json.at("name")};
  if (kind == "as_int") return {.kind = Integer, .integer = json};
  if (kind == "as_bool") return {.kind = Bool, .integer = json.get<bool>()};
  if (kind == "as_float") return {.kind = Real, .real = read_real(json)};
  if (kind == "as_string") return {Text, json};
  if (kind == "as_scalar_type") return {.kind = ScalarType, .integer = json};
  if (kind == "as_complex") {
    return {.kind = Complex,
            .real = read_real(json.at("real")),
            .imaginary = read_real(json.at("imag"))};
  }
  if (kind == "as_graph") {
    return {.kind = Subgraph,
            .graph = std::make_shared<Graph>(read_graph(json.at("graph"), depth + 1))};
  }
  if (symbolic.contains(kind) || kind == "as_optional_tensor" || kind == "as_argument") {
    const Choice inner(json);
    if (inner.name == "as_name" && symbolic.contains(kind)) return {symbolic.at(kind), inner.value};
    return read_argument(inner.name, inner.value, depth + 1);
  }
  if (!kind.ends_with('s')) return {Other};
  Argument list = {List};
  for (const Json& item : json)
    list.items.push_back(read_argument(kind.substr(0, kind.size() - 1), item, depth + 1));
  return list;
}

Argument read_argument(const Json& json, int depth) {
  const Choice argument(json);
  return read_argument(argument.name, argument.value, depth);
}

// "torch.ops.aten.relu.default" is "relu".
std::string short_name(std::string_view target) {
  constexpr std::string_view kOps = "torch.ops.", kAten = "aten.", kDefault = ".default";
  if (!target.starts_with(kOps)) return fmt::format("python::{}", target);
  target.remove_prefix(kOps.size());
  if (target.ends_with(kDefault)) target.remove_suffix(kDefault.size());
  if (target.starts_with(kAten)) return std::string(target.substr(kAten.size()));
  const size_t dot = target.find('.');
  return fmt::format("{}::{}", target.substr(0, dot), target.substr(dot + 1));
}

// The innermost frame of a Python traceback, such as: File "/src/model.py", line 12, in forward
std::string origin_in(std::string_view trace) {
  constexpr std::string_view kFile = "File \"", kLine = "\", line ";
  const size_t line = trace.rfind(kLine), file = trace.rfind(kFile, line);
  if (line == trace.npos || file == trace.npos || file + kFile.size() > line) return "";
  const std::string_view path = trace.substr(file + kFile.size(), line - file - kFile.size());
  const std::string_view number = trace.substr(line + kLine.size());
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1),
                     number.substr(0, number.find_first_not_of("0123456789")));
}

Node read_node(const Json& json, int depth) {
  Node node = {.op = short_name(json.at("target").get<std::string>()),
               .origin = origin_in(json.at("metadata").value("stack_trace", ""))};
  for (const Json& input : json.at("inputs"))
    node.inputs.emplace_back(input.at("name"), read_argument(input.at("arg"), depth));
  for (const Json& each : json.at("outputs")) {
    Argument output = read_argument(each, depth);
    if (output.kind != Argument::List) output.items = {output};
    node.outputs.insert(node.outputs.end(), output.items.begin(), output.items.end());
  }
  if (!node.outputs.empty()) node.name = node.outputs[0].text;
  if (json.contains("name") && json["name"].is_string()) node.name = json["name"];
  return node;
}

Graph read_graph(const Json& json, int depth) {
  Graph graph;
  for (const Json& input : json.at("inputs")) graph.inputs.push_back(read_argument(input, depth));
  for (const Json& each : json.at("outputs")) graph.outputs.push_back(read_argument(each, depth));
  for (const Json& node : json.at("nodes")) graph.nodes.push_back(read_node(node, depth));
  for (const auto& [name, type] : json.at("tensor_values").items())
    graph.tensors[name] = read_tensor_type(type);
  for (const auto& [name, size] : json.at("sym_int_values").items())
    graph.integers[name] = read_size(size);
  return graph;
}

Role read_role(const Json& json) {
  using enum Role::Kind;
  static const std::map<std::string_view, std::pair<Role::Kind, const char*>> roles = {
      {"parameter", {Parameter, "parameter_name"}},
      {"tensor_constant", {Parameter, "tensor_constant_name"}},
      {"buffer", {Buffer, "buffer_name"}},
      {"buffer_mutation", {Update, "buffer_name"}},
      {"parameter_mutation", {Update, "parameter_name"}},
      {"user_input_mutation", {Update, "user_input_name"}},
  };
  const Choice role(json);
  if (const auto found = roles.find(role.name); found != roles.end())
    return {found->second.first, role.value.at(found->second.second)};
  if (role.name == "custom_obj") fail({}, "the program holds a TorchScript object");
  return {role.name == "constant_input" || role.name == "token" ? Unused : User};
}

std::optional<int64_t> read_bound(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<int64_t>());
}

Program read_whole(const Json& json) {
  if (const int64_t version = json.at("schema_version").at("major"); version != kSchemaVersion)
    fail({}, "the program has version {} of PyTorch's schema; Tenon reads {}", version,
         kSchemaVersion);
  const Json& module = json.at("graph_module");
  Program program = {read_graph(module.at("graph"), 0)};
  const Json& signature = module.at("signature");
  for (const Json& role : signature.at("input_specs")) program.inputs.push_back(read_role(role));
  for (const Json& role : signature.at("output_specs")) program.outputs.push_back(read_role(role));
  if (program.inputs.size() != program.graph.inputs.size() ||
      program.outputs.size() != program.graph.outputs.size())
    fail({}, "the program's signature does not match its graph");
  for (const auto& [symbol, range] : json.at("range_constraints").items())
    program.ranges[symbol] = {read_bound(range.at("min_val")), read_bound(range.at("max_val"))};
  return program;
}

}  // namespace

bool is_program(std::string_view start) { return start.starts_with(R"({"graph_module":)"); }

Program read_program(std::string_view json) {
  try {
    return read_whole(Json::parse(json));
  } catch (const Json::exception& error) {
    fail({}, "the PyTorch program is damaged: {}", error.what());
  }
}

std::optional<ElementType> element_type(int64_t number) {
  static const std::map<int64_t, std::string_view> names = {
      {1, "ui8"},           {2, "i8"},          {3, "i16"},
      {4, "i32"},           {5, "i64"},         {6, "f16"},
      {7, "f32"},           {8, "f64"},         {10, "complex<f32>"},
      {11, "complex<f64>"}, {12, "i1"},         {13, "bf16"},
      {28, "ui16"},         {29, "f8E4M3FN"},   {30, "f8E5M2"},
      {31, "f8E4M3FNUZ"},   {32, "f8E5M2FNUZ"}, {33, "f8E8M0FNU"},
      {34, "ui32"},         {35, "ui64"},
  };
  return names.contains(number) ? parse_element_type(names.at(number)) : std::nullopt;
}

std::string describe(const Node& node) {
  return fmt::format("{}{} ('{}'{}{})", node.op.find("::") == std::string::npos ? "aten." : "",
                     node.op, node.name, node.origin.empty() ? "" : ", at ", node.origin);
}

}  // namespace tenon::aten::syntax
