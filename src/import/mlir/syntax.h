// An MLIR program as a tree of operations, with no meaning attached.
//
// Whatever was read (pretty or generic text, `mhlo.` spellings, VHLO bytecode of any version), the
// tree is that of StableHLO's generic form:
//
// - Ops have their full names: "func.call", "func.return", "stablehlo.add".
// - Attributes have their generic names, so `dims = [0]` is `broadcast_dimensions`. Properties and
//   other attributes share one dictionary. One that has its default value may be absent.
// - Lists of integers or bools are Arrays, even if written `dense<[0, 1]> : tensor<2xi64>`. Only
//   `value`, `padding` and other true tensors are Elements.
// - Regions are spelled out: `reduce ... applies stablehlo.add` has its body, and `while` has its
//   two regions with their arguments.
//
// The readers guarantee that each operand is defined before its use, in scope, with the type that
// the use states; that a region has one block; that a function's arguments match its
// `function_type` and its body ends in a return; and that the limits of limits.h hold. They do not
// check the constraints of ops, nor that an attribute is present or of the right kind.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/diagnostics.h"
#include "support/tensor.h"

namespace tenon::mlir {

// The size of a `?` dimension.
inline constexpr int64_t kDynamic = -1;

// real = (stored - zero_point) * scale
struct Quantization {
  ElementType expressed;
  int64_t storage_min = 0;
  int64_t storage_max = 0;
  std::optional<int64_t> axis;  // with none, there is one scale and one zero point
  std::vector<double> scales;
  std::vector<int64_t> zero_points;
};

// Types are interned: two of one Module are equal if their addresses are.
struct Type {
  enum Kind : uint8_t {
    Tensor,  // ranked, and of an element type that Tenon has
    Scalar,  // f32, i64; `index` is a 64-bit Signed, here and in tensors
    Tuple,
    Token,
    Function,
    Other,  // unranked tensors, memrefs, futures, tensor<i3>...: to be refused by `spelling`
  };

  Kind kind = Other;
  ElementType element;  // Tensor, Scalar; the storage type if quantized
  std::optional<Quantization> quantization;
  std::vector<int64_t> shape;
  std::vector<int64_t> bounds;       // empty, or for each axis a limit on its `?` or kDynamic
  std::vector<const Type*> members;  // a Tuple's members, a Function's inputs
  std::vector<const Type*> results;  // Function
  std::string spelling;              // as MLIR prints it: "tensor<?x8xf32>"
  int depth = 1;
};

struct Attribute;

struct NamedAttribute {
  std::string name;
  const Attribute* value;
};

struct Dictionary {
  std::vector<NamedAttribute> entries;

  const Attribute* find(std::string_view name) const;  // or null
  void set(std::string_view name, const Attribute* value);
  void erase(std::string_view name);
};

struct Attribute {
  enum Kind : uint8_t {
    Unit,
    Bool,     // integer
    Integer,  // integer; type, if one was stated
    Float,    // real; type, if one was stated
    String,   // text
    Symbol,   // text, without the @
    Enum,     // text: "LT" for #stablehlo<comparison_direction LT>
    TypeRef,  // type
    Array,    // items; [a, b] and array<i64: 1, 2> alike
    // fields. Structs such as #stablehlo.dot<...>, #stablehlo.gather<...> and #stablehlo.conv<...>
    // are Records too, under their generic field names (`input_batch_dimension`...), with the
    // struct's name in `text`. An empty list or a zero may be absent from one.
    Record,
    Elements,  // type, elements, is_splat
    Other,     // text: the name of an attribute that is not understood, such as "affine_map"
  };

  Kind kind = Unit;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  const Type* type = nullptr;
  std::vector<const Attribute*> items;
  Dictionary fields;

  // In the shape of `type`, or of rank 0 for a splat. Complex numbers are floats, with one more
  // axis of size 2 at the end. Quantized numbers are their stored integers.
  std::shared_ptr<const Tensor> elements;
  bool is_splat = false;

  int depth = 1;
};

struct Operation;

struct Value {
  uint32_t id = 0;  // below Module::value_count()
  const Type* type = nullptr;
  const Operation* definition = nullptr;  // null for a region's argument
  std::string name;                       // "%arg0", "%3#1"
  std::string location_name;              // of an argument: "params['h'][0]['w']", or empty
  Location location;
};

struct Region {
  std::vector<const Value*> arguments;
  std::vector<const Operation*> operations;  // with the terminator; none for a declaration
};

// "func.func" has `sym_name`, `function_type`, and maybe `sym_visibility`, `arg_attrs` and
// `res_attrs`. "sdy.mesh" has `sym_name` and `mesh`, a Record whose `axes` are Records of `name`
// and `size`. A sharding is a Record of `mesh` and `dimensions`, each an Array of the names of
// axes, and then a Unit if it is open.
struct Operation {
  std::string name;
  std::vector<const Value*> operands;
  std::vector<const Value*> results;
  Dictionary attributes;
  std::vector<Region> regions;
  Location location;
};

// Owns a tree. Its locations point into the SourceFile that it was read from.
class Module {
 public:
  Module() = default;
  Module(Module&&) noexcept = default;
  Module& operator=(Module&&) = default;

  // Always a "builtin.module" with one region, whether or not the text spells it out.
  const Operation& root() const { return *root_; }
  size_t value_count() const { return values_.size(); }

 private:
  friend class Builder;

  const Operation* root_ = nullptr;
  std::deque<Operation> operations_;
  std::deque<Value> values_;
  std::deque<Attribute> attributes_;
  std::deque<Type> types_;
};

}  // namespace tenon::mlir
