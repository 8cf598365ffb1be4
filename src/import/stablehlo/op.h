// One source op, as the function that translates it sees it.
//
// A message continues the op's name: "contracts dimension 1 of..." In those about sizes, $0 and $1
// stand for the two sizes, which may be known only when the program is called.
#pragma once

#include <functional>
#include <optional>

#include "import/common/known_values.h"
#include "import/stablehlo/constraints/attributes.h"
#include "import/stablehlo/op_table.h"

namespace tenon::stablehlo {

class Translator;

// The op is valid, but Tenon cannot run it.
class Unsupported : public Error {
 public:
  using Error::Error;
};

class Op {
 public:
  Op(Translator& translator, const mlir::Operation& syntax, const OpDefinition& definition,
     Arrays operands, Attributes attributes);

  Translator& translator;
  Builder& builder;
  const mlir::Operation& syntax;
  const OpDefinition& definition;
  Arrays operands;  // with tuples taken apart and tokens left out
  Attributes attributes;

  Arrays operands_from(size_t first, size_t count = SIZE_MAX) const;
  const Array& scalar_operand(size_t number) const;
  Arrays result(Expr x) const { return {make_array({x})}; }

  // As declared.
  const mlir::Type& result_type(size_t number = 0) const { return *syntax.results[number]->type; }
  int result_rank() const { return static_cast<int>(result_type().shape.size()); }
  Element result_element(size_t number = 0) const;
  Shape static_result_shape(size_t number = 0) const;

  // The elements of an operand, which is an integer tensor of this shape. sizes() refuses those
  // that depend on data.
  Dims elements(size_t operand, const Shape& shape) const;
  Dims sizes(size_t operand, const Shape& shape) const;
  Dim size(const Dim& element) const;
  Shape result_shape_from(size_t operand, size_t result = 0) const;

  const Facts& facts() const;

  template <typename... Args>
  [[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) const {
    throw Error(message(format, fmt::make_format_args(args...)), syntax.location);
  }
  template <typename... Args>
  [[noreturn]] void unsupported(fmt::format_string<const Args&...> format,
                                const Args&... args) const {
    throw Unsupported(message(format, fmt::make_format_args(args...)), syntax.location);
  }
  template <typename... Args>
  void require(bool holds, fmt::format_string<const Args&...> format, const Args&... args) const {
    if (!holds) fail(format, args...);
  }
  template <typename... Args>
  void require_at_most(const Dim& a, const Dim& b, fmt::format_string<const Args&...> format,
                       const Args&... args) const {
    require_nonnegative(b - a, a, b, format, fmt::make_format_args(args...));
  }
  // Returns the simpler of the two.
  template <typename... Args>
  Dim require_equal(const Dim& a, const Dim& b, fmt::format_string<const Args&...> format,
                    const Args&... args) const {
    return unify(a, b, format, fmt::make_format_args(args...));
  }
  template <typename... Args>
  void require_either_equal(const Dim& a, const Dim& b, const Dim& otherwise,
                            fmt::format_string<const Args&...> format, const Args&... args) const {
    require_nonnegative(max(min(a - b, b - a), min(a - otherwise, otherwise - a)), a, b, format,
                        fmt::make_format_args(args...));
  }

  void require_element(const Element& element, unsigned classes) const;
  void require_same_element(const Array& a, const Array& b) const;
  void require_rank(const Array& x, int rank, std::string_view role) const;
  void require_disjoint(const Axes& a, const Axes& b, std::string_view roles) const;

  // Requires that `x` has this shape, and gives it that very shape.
  Array conform(const Array& x, const Shape& shape, std::string_view role) const;
  Arrays same_shape(Arrays arrays) const;
  Arrays same_type(Arrays arrays) const;

 private:
  std::string message(fmt::string_view format, fmt::format_args args) const;
  void require_nonnegative(const Dim& dim, const Dim& a, const Dim& b, fmt::string_view format,
                           fmt::format_args args) const;
  Dim unify(const Dim& a, const Dim& b, fmt::string_view format, fmt::format_args args) const;
};

}  // namespace tenon::stablehlo
