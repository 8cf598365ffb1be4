// One node, as the function that translates it sees it.
//
// PyTorch has recorded the type and the shape of every result. So an op need not work out type
// promotion or rounding: the translator converts what it returns, and requires that shape.
#pragma once

#include <fmt/ranges.h>

#include <span>

#include "import/aten/syntax.h"
#include "import/common/checked_node.h"
#include "import/common/complex_math.h"
#include "import/common/creation.h"
#include "import/common/known_values.h"
#include "import/common/views.h"

namespace tenon::aten {

using namespace importing;

class Node;
class Translator;

struct OpDefinition {
  // An op that has neither of the first two takes no complex numbers.
  enum Traits : uint8_t {
    Real = 0,
    ByParts = 1,      // it is linear, so it runs on the real parts and then the imaginary ones
    WithComplex = 2,  // it reads complex operands itself, and returns a complex result as two parts
    Aliases = 4,      // in PyTorch, its results share the memory of its first input
    Views = ByParts | Aliases,
    MayAlias = 8,       // they do so if they lie in memory as it does, and are otherwise copies
    AliasesItems = 16,  // each that is a view of its item of the list `tensors` shares that one's
  };
  std::string_view names;  // between spaces: "add.Tensor add.Scalar"
  // Returns a tensor for each output, with lists spread out. Any literal stands for one that is
  // None.
  Exprs (*translate)(Node&);
  int traits = Real;
};
using OpFamily = std::span<const OpDefinition>;

// The type of a complex number's parts, and any other type itself.
ElementType part_type(ElementType element);
// Of the scalar that holds a SymInt, a SymBool or a SymFloat.
ElementType number_type(syntax::Argument::Kind kind);

// A tensor's type as PyTorch has it.
struct Declared {
  ElementType element;
  Shape shape;
  Index strides;  // if they are known
  Dim offset;
};

class Node : public CheckedNode {
 public:
  using Name = std::string_view;  // of an argument, as the op's schema has it

  Node(Translator& translator, const syntax::Node& syntax);

  Translator& translator;
  const syntax::Node& syntax;
  std::optional<int> part;  // which, while an op runs by parts on complex numbers

  // Results

  bool wants(size_t output) const;  // it is a tensor, and not None
  Declared result(size_t output = 0) const;
  Shape shape(size_t output = 0) const { return result(output).shape; }
  ElementType element(size_t output = 0) const { return part_type(result(output).element); }
  // In which eager PyTorch computes it: f32 for a narrow float.
  ElementType math_type() const { return accumulator_type(element()); }

  // Tensors. A number, which PyTorch takes in the place of one, is a scalar of i1, i64 or f64.

  Name name_of_input(size_t position) const;  // where the schemas of alike ops differ
  bool has(Name name) const;                  // it is given, and is not None
  const syntax::Argument& argument(Name name) const;
  bool is_tensor(Name name) const { return argument(name).kind == syntax::Argument::Tensor; }
  bool is_complex(Name name) const;
  Declared declared(Name name) const;

  Expr tensor(Name name) const { return tensor(argument(name)); }
  Expr tensor(const syntax::Argument& argument) const;
  Expr tensor(Name name, int rank) const;
  Exprs tensors(Name name) const;
  Complex complex(Name name) const;  // of a real tensor too
  // A number, or a tensor, as this type. It is never run by parts.
  Expr scalar(Name name, ElementType element, std::optional<double> otherwise = {}) const;
  // Converted to the first result's type. By parts, the imaginary one of anything real is 0.
  Expr converted(const syntax::Argument& argument) const;
  Expr converted(Name name) const { return converted(argument(name)); }
  // Converted to the math type, and broadcast to the first result.
  Expr operand(Name name) const;
  Complex complex_operand(Name name) const;

  // Other arguments. Those without a default are required.

  Dim size(Name name, std::optional<Dim> otherwise = {}) const;
  Dims sizes(Name name) const;
  int64_t integer(Name name, std::optional<int64_t> otherwise = {}) const;
  std::vector<int64_t> integers(Name name) const;  // of a list or one number; none if it is absent
  bool flag(Name name, bool otherwise = false) const { return integer(name, otherwise) != 0; }
  double real(Name name, std::optional<double> otherwise = {}) const;  // which is a constant
  std::string_view text(Name name, std::string_view otherwise = "") const;
  // As PyTorch does, this lets a scalar have the axis 0 or -1.
  int dim(Name name, int rank, std::optional<int64_t> otherwise = {}) const;
  std::span<const syntax::Argument> items(Name name) const;  // of a list, or the one argument

 private:
  Dim size(const syntax::Argument& argument) const;
};

}  // namespace tenon::aten
