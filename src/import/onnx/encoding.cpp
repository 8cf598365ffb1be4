#include "import/onnx/encoding.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace tenon::onnx {
namespace {

using syntax::kInt64Type;
using syntax::kStringType;

// What these give is strings if what they take is.
constexpr std::string_view kMovers =
    " ArrayFeatureExtractor Compress Concat ConcatFromSequence Expand Flatten Gather "
    "GatherElements GatherND Identity Optional OptionalGetElement Reshape ReverseSequence "
    "ScatterElements ScatterND SequenceAt SequenceConstruct SequenceErase SequenceInsert Slice "
    "Split SplitToSequence Squeeze Tile Transpose Unsqueeze Unstack Where ";
constexpr std::string_view kReaders =
    " CategoryMapper Equal LabelEncoder OneHotEncoder OptionalHasElement SequenceLength Shape Size "
    "Stack ";

bool is_among(std::string_view op, std::string_view ops) {
  return ops.find(fmt::format(" {} ", op)) != std::string_view::npos;
}

std::string json_list(const std::vector<std::string_view>& texts) {
  std::vector<std::string> quoted;
  for (const std::string_view text : texts) {
    std::string& escaped = quoted.emplace_back("\"");
    for (const unsigned char c : text) {
      const bool is_plain = c >= ' ' && c != '"' && c != '\\';
      escaped += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\u{:04x}", c);
    }
    escaped += '"';
  }
  return fmt::format("[{}]", fmt::join(quoted, ","));
}

syntax::Attribute* attribute_named(syntax::Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &syntax::Attribute::name);
  return found == node.attributes.end() ? nullptr : &*found;
}

void rename_attribute(syntax::Node& node, std::string_view from, std::string_view to) {
  if (syntax::Attribute* attribute = attribute_named(node, from)) attribute->name = to;
}

// CategoryMapper and the first LabelEncoder map either way. This states them as later ones would.
void fix_direction(syntax::Node& node, bool takes_strings) {
  if (const syntax::Attribute* classes = attribute_named(node, "classes_strings")) {
    syntax::Attribute positions = {.name = "cats_int64s"};
    positions.integers.resize(classes->texts.size());
    std::iota(positions.integers.begin(), positions.integers.end(), 0);
    rename_attribute(node, "classes_strings", "cats_strings");
    node.attributes.push_back(std::move(positions));
  }
  rename_attribute(node, "cats_strings", takes_strings ? "keys_strings" : "values_strings");
  rename_attribute(node, "cats_int64s", takes_strings ? "values_int64s" : "keys_int64s");
}

class Encoder {
 public:
  explicit Encoder(syntax::Model& model) : model_(model) {
    std::vector<syntax::Declaration> inputs;
    for (const syntax::Declaration& input : model.graph.inputs) declare(input, inputs);
    model.graph.inputs = std::move(inputs);
    encode(model.graph);

    const std::string table = json_list(table_);
    for (auto* ports : {&model.graph.inputs, &model.graph.outputs}) {
      for (syntax::Declaration& port : *ports) {
        if (strings_.contains(port.name) && port.format.ends_with("})")) {  // of a container
          port.format.insert(port.format.size() - 2, fmt::format(R"(,"strings":{})", table));
        } else if (strings_.contains(port.name)) {
          port.format = fmt::format("strings({})", table);
        } else if (maps_.contains(port.name)) {
          port.format = fmt::format("map({})", maps_.at(port.name).has_strings ? table : "null");
        } else if (zipped_.contains(port.name)) {
          port = {.name = port.name, .format = fmt::format("maps({})", zipped_.at(port.name))};
        }
      }
    }
  }

 private:
  struct Map {
    std::string_view keys;
    bool has_strings;
  };

  void declare(syntax::Declaration input, std::vector<syntax::Declaration>& inputs) {
    if (input.kind == "tensor" && input.type == kStringType) {
      input.type = kInt64Type;
      strings_.insert(input.name);
    }
    if (input.kind != "map" || input.containers.size() != 1) return inputs.push_back(input);
    const std::string_view keys = model_.keep(fmt::format("{}.keys", input.name));
    const std::vector<syntax::Dimension> shape = {
        {.name = model_.keep(fmt::format("len({})", input.name))}};
    maps_[input.name] = {keys, input.containers[0].key_type == kStringType};
    inputs.push_back({.name = input.name, .type = input.type, .shape = shape});
    inputs.push_back({.name = keys, .type = kInt64Type, .shape = shape});
  }

  std::vector<int64_t> numbers_of(const std::vector<std::string_view>& texts) {
    std::vector<int64_t> numbers;
    for (const std::string_view text : texts) {
      const auto [known, is_new] = numbers_.try_emplace(text, std::ssize(table_));
      if (is_new) table_.push_back(text);
      numbers.push_back(known->second);
    }
    return numbers;
  }

  // Each says whether it found strings.
  bool encode(syntax::Tensor& tensor) {
    if (tensor.type != kStringType) return false;
    tensor.type = kInt64Type;
    tensor.integers = numbers_of(tensor.texts);
    return true;
  }

  bool encode(syntax::Graph& graph) {
    for (syntax::Tensor& tensor : graph.initializers) {
      if (encode(tensor)) strings_.insert(tensor.name);
    }
    for (syntax::Node& node : graph.nodes) encode(node);
    bool gives_strings = false;
    for (syntax::Declaration& output : graph.outputs) {
      if (!strings_.contains(output.name)) continue;
      if (output.type == kStringType) output.type = kInt64Type;
      gives_strings = true;
    }
    return gives_strings;
  }

  bool encode(syntax::Node& node, std::string_view name) {
    syntax::Attribute* attribute = attribute_named(node, name);
    if (!attribute) return false;
    if (attribute->tensor) return encode(*attribute->tensor);
    if (!attribute->texts.empty()) attribute->integers = numbers_of(attribute->texts);
    return !attribute->texts.empty();
  }

  void encode(syntax::Node& node) {
    const auto is_string = [&](std::string_view name) { return strings_.contains(name); };
    const bool takes_strings = std::ranges::any_of(node.inputs, is_string);
    const bool casts_to_strings = node.op == "Cast" && attribute_named(node, "to") &&
                                  attribute_named(node, "to")->integers == std::vector{kStringType};
    if (takes_strings && casts_to_strings) {
      node.op = "Identity";
      node.attributes.clear();
    }
    if (takes_strings && !is_among(node.op, kMovers) && !is_among(node.op, kReaders))
      fail({}, "{} takes strings, which Tenon can only move, compare and look up", describe(node));
    pass_maps(node);
    encode_subgraphs(node);

    if (takes_strings && is_among(node.op, kMovers))
      strings_.insert(node.outputs.begin(), node.outputs.end());
    const bool makes_strings = node.op == "Constant"         ? encode_constant(node)
                               : node.domain == "ai.onnx.ml" ? encode_tables(node, takes_strings)
                                                             : encode_member_type(node);
    if (makes_strings && !node.outputs.empty()) strings_.insert(node.outputs[0]);
    strings_.erase("");
  }

  void encode_subgraphs(syntax::Node& node) {
    for (syntax::Attribute& attribute : node.attributes) {
      if (!attribute.graph) continue;
      auto graph = std::make_shared<syntax::Graph>(*attribute.graph);
      if (encode(*graph) && node.op != "If")
        fail({}, "{} has a graph that gives strings, which Tenon allows only in If",
             describe(node));
      for (size_t i = 0; i < std::min(graph->outputs.size(), node.outputs.size()); ++i) {
        if (strings_.contains(graph->outputs[i].name)) strings_.insert(node.outputs[i]);
      }
      attribute.graph = std::move(graph);
    }
  }

  static bool encode_member_type(syntax::Node& node) {
    syntax::Attribute* type = attribute_named(node, "dtype");
    if (!is_among(node.op, " SequenceEmpty Stack ") || !type ||
        type->integers != std::vector{kStringType})
      return false;
    type->integers = {kInt64Type};
    return true;
  }

  bool encode_constant(syntax::Node& node) {
    const bool has_strings =
        encode(node, "value") || encode(node, "value_string") || encode(node, "value_strings");
    rename_attribute(node, "value_string", "value_int");
    rename_attribute(node, "value_strings", "value_ints");
    return has_strings;
  }

  bool encode_tables(syntax::Node& node, bool takes_strings) {
    if (node.op == "CategoryMapper" || node.op == "LabelEncoder")
      fix_direction(node, takes_strings);
    const bool has_string_keys = encode(node, "keys_strings") || encode(node, "keys_tensor") ||
                                 encode(node, "cats_strings") || encode(node, "string_vocabulary");
    if (!node.inputs.empty() && maps_.contains(node.inputs[0]))
      takes_strings = maps_.at(node.inputs[0]).has_strings;
    if (has_string_keys != takes_strings && !is_among(node.op, kMovers)) {
      fail({}, "{} looks up {} among {}", describe(node), takes_strings ? "strings" : "numbers",
           has_string_keys ? "strings" : "numbers");
    }
    if (encode(node, "classlabels_strings")) return node.op != "ZipMap";
    if (!encode(node, "values_strings") && !encode(node, "values_tensor")) return false;
    rename_attribute(node, "values_tensor", "values_strings");
    if (!attribute_named(node, "default_string"))
      node.attributes.push_back({.name = "default_string", .texts = {"_Unused"}});
    encode(node, "default_tensor");
    encode(node, "default_string");
    return true;
  }

  void pass_maps(syntax::Node& node) {
    if (node.inputs.empty() || node.outputs.empty()) return;
    const std::string_view first = node.inputs[0], made = node.outputs[0];
    if (node.op == "CastMap" || node.op == "DictVectorizer") {
      if (!maps_.contains(first)) fail({}, "{} has to take a map that is an input", describe(node));
      return node.inputs.push_back(maps_.at(first).keys);
    }
    if (node.op == "Identity" && zipped_.contains(first)) {
      zipped_[made] = zipped_.at(first);
      return;
    }
    for (const std::string_view input : node.inputs) {
      if (maps_.contains(input) || zipped_.contains(input))
        fail({}, "{} takes the maps of '{}'; expected a tensor", describe(node), input);
    }
    if (node.op != "ZipMap") return;
    const syntax::Attribute* strings = attribute_named(node, "classlabels_strings");
    const syntax::Attribute* integers = attribute_named(node, "classlabels_int64s");
    zipped_[made] = strings    ? json_list(strings->texts)
                    : integers ? fmt::format("[{}]", fmt::join(integers->integers, ","))
                               : "[]";
  }

  syntax::Model& model_;
  std::vector<std::string_view> table_;
  std::map<std::string_view, int64_t> numbers_;  // positions in the table
  std::set<std::string_view> strings_;           // the values that are
  std::map<std::string_view, Map> maps_;
  std::map<std::string_view, std::string> zipped_;  // what ZipMap makes, with its keys
};

}  // namespace

void encode_as_numbers(syntax::Model& model) { const Encoder encoder(model); }

}  // namespace tenon::onnx
