// StableHLO's values, as the graph holds them.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "import/common/complex_math.h"
#include "import/common/creation.h"
#include "import/common/views.h"
#include "import/mlir/syntax.h"

namespace tenon::stablehlo {

using namespace importing;

// Sets of element types, as the specification's tables name them.
enum ElementClass : uint8_t {
  kPredicate = 1,
  kSigned = 2,
  kUnsigned = 4,
  kFloat = 8,
  kComplex = 16,
  kQuantized = 32,
};
inline constexpr unsigned kInteger = kSigned | kUnsigned;
inline constexpr unsigned kInexact = kFloat | kComplex;
inline constexpr unsigned kNumber = kInteger | kInexact;
inline constexpr unsigned kUnquantized = kPredicate | kNumber;

// "integer or float"
std::string describe_classes(unsigned classes);

struct Element {
  Element(ElementType type = kF32) : type(type) {}
  explicit Element(const mlir::Type& tensor);

  ElementType type;  // the storage type if quantized
  const mlir::Quantization* quantization = nullptr;

  bool is(unsigned classes) const;
  ElementType part() const;  // of the real and imaginary parts; otherwise `type`
  int part_count() const { return type.is_complex() ? 2 : 1; }
  ElementType expressed() const { return quantization ? quantization->expressed : type; }

  // Equal, apart from scales and zero points.
  bool is_like(const Element& other) const;
  bool operator==(const Element& other) const;
};

// Tensors of the library, and what StableHLO knows of them besides. A complex array has two parts,
// real and imaginary, and any other has one. A tuple is its arrays in order, and a token is none.
struct Array {
  Element element;
  Shape shape;
  Exprs parts;
  std::optional<graph::Sharding> sharding;  // if the parts are only this rank's shard

  int rank() const { return static_cast<int>(shape.size()); }
  Expr expr() const;  // the only part

  // An array of this element type, whose parts are the images of these: x.map(flip, {0}).
  Array map(const std::function<Expr(Expr)>& image) const;
  template <typename... Parameters>
  Array map(Expr (*formula)(Expr, Parameters...), std::type_identity_t<Parameters>... given) const {
    return map([&](Expr part) { return formula(part, given...); });
  }
  Array zip(const Array& other, const std::function<Expr(Expr, Expr)>& image) const;
};
using Arrays = std::vector<Array>;

inline constexpr std::string_view kNeedsPartitioning =
    "that needs automatic partitioning, which Tenon does not do. Put all work on sharded tensors "
    "within shard_map";
void require_whole(const Array& x);

// One part makes a real array, and two a complex one.
Array make_array(Exprs parts);
Array zeros(Builder& builder, Element element, const Shape& shape);
Array pad(const Array& x, const Array& fill, const Shape& shape, const Index& low = {},
          const Index& step = {});

// To and from the form with the parts of a complex number on a last axis of 2.
Expr interleave(const Array& x);
Array deinterleave(Expr x, Element element);

Exprs all_parts(const Arrays& arrays);
Values all_values(const Arrays& arrays);
std::vector<graph::Type> part_types(const Arrays& arrays);

// Deals `parts` out to arrays with the element types of `models`.
Arrays regroup(const Arrays& models, const Exprs& parts);

// The tensor types within a type, in order.
std::vector<const mlir::Type*> leaves(const mlir::Type& type);

// Whether some sizes for the `?` dimensions make the types equal.
bool are_compatible(const mlir::Type& a, const mlir::Type& b);

std::string to_string(const Element& element);
std::string to_string(const Array& array);  // "tensor<?x8xf32>"
inline const std::string& to_string(const mlir::Type& type) { return type.spelling; }

template <typename T>
concept Spelled = std::same_as<T, Element> || std::same_as<T, Array> || std::same_as<T, mlir::Type>;

}  // namespace tenon::stablehlo

template <tenon::stablehlo::Spelled T>
struct fmt::formatter<T> : fmt::formatter<fmt::string_view> {
  auto format(const T& value, format_context& context) const {
    return formatter<string_view>::format(tenon::stablehlo::to_string(value), context);
  }
};
