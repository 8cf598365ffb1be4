// A kernel that is being written: a loop builder that also knows the fusion that it is for.
//
// A generator decides the loops. For the values inside them it asks for elements of the fusion's
// tensors, which are made on demand by following indices back to memory.
#pragma once

#include <unordered_map>

#include "graph/graph.h"
#include "loops/builder.h"
#include "support/target.h"

namespace tenon::lower {

using loops::Value;
using Values = std::vector<Value>;

struct Address {
  loops::BufferId buffer;
  Index index;
};

class Kernel : public loops::Builder {
 public:
  // The arguments are the fusion's operands, and then the results that overwrite none of them.
  Kernel(loops::Function& function, const graph::Function& source, const graph::Op& fusion,
         const Target& target, Facts facts);

  const graph::Function& source;
  const graph::Fusion& fusion;
  const graph::Block& members;
  const Target& target;
  int phase = 0;  // which of its plan's kernels this is

  const graph::Type& type_of(graph::Value tensor) const { return source.type(tensor); }
  // Null for a parameter.
  const graph::Op* definition(graph::Value tensor) const;
  // How many of these fill a vector register.
  int native_lanes(ElementType element) const;

  Value element(graph::Value tensor, const Index& index);
  Values elements(const graph::Values& tensors, const Index& index);

  // While the current scope is open, each element of `tensor` that is asked for is this one. That
  // is how a generator hands over what it has made, such as a sum or a product.
  void bind(graph::Value tensor, Value element);
  // The same for the element at one index.
  void bind(graph::Value tensor, const Index& index, Value element);

  // From here on, the part of `tensor` that is asked for is in scratch, at the place that this
  // gives.
  void hold(graph::Value tensor, loops::BufferId scratch, std::function<Index(const Index&)> place);

  // Of a tensor that is a parameter, or Views and Gathers of one.
  Address address(graph::Value tensor, const Index& index);
  // The parameter behind such a tensor, and the index into it; nothing for any other tensor.
  struct Origin {
    loops::BufferId buffer;
    const graph::Type& type;
    Index index;
  };
  std::optional<Origin> origin(graph::Value tensor, const Index& index);
  // The same, but it writes no code, and its index serves only to find strides and upper bounds.
  std::optional<Origin> probe(graph::Value tensor, const Index& index) const;
  // The start that operand `number` of a Gather or a Scatter gives at `index`, unclamped.
  Value start(const graph::Op& op, size_t number, const Index& index);
  Dim clamped(Value start, const Dim& limit);

  // Applies a scalar region to elements, which may be vectors.
  Values call(const graph::Block& region, const Values& arguments);

  loops::BufferId result(size_t number) const { return results_[number]; }
  // Makes and stores what these results, or all, have at a point of the fusion's domain.
  void store_results(const Index& point, const std::vector<size_t>& numbers);
  void store_results(const Index& point);

  // What one phase hands to later ones. Each asks for all of them, in one order, before any
  // scratch.
  loops::BufferId temporary(std::string name, ElementType element, Shape shape);
  loops::BufferId scratch(std::string name, ElementType element, Shape shape);

  using Builder::load;
  using Builder::store;
  Value load(const Address& from) { return load(from.buffer, from.index); }
  void store(const Address& to, Value x) { store(to.buffer, to.index, x); }
  // In elements from the start of the buffer.
  Dim position(const Address& address);

 private:
  struct Made {
    std::optional<Index> index;  // none for a binding
    Value element;
    ScopeId scope;
  };
  struct BoundStart {
    Value start;
    Dim limit, symbol;
    ScopeId scope;
  };

  struct Held {
    loops::BufferId buffer;
    graph::Type type;
    std::function<Index(const Index&)> place;
  };

  Value make(graph::Value tensor, const Index& index);
  Value apply(const graph::Op& elementwise, Values operands);
  Index gathered_index(const graph::Op& gather, const Index& index, const Index& of_starts);
  using Gathering = std::function<Index(const graph::Op& gather, const Index& index)>;
  std::optional<Origin> follow(graph::Value tensor, const Index& index,
                               const Gathering& gathered) const;

  std::unordered_map<graph::Value, const graph::Op*> definitions_;
  std::unordered_map<graph::Value, loops::BufferId> parameters_;
  std::vector<loops::BufferId> results_;
  std::unordered_map<graph::Value, std::vector<Made>> made_;
  std::unordered_map<graph::Value, Held> held_;
  std::vector<BoundStart> starts_;
};

}  // namespace tenon::lower
