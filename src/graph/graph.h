// The graph IR: pure tensor ops in SSA form, with regions.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/ops.h"
#include "graph/type.h"
#include "support/diagnostics.h"
#include "support/facts.h"

namespace tenon::graph {

// Numbered within a function.
enum class Value : uint32_t {};
using Values = std::vector<Value>;

struct Op;

// Ops in an order that defines each value before its uses. A region may use the values of the
// blocks around it. The regions of Scatter, Reduce, Scan and Sort hold only scalar Constant, Iota
// and Elementwise ops.
struct Block {
  Values parameters;
  std::vector<Op> ops;
  Values results;
};

struct Op {
  OpKind kind;
  Values operands;
  Values results;
  std::vector<Block> regions;
  Location location;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind);
  }
  template <typename... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(kind) || ...);
  }
  bool is(ScalarOp op) const { return is<Elementwise>() && as<Elementwise>()->op == op; }

  std::string_view name() const;
};

struct Function {
  std::string name;
  Block body;
  std::vector<Type> types;  // by value

  const Type& type(Value value) const { return types[static_cast<size_t>(value)]; }
  Type& type(Value value) { return types[static_cast<size_t>(value)]; }
  Value new_value(Type type);
};

// A tensor that is cut into equal shards, of which each rank holds one.
struct Sharding {
  std::vector<int64_t> counts;         // of shards, along each axis
  std::vector<int64_t> shard_of_rank;  // numbered in row-major order
  bool operator==(const Sharding&) const = default;
};

// An input or a result as callers see it. Inside, a complex tensor is its parts on a last axis
// of 2.
struct Port {
  std::string name;
  ElementType element;
  Shape shape;
  Location location;
  std::string weight_key;            // the key that the program asks for outright, if any
  std::optional<int> donated_to;     // the result, of the same type, that takes this input's buffer
  std::string format;                // the kernel language's type, if `element` only stores it
  std::optional<Sharding> sharding;  // if the function takes only this rank's shard
};

// Where a Size symbol gets its value: a dimension of an input, or an integer scalar input.
struct SizeBinding {
  Symbol symbol;
  std::string name;
  int input;
  std::optional<int> axis;
};

// A call is refused unless `nonnegative` is. "{0}" in the message stands for the first detail.
struct EntryCheck {
  Dim nonnegative;
  std::string message;
  std::vector<Dim> details;
  bool is_assumption = false;  // the code needs it, and the program does not
};

// A function that users call. Its parameters are the inputs and then the globals; its results are
// the results and then the globals' new values. Its symbols are its own.
//
// If sizes depend on data, a call runs in stages, which are the entries just before it. They start
// with the first, may branch and loop, and end with the entry itself. They hand tensors on through
// slots, which give sizes to the stages that read them.
//
// Entries of one name are specializations: a call takes the first whose assumptions it keeps.
struct Entry {
  std::string name;
  FunctionId function;
  std::vector<Port> inputs;
  std::vector<Port> results;
  std::vector<int> globals;
  std::vector<SizeBinding> sizes;
  std::vector<EntryCheck> checks;
  bool is_stage = false;
  std::vector<int> reads;   // the slots that are its last inputs, after those of the call
  std::vector<int> writes;  // of a stage: the slot for each result, which it may also read
  // Of a stage: what follows, counted from the first stage. Its first result, a Bool scalar,
  // chooses between two.
  std::vector<int> next;
  // Its program may take inputs of other ranks, or in which sizes that it ties together differ.
  bool assumes_shapes = false;
};

// Code from outside the graph, which lower/custom_kernel.h turns into loops. Its Size symbols are
// its own, from 0, and its signature has no function.
struct CustomKernel {
  Entry signature;
  std::vector<std::shared_ptr<const Tensor>> constants;  // a call passes these after the inputs
  virtual ~CustomKernel() = default;
};

// How a weight is made from others, once, while it is packed.
struct Derivation {
  Function function;  // of the sources
  std::vector<WeightId> sources;
  std::string fingerprint;  // of the function
};

// A read-only tensor from outside the code. It is in the user's files, unless it has `data` or a
// `derivation`.
struct WeightInfo {
  std::string name;
  Type type;
  std::shared_ptr<const Tensor> data;
  std::shared_ptr<const Derivation> derivation;
  bool is_table = false;             // a matrix whose rows are looked up
  std::optional<Sharding> sharding;  // if `type` is that of a shard of the user's tensor
};

// A tensor that keeps its value from one call to the next.
struct Global {
  std::string name;
  Type type;
  std::shared_ptr<const Tensor> initial;
};

struct Module {
  std::vector<std::shared_ptr<const SourceFile>> sources;  // keeps the locations valid
  std::vector<Function> functions;                         // each after those that it calls
  std::vector<Entry> entries;
  std::vector<WeightInfo> weights;
  std::vector<Global> globals;
  uint32_t size_count = 0;
  int64_t ranks = 1;  // the processes that run it together
  // What custom calls may name. A host function has no kernel.
  std::map<std::string, std::shared_ptr<const CustomKernel>> call_targets;

  Function& function(FunctionId id) { return functions[static_cast<size_t>(id)]; }
  const Function& function(FunctionId id) const { return functions[static_cast<size_t>(id)]; }
  Symbol new_size() { return {Symbol::Size, size_count++}; }

  // All that may be assumed of the sizes: dimensions are not negative, and the checks have passed.
  Facts facts() const;
};

// Visits the operands, and each use in the op's regions of a value from outside them.
void for_each_use(const Op& op, const std::function<void(Value)>& visit);

// Visits a block's ops and those of their regions, each op before its regions.
void for_each_op(const Block& block, const std::function<void(const Op&)>& visit);

}  // namespace tenon::graph
