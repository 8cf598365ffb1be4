#include "import/aten/syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "import/aten/trees.h"
#include "support/checked.h"

namespace tenon::aten::syntax {
namespace {

using Json = nlohmann::json;

constexpr int64_t kSchemaVersion = 8;
constexpr int64_t kStridedLayout = 7;
constexpr int kMaxNesting = 64;
constexpr std::string_view kWithTensors = R"({"stored_tensors":)";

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

int64_t read_integer(const Json& json) {
  if (!json.is_number_integer())
    fail({}, "found JSON of type {}, expected an integer", json.type_name());
  return json.get<int64_t>();
}

// Null if it is absent. Unlike Json::value, this copies nothing.
const Json& optional_member(const Json& json, const char* name) {
  static const Json absent;
  return json.contains(name) ? json[name] : absent;
}

// A condition that is constant is negative unless it holds, as the Dim of any other is.
Size read_size(const Json& json) {
  const Choice size(json);
  if (size.name == "as_int") return read_integer(size.value);
  if (size.name == "as_bool") return size.value.get<bool>() ? 0 : -1;
  return size.value.at("expr_str").get<std::string>();
}

std::optional<int64_t> traced_value(const Json& json) {
  const Json& size = json.contains("as_expr") ? optional_member(json["as_expr"], "hint") : json;
  return size.contains("as_int") ? std::optional(read_integer(size["as_int"])) : std::nullopt;
}

decltype(TensorType::walk) read_walk(const Json& sizes, const Json& strides) {
  std::vector<std::pair<int64_t, int64_t>> loops;
  for (size_t a = 0; a < strides.size(); ++a) {
    const auto count = traced_value(sizes.at(a)), step = traced_value(strides.at(a));
    if (!count || !step) return std::nullopt;
    if (*count == 1) continue;
    if (loops.empty() || loops.back().second != checked_multiply(*count, *step))
      loops.emplace_back(1, 0);
    loops.back() = {checked_multiply(loops.back().first, *count), *step};
  }
  return loops;
}

TensorType read_tensor_type(const Json& json) {
  TensorType type = {.element = element_type(read_integer(json.at("dtype"))),
                     .is_strided = json.at("layout") == kStridedLayout};
  for (const Json& size : json.at("sizes")) type.sizes.push_back(read_size(size));
  if (!json.contains("strides")) return type;
  for (const Json& stride : json["strides"]) type.strides.push_back(read_size(stride));
  if (type.sizes.size() != type.strides.size())
    fail({}, "a tensor has {} sizes and {} strides", type.sizes.size(), type.strides.size());
  type.offset = read_size(json.at("storage_offset"));
  type.walk = read_walk(json["sizes"], json["strides"]);
  return type;
}

Json write_tensor_type(const TensorType& type) {
  const auto write_size = [](const Size& size) {
    return Json{{"as_int", std::get<int64_t>(size)}};
  };
  int64_t dtype = 0;
  while (element_type(dtype) != type.element) ++dtype;
  Json json = {{"dtype", dtype},
               {"layout", kStridedLayout},
               {"sizes", Json::array()},
               {"strides", Json::array()},
               {"storage_offset", write_size(type.offset)}};
  for (const Size& size : type.sizes) json["sizes"].push_back(write_size(size));
  for (const Size& stride : type.strides) json["strides"].push_back(write_size(stride));
  return json;
}

Graph read_graph(const Json& json, int depth);

Argument read_argument(std::string_view kind, const Json& json, int depth) {
  using enum Argument::Kind;
  static const std::map<std::string_view, Argument::Kind> symbolic = {
      {"as_sym_int", SymInt}, {"as_sym_float", SymFloat}, {"as_sym_bool", SymBool}};
  if (depth > kMaxNesting) fail({}, "arguments are nested more than {} deep", kMaxNesting);
  if (kind == "as_none") return {None};
  if (kind == "as_tensor") return {Tensor, json.at("name")};
  if (kind == "as_int" && json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX)
    return {.kind = Unsigned, .integer = read_integer(json)};
  if (kind == "as_int") return {.kind = Integer, .integer = read_integer(json)};
  if (kind == "as_bool") return {.kind = Bool, .integer = json.get<bool>()};
  if (kind == "as_float") return {.kind = Real, .real = read_real(json)};
  if (kind == "as_string") return {Text, json};
  if (kind == "as_scalar_type") return {.kind = ScalarType, .integer = read_integer(json)};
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
    const Argument output = read_argument(each, depth);
    if (output.kind != Argument::List) node.outputs.push_back(output);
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
    graph.formulas[name] = read_size(size);
  for (const auto& [name, condition] : optional_member(json, "sym_bool_values").items())
    graph.formulas[name] = read_size(condition);
  return graph;
}

Role read_role(const Json& json) {
  using enum Role::Kind;
  static const std::map<std::string_view, std::pair<Role::Kind, const char*>> roles = {
      {"parameter", {Stored, "parameter_name"}},
      {"tensor_constant", {Stored, "tensor_constant_name"}},
      {"buffer", {Stored, "buffer_name"}},
      {"buffer_mutation", {Update, "buffer_name"}},
      {"parameter_mutation", {Update, "parameter_name"}},
      {"user_input_mutation", {Update, "user_input_name"}},
  };
  const Choice role(json);
  if (const auto found = roles.find(role.name); found != roles.end())
    return {found->second.first, role.value.at(found->second.second)};
  if (role.name == "custom_obj")
    fail({}, "the program holds a custom object, which is pickled, and Tenon never unpickles");
  return {role.name == "token" ? Token : User};
}

std::vector<Role> read_roles(const Json& json, const std::vector<std::string>& users_names) {
  std::vector<Role> roles;
  for (const Json& role : json) roles.push_back(read_role(role));
  if (std::ranges::count(roles, Role::User, &Role::kind) != std::ssize(users_names)) return roles;
  for (auto name = users_names.begin(); Role& role : roles) {
    if (role.kind == Role::User) role.name = *name++;
  }
  return roles;
}

std::optional<int64_t> read_bound(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(read_integer(json));
}

Program read_whole(const Json& json) {
  const int64_t version = read_integer(json.at("schema_version").at("major"));
  if (version != kSchemaVersion)
    fail({}, "the program has version {} of PyTorch's schema; Tenon reads {}", version,
         kSchemaVersion);
  const Json& module = json.at("graph_module");
  const Json& signature = module.at("signature");
  Program program = {read_graph(module.at("graph"), 0),
                     read_roles(signature.at("input_specs"), argument_names(module)),
                     read_roles(signature.at("output_specs"), result_names(module))};
  if (program.inputs.size() != program.graph.inputs.size() ||
      program.outputs.size() != program.graph.outputs.size())
    fail({}, "the program's signature does not match its graph");
  for (const auto& [symbol, range] : json.at("range_constraints").items())
    program.ranges[symbol] = {read_bound(range.at("min_val")), read_bound(range.at("max_val"))};
  for (const Json& guard : optional_member(json, "guards_code")) program.guards.push_back(guard);
  return program;
}

auto read_json(std::string_view text, auto read) try {
  return read(Json::parse(text));
} catch (const Json::exception& error) {
  fail({}, "the PyTorch program is damaged: {:.300}", error.what());
}

}  // namespace

bool is_bare_graph(std::string_view start) { return start.starts_with(R"({"graph_module":)"); }

bool is_program(std::string_view start) {
  return is_bare_graph(start) || start.starts_with(kWithTensors);
}

// A line of JSON that lists the tensors, their bytes, and then the program.
std::string write_with_tensors(std::string_view json, const StoredTensors& tensors) {
  Json list = Json::object();
  for (const auto& [name, tensor] : tensors) {
    list[name] = {{"type", write_tensor_type(tensor.type)},
                  {"is_updated", tensor.is_updated},
                  {"bytes", tensor.bytes.size()}};
    if (tensor.weight) list[name]["weight"] = *tensor.weight;
  }
  std::string text = fmt::format("{}{}}}\n", kWithTensors, list.dump());
  for (const auto& [name, tensor] : tensors) text += tensor.bytes;
  return text += json;
}

Program read_program(std::string_view text) {
  const auto take = [&](size_t count) {
    if (count > text.size()) fail({}, "the PyTorch program is cut short");
    return std::exchange(text, text.substr(count)).substr(0, count);
  };
  StoredTensors tensors;
  if (text.starts_with(kWithTensors)) {
    read_json(take(text.find('\n') + 1), [&](const Json& json) {
      for (const auto& [name, entry] : json.at("stored_tensors").items()) {
        StoredTensor& tensor = tensors[name] = {.type = read_tensor_type(entry.at("type")),
                                                .is_updated = entry.at("is_updated"),
                                                .bytes = take(read_integer(entry.at("bytes")))};
        if (entry.contains("weight")) tensor.weight = entry["weight"].get<std::string>();
      }
    });
  }
  Program program = read_json(text, read_whole);
  program.tensors = std::move(tensors);
  return program;
}

StoredTensors read_tensor_list(std::string_view json) {
  return read_json(json, [](const Json& list) {
    StoredTensors tensors;
    for (const auto& [name, entry] : list.at("config").items()) {
      StoredTensor& tensor =
          tensors[name] = {.file = entry.at("path_name"), .is_pickled = entry.at("use_pickle")};
      if (!tensor.is_pickled) tensor.type = read_tensor_type(entry.at("tensor_meta"));
    }
    return tensors;
  });
}

std::vector<const Argument*> operands(const Node& node) {
  std::vector<const Argument*> all;
  for (const auto& [name, given] : node.inputs) {
    if (given.kind != Argument::List) all.push_back(&given);
    for (const Argument& item : given.items) all.push_back(&item);
  }
  return all;
}

bool lie_alike(const Graph& graph, const std::string& first, const std::string& second) {
  if (!graph.tensors.contains(first) || !graph.tensors.contains(second)) return false;
  const TensorType &a = graph.tensors.at(first), &b = graph.tensors.at(second);
  return a.element == b.element && (!a.walk || !b.walk || a.walk == b.walk);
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
