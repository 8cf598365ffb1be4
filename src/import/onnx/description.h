// A model as ONNX Runtime's sessions present it, and as their options change it.
#pragma once

#include "import/onnx/syntax.h"

namespace tenon::onnx {

// Every string is a view of the model.
struct Description {
  syntax::Graph graph;  // with no nodes: its Constants are among the initializers
  std::vector<syntax::Tensor> inner_initializers;  // likewise, of the graphs in its nodes
  std::string_view producer, domain, text, graph_name, graph_text;
  std::optional<int64_t> version;
  int64_t ir_version = 0;
  bool has_branches = false;  // in its main graph
  std::vector<std::pair<std::string_view, std::string_view>> metadata;
};

// Touches none of the weights. `name` is for messages.
Description describe_model(std::string_view model, const std::string& name);

using TensorProtos = std::map<std::string, std::string_view, std::less<>>;

// A copy, with other values for the initializers and Constants of these names: `outer` in the main
// graph, and `inner` in any other.
std::string replace_initializers(std::string_view model, const TensorProtos& outer,
                                 const TensorProtos& inner);

}  // namespace tenon::onnx
