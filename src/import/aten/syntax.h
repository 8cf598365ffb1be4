// A PyTorch program as `torch.export.save` writes it, in JSON. torch.compile hands its graphs over
// in the same form, where a list may also be "as_arguments".
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "support/element_type.h"

namespace tenon::aten::syntax {

// A number, or a formula as SymPy's `srepr` prints it.
using Size = std::variant<int64_t, std::string>;

// What PyTorch found when it traced the program.
struct TensorType {
  std::optional<ElementType> element;  // unless Tenon has no such type
  std::vector<Size> sizes;
  std::vector<Size> strides;  // torch.compile gives these only for the operand of as_strided
  Size offset;
  bool is_strided = true;  // and so not sparse
  // In the call that was traced: the lengths and steps of the loops that walk its memory in
  // row-major order. None if that is not known.
  std::optional<std::vector<std::pair<int64_t, int64_t>>> walk;
};

struct Graph;

struct Argument {
  enum Kind : uint8_t {
    None,
    Tensor,  // these four are values of the graph, and `text` is the name
    SymInt,
    SymFloat,
    SymBool,
    Integer,
    Unsigned,  // of 2**63 or more, which `integer` has wrapped
    Bool,      // in `integer`
    Real,
    Complex,
    Text,
    ScalarType,  // in `integer`
    List,
    Subgraph,
    Other,  // a device, a layout, a memory format or an object
  };

  bool is_named() const { return kind >= Tensor && kind <= SymBool; }

  Kind kind = None;
  std::string text;
  int64_t integer = 0;
  double real = 0, imaginary = 0;
  std::vector<Argument> items;
  std::shared_ptr<const Graph> graph;
};

struct Node {
  std::string op;  // "add.Tensor" or "relu" in ATen, and otherwise as "higher_order::cond"
  std::string name;
  std::string origin;  // "model.py:12", if it is known
  // By the names of the op's schema. Those that have their defaults may be left out.
  std::vector<std::pair<std::string, Argument>> inputs;
  std::vector<Argument> outputs;  // lists are spread out
};

struct Graph {
  std::vector<Argument> inputs, outputs;
  std::vector<Node> nodes;
  std::map<std::string, TensorType> tensors;
  std::map<std::string, Size> formulas;  // of the SymInts and SymBools
};

// What an input or an output of the program's graph stands for.
struct Role {
  enum Kind : uint8_t {
    User,
    Stored,  // a parameter, a buffer or a constant tensor
    Update,  // an output that is the new value of an input
    Token,   // which orders effects, and has no value
  };

  Kind kind = User;
  // As users know it, if they do. An Update has that of a Stored input, or of the graph's input.
  std::string name;
};

struct StoredTensor {
  TensorType type;
  std::string file;  // of the archive
  bool is_pickled = false;
  bool is_updated = false;
  std::optional<std::string> weight;  // under which the runtime has it, if `bytes` do not
  std::string_view bytes;
};
using StoredTensors = std::map<std::string, StoredTensor>;

struct Range {
  std::optional<int64_t> low, high;
};

struct Program {
  Graph graph;
  std::vector<Role> inputs, outputs;
  std::map<std::string, Range> ranges;  // of symbols
  std::vector<std::string> guards;      // what else tracing has assumed, in Python
  StoredTensors tensors;                // any other Stored input is left for the caller to pass
};

bool is_program(std::string_view start);
bool is_bare_graph(std::string_view start);  // with no tensors, as torch.compile hands it over
// Takes the JSON, or what `write_with_tensors` has made of it. The result refers to the text.
Program read_program(std::string_view text);
std::string write_with_tensors(std::string_view json, const StoredTensors& tensors);
// An archive's list of its weights, or of its constants.
StoredTensors read_tensor_list(std::string_view json);

// A node's arguments in order, with lists spread out.
std::vector<const Argument*> operands(const Node& node);

// Whether two tensors have the same type of element, and as far as is known the same `walk`.
bool lie_alike(const Graph& graph, const std::string& first, const std::string& second);

// Of PyTorch's ScalarType, as the JSON numbers it.
std::optional<ElementType> element_type(int64_t number);

// "aten.add.Tensor ('add_3', at model.py:12)"
std::string describe(const Node& node);

}  // namespace tenon::aten::syntax
