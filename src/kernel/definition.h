// How tensors are defined: the algorithm, which no schedule changes.
#pragma once

#include "kernel/bounds_check.h"

namespace tenon::kernel {

struct Definition {
  enum Kind : uint8_t {
    Input,
    Table,    // `values` are its elements
    Compute,  // results[k][axes] = values[k]
    Program,  // `body` writes the results
  };

  Kind kind;
  std::string name;
  std::vector<ArrayRef> results;
  std::vector<Symbol> axes;
  Exprs values;
  Block body;
  Location location;
  bool has_declared_types = true;
  // A copy that a Program then updates in place. Both have it as a result.
  bool is_seed = false;
  Exprs seeds;  // of a Program: Wholes that keep its seeds alive
  std::vector<Requirement> requirements;
  uint64_t order = 0;  // each is after those that it reads

  Exprs operands() const { return join(join(values, seeds), all_operands(body)); }
};
using DefinitionRef = std::shared_ptr<const Definition>;

// Settles the accesses, and checks that axes and local arrays are used within their scopes.
DefinitionRef finish(Definition definition);

// What a Tensor names. A store moves it on to a new array.
struct TensorState {
  ArrayRef array;
  DefinitionRef source;  // null within the stage that holds the array, and for a schedule's own
  std::vector<Symbol> axes, reduce_axes;
  ArrayRef first_array;
  DefinitionRef first_source;
};

// A handle of a new array, with no source yet.
Tensor make_tensor(const std::string& name, const Type& type, const Shape& shape);
void set_source(const Tensor& tensor, const DefinitionRef& source);

Expr whole(const ArrayRef& array, const DefinitionRef& source, bool is_filled = false);
std::vector<Symbol> declare_axes(const Shape& shape, const std::vector<std::string>& names = {});

// compute_several, for calls whose sizes satisfy these.
std::vector<Tensor> define_compute(const Exprs& shape,
                                   const std::function<Exprs(const Exprs&)>& element,
                                   const ComputeOptions& options,
                                   std::vector<Requirement> requirements, const Where& where);

// A stage that copies `array` into `copy`.
Definition copy_definition(const ArrayRef& copy, const ArrayRef& array,
                           const DefinitionRef& source);

}  // namespace tenon::kernel
