// Walks a model's nodes, and has the table of ops build each. Functions are inlined.
#pragma once

#include <unordered_map>

#include "import/common/stages.h"
#include "import/onnx/knowledge.h"
#include "import/onnx/node.h"
#include "import/onnx/precision.h"
#include "import/onnx/random_source.h"

namespace tenon::onnx {

using OpTable = std::map<std::string_view, const OpDefinition*, std::less<>>;

class Translator {
 public:
  // What DequantizeLinear made a tensor from. A product can then multiply the integers.
  struct Quantized {
    Expr integers, scale, zero;  // the last two are scalars, or vectors along `axis`
    int axis;
  };

  Translator(const syntax::Model& model, const OpTable& ops, SourceFile& file,
             graph::Module& module, graph::Function& function, Sizes& sizes);

  // Builds the graph's ops where the builder stands. It sees the names of the graphs around it.
  Exprs inline_graph(const syntax::Graph& graph, const Exprs& arguments);
  Exprs inline_main(const std::vector<graph::Port>& inputs);

  Builder& builder() { return builder_; }
  Sizes& sizes() { return sizes_; }
  Precision& precision() { return precision_; }
  RandomSource& random() { return random_; }
  Location file() const { return {&file_}; }
  const std::vector<Measurement>& measurements() const { return measurements_; }

  Expr constant(const syntax::Tensor& tensor);
  Expr tensor_of(const Dims& elements, const Shape& shape, ElementType element = kI64);

  // Each first checks what the node has built so far.
  std::optional<Dims> known_sizes(const Node& node, Expr x);
  const Dims* known_elements(const Node& node, Expr x);
  std::optional<Tensor> known_constant(const Node& node, Expr x);
  Tensor constant_of(const Node& node, Expr x);
  // Elements that depend on data become new symbols, which a new stage of the call starts with.
  Dims sizes_of(const Node& node, Expr x);
  // A new symbol for a size, which is measured as if it were data.
  Dim as_symbol(const Node& node, const Dim& size);
  bool can_measure() { return is_outermost(builder_); }
  bool is_measured(const Dim& dim) const;

  // A sequence exists only while importing. Its value is a token that no op defines.
  Expr make_sequence(Exprs members);
  const Exprs* sequence(Value value) const;

  std::unordered_map<Value, Quantized> quantized;

 private:
  struct Scope {
    std::unordered_map<std::string_view, std::optional<Value>> values;
    const Scope* outer;
    const syntax::Opsets* opsets;
    const Node::Attributes* arguments;            // of the function that it is in
    std::span<const syntax::Declaration> stored;  // a graph's outputs, but not a function's
  };

  Values inline_scope(const syntax::Graph& graph, const Node::Inputs& arguments, Scope scope);
  std::optional<Value> look_up(std::string_view name, const std::string& user) const;
  Node prepare(const syntax::Node& syntax);
  void translate(const syntax::Node& syntax);
  Values call(const Node& node, const syntax::Function& callee);
  Values apply(Node& node, const OpDefinition& definition);
  void catch_up(const Node& node);
  Expr weight(const syntax::Tensor& tensor);
  [[noreturn]] void needs_value(const Node& node, Expr x, std::string_view why);

  const syntax::Model& model_;
  const OpTable& ops_;
  SourceFile& file_;
  graph::Module& module_;
  graph::Function& function_;
  Sizes& sizes_;
  Builder builder_;
  Knowledge knowledge_;
  Precision precision_{knowledge_};
  RandomSource random_{builder_};
  Scope* scope_ = nullptr;
  std::unordered_map<Value, std::string> input_names_;
  std::unordered_map<Value, Exprs> sequences_;
  std::vector<Measurement> measurements_;
  std::unordered_map<Dim, Dim> named_sizes_;
  int depth_ = 0;
};

}  // namespace tenon::onnx
