// Writes loop IR, and is its vectorizer: code is written for one element, and inside `vectorized`
// whatever depends on the lane becomes a vector, while the rest stays scalar.
#pragma once

#include <functional>
#include <initializer_list>

#include "loops/loops.h"
#include "support/facts.h"

namespace tenon::loops {

class Builder {
 public:
  using Body = std::function<void()>;
  using IndexedBody = std::function<void(const Dim&)>;

  // Appends to the function's body, or to `block`. `facts` serve only to simplify.
  explicit Builder(Function& function, Facts facts = {});
  Builder(Function& function, Block& block, Facts facts = {});

  Function& function() { return function_; }
  const Facts& facts() const { return facts_; }
  Type type(Value value) const { return function_.type(value); }

  // Sets the number of tiles, and returns the current one.
  Dim split_into_tiles(const Dim& tiles);
  BufferId add_buffer(Buffer buffer);

  // What is written next computes the source op at `location`. Returns the location before.
  Location move_to(const Location& location);

  Value append(InstructionKind kind, std::vector<Value> operands, Type result);
  void append(InstructionKind kind, std::vector<Value> operands = {},
              std::vector<Block> regions = {});

  Value constant(Scalar scalar, int lanes = 1);
  Value constant_like(Value like, double value);

  // Scalar operands are splat to the lanes of the others.
  Value compute(ScalarOp op, std::vector<Value> operands);
  Value convert(Value x, ElementType element);
  Value bitcast(Value x, ElementType element);
  Value reinterpret(Value x, ElementType element);  // with as many lanes as its bits fill
  Value splat(Value x, int lanes);
  Value shuffle(std::vector<Value> operands, std::vector<int> lanes);
  Value any_lane(Value mask);

  Value index_value(const Dim& index, ElementType element = kI64);
  Dim bind_index(Value x, const Dim& low, const Dim& high);

  Value load(BufferId buffer, const Index& index);
  void store(BufferId buffer, const Index& index, Value x);
  void prefetch(BufferId buffer, const Index& index);

  Variable variable(Type type);
  Variable variable(Value initial);
  Value read(Variable variable);
  void write(Variable variable, Value x);

  // A loop that is known to run once or never is not emitted as a loop, nor a decided guard.
  void loop(const Dim& begin, const Dim& end, const IndexedBody& body, int unroll = 1);
  void loop_while(const std::function<Value()>& condition, const Body& body);
  void branch(Value condition, const Body& then, const Body& otherwise = {});
  void guard(const std::vector<Dim>& nonnegative, const Body& then, const Body& otherwise = {});

  // Appends a TileProduct of whole vectors. `place` adds where each factor of a step lies.
  using Factors = std::function<void(const Dim& step, TileProduct& product)>;
  void tile_product(std::vector<Variable> sums, const Dim& depth, int unroll, const Factors& place);

  // Runs `body` once for `lanes` elements, of which the first `active` exist. It gets the lane.
  void vectorized(int lanes, const Dim& active, const IndexedBody& body);
  int lanes() const { return lanes_; }
  const Dim& active_lanes() const { return active_; }
  bool varies_by_lane(const Dim& index) const;

  // Names the block or vectorized body being written. What was made in one is usable while it is
  // open.
  enum class ScopeId : uint32_t {};
  ScopeId scope() const { return open_scopes_.back(); }
  bool is_open(ScopeId scope) const;

 private:
  Block region(const Body& body);
  void in_new_scope(const Body& body);
  Access access(BufferId buffer, const Index& index) const;
  int lanes_of(const Index& index) const;

  Function& function_;
  Block* block_;
  Facts facts_;
  Location location_;
  int lanes_ = 1;
  Dim active_ = 1;
  std::vector<Symbol> varying_;  // bound to vectors
  std::vector<ScopeId> open_scopes_ = {ScopeId{0}};
  uint32_t scope_count_ = 1;
};

}  // namespace tenon::loops
