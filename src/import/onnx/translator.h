// Walks a model's nodes, and has the table of ops build each. Functions are inlined.
#pragma once

#include <unordered_map>

#include "import/onnx/assumptions.h"
#include "import/onnx/knowledge.h"
#include "import/onnx/node.h"
#include "import/onnx/precision.h"
#include "import/onnx/random_source.h"
#include "import/onnx/sequence.h"

namespace tenon::onnx {

using OpTable = std::map<std::string_view, const OpDefinition*, std::less<>>;

// A node throws this to have itself and the rest of its graph built within a branch of its own. If
// `build` gives nothing, the node is translated again, and must not throw it again.
struct RestOfGraph : std::exception {
  using Build = std::function<std::optional<Exprs>(const std::function<Exprs()>& rest)>;
  explicit RestOfGraph(Build build) : build(std::move(build)) {}
  Build build;
};

class Translator {
 public:
  // What DequantizeLinear made a tensor from. A product can then multiply the integers.
  struct Quantized {
    Expr integers, scale, zero;  // the last two are scalars, or vectors along `axis`
    int axis;
  };

  Translator(const syntax::Model& model, const OpTable& ops, SourceFile& file,
             graph::Module& module, graph::Function& function, Sizes& sizes, Guide& guide);

  // Builds the graph's ops where the builder stands. It sees the names of the graphs around it.
  Exprs inline_graph(const syntax::Graph& graph, const Exprs& arguments);
  // Inputs override initializers of their names.
  void declare_main(const std::vector<graph::Port>& inputs);
  Exprs inline_main();

  Builder& builder() { return builder_; }
  Sizes& sizes() { return sizes_; }
  Precision& precision() { return precision_; }
  RandomSource& random() { return random_; }
  Location file() const { return {&file_}; }
  Stages& stages() { return stages_; }
  Assumptions& assumptions() { return assumptions_; }
  const syntax::Graph& main_graph() const { return model_.graph; }

  // Runs `build`. If that throws, nothing is left of it.
  void transact(const std::function<void()>& build);
  // Runs `build` as a branch or a step of a loop, with which the sizes that it measures end.
  Exprs locally(const std::function<Exprs()>& build);

  Expr constant(const syntax::Tensor& tensor);
  Expr tensor_of(const Dims& elements, const Shape& shape, ElementType element = kI64);

  // Each first checks what the node has built so far.
  std::optional<Dims> known_sizes(const Node& node, Expr x);
  const Dims* known_elements(const Node& node, Expr x);
  std::optional<Tensor> known_constant(const Node& node, Expr x);
  const graph::Op* maker(Expr x) const { return knowledge_.maker(x.value()); }
  // Elements that depend on data or on sizes are pinned.
  Tensor constant_of(const Node& node, Expr x);
  // Elements that depend on data become new symbols, which a new stage of the call starts with.
  // Their names say the role that they play in the node, and mean the same in each specialization.
  Dims sizes_of(const Node& node, Expr x, std::string_view role = "size");
  // A symbol for each size, which is measured as if it were data.
  Dims as_symbols(const Node& node, Dims sizes);
  // Ends a stage, if there are any of these i64 scalars.
  Dims measure(const Node& node, const Exprs& scalars, const std::vector<std::string>& names);
  // Whether it and all that it is made from are small tensors of integers.
  bool is_made_of_little(Expr x);
  bool can_measure() { return is_outermost(builder_); }
  bool is_measured(const Dim& dim) const { return stages_.is_measured(dim); }

  // The value of a sequence is a token that no op defines.
  Expr make_sequence(Sequence sequence);
  const Sequence* sequence(Value value) const;

  std::unordered_map<Value, Quantized> quantized;
  // Ifs whose sides were seen to differ in rank. To find that out again would take exponential
  // time.
  std::set<const syntax::Node*> uneven_branches;
  bool offers_rest_of_graph = true;

 private:
  struct Scope {
    std::unordered_map<std::string_view, std::optional<Value>> values;
    const Scope* outer;
    const syntax::Opsets* opsets;
    const Node::Attributes* arguments;                // of the function that it is in
    std::span<const syntax::Declaration> stored;      // a graph's outputs, but not a function's
    std::unordered_map<std::string, Values> results;  // by the identities of nodes
  };

  void define_initializers(const syntax::Graph& graph, Scope& scope);
  Values nested(Scope scope, const std::function<Values()>& build);
  Values inline_nodes(const syntax::Graph& graph, size_t first);
  Values inline_scope(const syntax::Graph& graph, const Node::Inputs& arguments, Scope scope);
  std::optional<Value> look_up(std::string_view name, const std::string& user);
  Node prepare(const syntax::Node& syntax);
  void translate(const syntax::Node& syntax);
  Values call(const Node& node, const syntax::Function& callee);
  Values apply_once(Node& node, const OpDefinition& definition);
  Values apply(Node& node, const OpDefinition& definition);
  bool is_stored(const Node& node) const;
  void catch_up(const Node& node);
  Expr weight(const syntax::Tensor& tensor);
  void undo_since(size_t count);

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
  Scope outermost_ = {.opsets = &model_.opsets, .stored = model_.graph.outputs};
  Scope* scope_ = nullptr;
  Stages stages_{builder_, module_, sizes_};
  Assumptions assumptions_;
  std::unordered_map<Value, Sequence> sequences_;
  std::unordered_map<Dim, Dim> named_sizes_;
  std::vector<std::function<void()>> undo_;  // each forgets a measurement
  int depth_ = 0;
};

}  // namespace tenon::onnx
