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
    Bool,  // in `integer`
    Real,
    Complex,
    Text,
    ScalarType,  // in `integer`
    List,
    Subgraph,
    Other,  // a device, a layout, a memory format or an object
  };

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
  std::map<std::string, Size> integers;  // the SymInts
};

// What an input or an output of the program's graph stands for.
struct Role {
  enum Kind : uint8_t {
    User,
    Parameter,  // or a constant tensor
    Buffer,
    Update,  // an output that is the new value of the input, parameter or buffer `target`
    Unused,  // a constant that tracing has put in place, or a token
  };

  Kind kind = User;
  std::string target;
};

struct Range {
  std::optional<int64_t> low, high;
};

struct Program {
  Graph graph;
  std::vector<Role> inputs, outputs;
  std::map<std::string, Range> ranges;  // of symbols
};

bool is_program(std::string_view start);
Program read_program(std::string_view json);

// Of PyTorch's ScalarType, as the JSON numbers it.
std::optional<ElementType> element_type(int64_t number);

// "aten.add.Tensor ('add_3', at model.py:12)"
std::string describe(const Node& node);

}  // namespace tenon::aten::syntax
