// StableHLO's values, as the graph holds them.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <vector>

#include "graph/builder.h"
#include "import/common/expr.h"
#include "import/mlir/syntax.h"

namespace tenon::stablehlo {

using namespace importing;
using graph::Builder;
using graph::Value;
using graph::Values;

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

// A tensor. A complex one has two parts, real and imaginary, and any other has one. A tuple is its
// tensors in order, and a token is no tensor at all.
struct Array {
  Element element;
  Shape shape;
  Values parts;
  std::optional<graph::Sharding> sharding;  // if the parts are only this rank's shard

  int rank() const { return static_cast<int>(shape.size()); }
  Value value() const;  // the only part
};
using Arrays = std::vector<Array>;

inline constexpr std::string_view kNeedsPartitioning =
    "that needs automatic partitioning, which Tenon does not do. Put all work on sharded tensors "
    "within shard_map";
void require_whole(const Array& x);

// One part makes a real array, and two a complex one.
Array make_array(const Builder& builder, Values parts);
Array zeros(Builder& builder, Element element, const Shape& shape);

// An array with the element type of `x`, whose parts are the images of its parts.
Array map_parts(const Builder& builder, const Array& x, const std::function<Value(Value)>& image);
Array view(Builder& builder, const Array& x, const Shape& shape, const IndexMap& source);
Array broadcast(Builder& builder, const Array& x, const Shape& shape, const Axes& axes = {});
Array transpose(Builder& builder, const Array& x, const Axes& permutation);
Array flip(Builder& builder, const Array& x, const Axes& axes);
Array reshape(Builder& builder, const Array& x, const Shape& shape);
Array pad(Builder& builder, const Array& x, const Array& fill, const Shape& shape,
          const graph::Pad& placement);

// To and from the form with the parts of a complex number on a last axis of 2.
Value interleave(Builder& builder, const Array& x);
Array deinterleave(Builder& builder, Value x, Element element);

Values all_parts(const Arrays& arrays);
std::vector<graph::Type> part_types(const Arrays& arrays);

// Deals `parts` out to arrays with the element types of `models`.
Arrays regroup(const Builder& builder, const Arrays& models, const Values& parts);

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
