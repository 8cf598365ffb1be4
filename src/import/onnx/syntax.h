// An ONNX model as its file states it. Every string is a view of the file's contents.
#pragma once

#include <forward_list>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "support/diagnostics.h"

namespace tenon::onnx::syntax {

// Among TensorProto's types.
inline constexpr int64_t kInt64Type = 7, kStringType = 8, kBoolType = 9;

struct Tensor {
  std::string_view name;
  int64_t type = 0;
  std::vector<int64_t> dims;

  // The elements are in one of these.
  std::vector<std::string_view> bytes;  // in pieces
  std::vector<int64_t> integers;
  std::vector<std::string_view> texts;
  std::map<std::string_view, std::string_view> external;
  // Those that are not zero, and then their positions or coordinates.
  std::vector<Tensor> sparse;
};

struct Declaration;
struct Graph;

// A single number or text is a list of one.
struct Attribute {
  std::string_view name;
  std::string_view reference;  // to an attribute of the enclosing function
  bool is_list = false;
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<std::string_view> texts;
  std::optional<Tensor> tensor;
  std::shared_ptr<const Graph> graph;
  std::shared_ptr<const Declaration> type;
};

// An empty name stands for an input or an output that is left out.
struct Node {
  std::string_view name, op, domain, overload;
  std::vector<std::string_view> inputs, outputs;
  std::vector<Attribute> attributes;
};

struct Dimension {
  std::optional<int64_t> size;
  std::string_view name, denotation;
};

struct Container {
  std::string_view kind;  // "sequence", "optional" or "map"
  int64_t key_type = 0;   // of a map
};

// An input or an output of a graph.
struct Declaration {
  std::string_view name;
  std::string_view kind = "tensor";  // or "sequence", "map"...
  int64_t type = 0;                  // of the tensors in it
  std::optional<std::vector<Dimension>> shape;
  std::vector<Container> containers;  // around those, from the outermost
  std::string format;                 // see encoding.h and containers.h
  bool is_rank_a_guess = false;       // a call may give another
};

struct Graph {
  std::vector<Declaration> inputs, outputs;
  std::vector<Tensor> initializers;
  std::vector<Node> nodes;                 // each after those whose outputs it uses
  std::vector<std::string_view> captures;  // the names that it takes from the graphs around it
};

using Opsets = std::map<std::string_view, int64_t>;  // by domain; the standard's is ""

struct Function {
  std::string_view name, domain, overload;
  std::vector<Attribute> defaults;
  Opsets opsets;
  Graph body;
};

struct Model {
  Opsets opsets;
  Graph graph;
  std::vector<Function> functions;
  std::shared_ptr<std::forward_list<std::string>> made_names =
      std::make_shared<std::forward_list<std::string>>();

  const Function* callee(const Node& node) const;
  // A name that is not in the file, for as long as the model lives.
  std::string_view keep(std::string name) { return made_names->emplace_front(std::move(name)); }
};

// Whether a file that starts with these bytes claims to be a model. Three are enough.
bool is_model(std::string_view start);

Model read_model(const SourceFile& file);
Tensor read_tensor(std::string_view message);
Tensor read_sparse_tensor(std::string_view message);
Node read_node(std::string_view message, int depth);
Declaration read_declaration(std::string_view message);
std::pair<std::string_view, std::string_view> read_entry(std::string_view message);

// "Conv", or "com.microsoft.Gelu"
std::string qualified_op(const Node& node);
// "node 'stem' (Conv)", or "the Conv that makes 'y'"
std::string describe(const Node& node);

}  // namespace tenon::onnx::syntax
