#include "loops/builder.h"

#include <algorithm>
#include <utility>

namespace tenon::loops {

Builder::Builder(Function& function, Facts facts)
    : Builder(function, function.body, std::move(facts)) {}

Builder::Builder(Function& function, Block& block, Facts facts)
    : function_(function), block_(&block), facts_(std::move(facts)) {}

Dim Builder::split_into_tiles(const Dim& tiles) {
  function_.tiles = facts_.simplify(tiles);
  facts_.assume_in_range(kTile, 0, function_.tiles);
  return function_.tiles == 1 ? Dim(0) : kTile;
}

BufferId Builder::add_buffer(Buffer buffer) {
  function_.buffers.push_back(std::move(buffer));
  return static_cast<BufferId>(function_.buffers.size() - 1);
}

Location Builder::move_to(const Location& location) { return std::exchange(location_, location); }

Value Builder::append(InstructionKind kind, std::vector<Value> operands, Type result) {
  const auto value = static_cast<Value>(function_.value_types.size());
  function_.value_types.push_back(result);
  block_->push_back({std::move(kind), std::move(operands), value, {}, location_});
  return value;
}

void Builder::append(InstructionKind kind, std::vector<Value> operands,
                     std::vector<Block> regions) {
  block_->push_back(
      {std::move(kind), std::move(operands), kNoValue, std::move(regions), location_});
}

Value Builder::constant(Scalar scalar, int lanes) {
  return append(Constant{scalar}, {}, {scalar.type, lanes});
}

Value Builder::constant_like(Value like, double value) {
  return constant(Scalar::from_double(type(like).element, value), type(like).lanes);
}

Value Builder::compute(ScalarOp op, std::vector<Value> operands) {
  Type result = {info(op).result == ScalarOpInfo::Bool ? kBool : type(operands.back()).element};
  for (const Value operand : operands) result.lanes = std::max(result.lanes, type(operand).lanes);
  for (Value& operand : operands) operand = splat(operand, result.lanes);
  return append(Compute{op}, std::move(operands), result);
}

Value Builder::convert(Value x, ElementType element) {
  if (type(x).element == element) return x;
  return append(Compute{ScalarOp::Convert}, {x}, {element, type(x).lanes});
}

Value Builder::bitcast(Value x, ElementType element) {
  if (type(x).element == element) return x;
  return append(Compute{ScalarOp::Bitcast}, {x}, {element, type(x).lanes});
}

Value Builder::splat(Value x, int lanes) {
  if (type(x).lanes == lanes) return x;
  TENON_ASSERT(type(x).lanes == 1);
  return shuffle({x}, std::vector<int>(lanes, 0));
}

Value Builder::shuffle(std::vector<Value> operands, std::vector<int> lanes) {
  const Type result = {type(operands[0]).element, static_cast<int>(lanes.size())};
  return append(Shuffle{std::move(lanes)}, std::move(operands), result);
}

Value Builder::reinterpret(Value x, ElementType element) {
  return append(Reinterpret{}, {x}, {element, type(x).lanes * type(x).element.bits / element.bits});
}

Value Builder::any_lane(Value mask) {
  return type(mask).lanes == 1 ? mask : append(AnyLane{}, {mask}, {kBool});
}

Value Builder::index_value(const Dim& index, ElementType element) {
  const Dim simple = facts_.simplify(index);
  if (simple.is_constant()) return constant(Scalar::from_int(element, simple.offset()));
  return append(IndexValue{simple}, {}, {element, lanes_of({simple})});
}

Dim Builder::bind_index(Value x, const Dim& low, const Dim& high) {
  const BindIndex bind = {
      {Symbol::Loop, function_.symbol_count++}, facts_.simplify(low), facts_.simplify(high)};
  if (facts_.proves_at_most(bind.high, bind.low)) return bind.low;
  append(bind, {x});
  facts_.assume_in_range(bind.symbol, bind.low, facts_.simplify(max(bind.low, bind.high)) + 1);
  if (type(x).lanes > 1) varying_.push_back(bind.symbol);
  return bind.symbol;
}

bool Builder::varies_by_lane(const Dim& index) const {
  return index.depends_on(kLane) ||
         std::ranges::any_of(varying_, [&](Symbol symbol) { return index.depends_on(symbol); });
}

int Builder::lanes_of(const Index& index) const {
  const auto varies = [&](const Dim& dim) { return varies_by_lane(dim); };
  return std::ranges::any_of(index, varies) ? lanes_ : 1;
}

Access Builder::access(BufferId buffer, const Index& index) const {
  Access access = {buffer, facts_.simplify(index)};
  if (lanes_of(access.index) > 1) access.active = active_;
  return access;
}

Value Builder::load(BufferId buffer, const Index& index) {
  Access from = access(buffer, index);
  const Type result = {function_.buffer(buffer).element, lanes_of(from.index)};
  return append(Load{std::move(from)}, {}, result);
}

void Builder::store(BufferId buffer, const Index& index, Value x) {
  Access to = access(buffer, index);
  const int lanes = std::max(lanes_of(to.index), type(x).lanes);
  if (lanes > 1) to.active = active_;
  append(Store{std::move(to)}, {splat(x, lanes)});
}

void Builder::prefetch(BufferId buffer, const Index& index) {
  append(Prefetch{{buffer, facts_.simplify(index)}});
}

Variable Builder::variable(Type type) {
  function_.variable_types.push_back(type);
  return static_cast<Variable>(function_.variable_types.size() - 1);
}

Variable Builder::variable(Value initial) {
  const Variable created = variable(type(initial));
  write(created, initial);
  return created;
}

Value Builder::read(Variable variable) {
  return append(Read{variable}, {}, function_.type(variable));
}

void Builder::write(Variable variable, Value x) {
  append(Write{variable}, {splat(x, function_.type(variable).lanes)});
}

void Builder::in_new_scope(const Body& body) {
  const Facts::Scope facts_scope(facts_);
  const size_t varying_count = varying_.size();
  open_scopes_.push_back(static_cast<ScopeId>(scope_count_++));
  if (body) body();
  open_scopes_.pop_back();
  varying_.resize(varying_count);
}

bool Builder::is_open(ScopeId scope) const { return std::ranges::count(open_scopes_, scope) > 0; }

Block Builder::region(const Body& body) {
  Block block;
  Block* const outer = std::exchange(block_, &block);
  in_new_scope(body);
  block_ = outer;
  return block;
}

void Builder::loop(const Dim& begin, const Dim& end, const IndexedBody& body, int unroll) {
  const Dim first = facts_.simplify(begin);
  const Dim last = facts_.simplify(end);
  if (facts_.proves_at_most(last, first)) return;
  if (last - first == 1) return body(first);
  const Symbol symbol = {Symbol::Loop, function_.symbol_count++};
  std::vector<Block> regions;
  regions.push_back(region([&] {
    facts_.assume_in_range(symbol, first, last);
    body(symbol);
  }));
  append(For{symbol, first, last, unroll}, {}, std::move(regions));
}

void Builder::tile_product(std::vector<Variable> sums, const Dim& depth, int unroll,
                           const Factors& place) {
  const Dim last = facts_.simplify(depth);
  if (facts_.proves_at_most(last, 0)) return;
  const Symbol step = {Symbol::Loop, function_.symbol_count++};
  const int lanes = function_.type(sums[0]).lanes;
  TileProduct product = {{step, 0, last, unroll}, std::move(sums)};
  std::vector<Block> regions;
  regions.push_back(region([&] {
    facts_.assume_in_range(step, 0, last);
    place(step, product);
    for (Access& scalar : product.left) scalar = {scalar.buffer, facts_.simplify(scalar.index)};
    for (Access& vector : product.right)
      vector = {vector.buffer, facts_.simplify(vector.index), lanes};
  }));
  append(std::move(product), {}, std::move(regions));
}

void Builder::loop_while(const std::function<Value()>& condition, const Body& body) {
  std::vector<Block> regions(2);
  Value proceed = kNoValue;
  regions[0] = region([&] {
    proceed = condition();
    regions[1] = region(body);
  });
  append(While{}, {proceed}, std::move(regions));
}

void Builder::branch(Value condition, const Body& then, const Body& otherwise) {
  std::vector<Block> regions;
  regions.push_back(region(then));
  regions.push_back(region(otherwise));
  append(If{}, {condition}, std::move(regions));
}

void Builder::guard(const std::vector<Dim>& nonnegative, const Body& then, const Body& otherwise) {
  std::vector<Dim> undecided;
  for (const Dim& condition : facts_.simplify(nonnegative)) {
    if (facts_.proves_nonnegative(-condition - 1)) return otherwise ? otherwise() : void();
    if (!facts_.proves_nonnegative(condition)) undecided.push_back(condition);
  }
  if (undecided.empty()) return then();
  std::vector<Block> regions;
  regions.push_back(region([&] {
    for (const Dim& condition : undecided) facts_.assume_nonnegative(condition);
    then();
  }));
  regions.push_back(region([&] {
    if (undecided.size() == 1) facts_.assume_nonnegative(-undecided[0] - 1);
    if (otherwise) otherwise();
  }));
  append(Guard{std::move(undecided)}, {}, std::move(regions));
}

void Builder::vectorized(int lanes, const Dim& active, const IndexedBody& body) {
  if (lanes == 1 || active == 1) return body(0);
  TENON_ASSERT(lanes_ == 1);
  lanes_ = lanes;
  active_ = facts_.simplify(active);
  in_new_scope([&] {
    facts_.assume_in_range(kLane, 0, min(active_, lanes));
    body(kLane);
  });
  lanes_ = 1;
  active_ = 1;
}

}  // namespace tenon::loops
