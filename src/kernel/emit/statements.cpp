#include "kernel/emit/statements.h"

#include <algorithm>

namespace tenon::kernel {
namespace {

using loops::Buffer;

// A vectorized loop of more vectors than this stays a loop.
constexpr int64_t kMostUnrolledVectors = 8;
// Twice what any target has: a tile that is a little too large still beats one in memory.
constexpr int64_t kMostRegisters = 64;
// Each fork doubles the code within it.
constexpr int kMostForks = 3;
constexpr int64_t kLargestStackBuffer = 256, kMostStackBytes = 8192;

}  // namespace

LoopStyle StatementEmitter::style_of(const Loop& loop) const {
  return emission_.runs_in_turn ? LoopStyle::Serial : loop.style;
}

const NarrowedOperands& StatementEmitter::operands_of(const Statement& statement) {
  return emission_.operands.try_emplace(&statement, statement.operands).first->second;
}

void StatementEmitter::emit(const Block& block) {
  if (is_host_) return emit_in_host(block);
  for (const Statement& statement : block)
    std::visit([&](const auto& kind) { emit(kind, statement); }, statement.kind);
}

void StatementEmitter::within(Step step, const Block& block) {
  trail_.push_back(std::move(step));
  emit(block);
  trail_.pop_back();
}

// Where it becomes known whether the unrolled and vectorized loops within are whole, the code
// forks. The usual side then has no masks and no tests.
void StatementEmitter::emit_with_whole_tiles(std::span<const Statement> statements) {
  const auto emit_all = [&] {
    for (const Statement& statement : statements)
      std::visit([&](const auto& kind) { emit(kind, statement); }, statement.kind);
  };
  std::vector<Dim> are_whole;
  std::set<Symbol> inner;
  const std::function<void(std::span<const Statement>)> gather =
      [&](std::span<const Statement> block) {
        for (const Statement& statement : block) {
          if (statement.as<Bind>()) inner.insert(statement.operands[0]->bound[0]);
          if (const Loop* loop = statement.as<Loop>()) {
            inner.insert(loop->symbol);
            const Dim lack = loop->end - loop->begin - loop->most;
            const auto is_inner = [&](Symbol symbol) { return inner.contains(symbol); };
            if (style_of(*loop) >= LoopStyle::Vector && loop->most.is_constant() &&
                std::ranges::none_of(lack.symbols(), is_inner)) {
              const Dim whole = workspace.dim(lack);
              if (std::ranges::count(join(versioned_, are_whole), whole) == 0 &&
                  !b_.facts().proves_nonnegative(whole))
                are_whole.push_back(whole);
            }
          }
          gather(statement.body);
          gather(statement.otherwise);
        }
      };
  if (fork_count_ < kMostForks && b_.lanes() == 1) gather(statements);
  if (are_whole.empty()) return emit_all();
  const size_t earlier = versioned_.size();
  versioned_ = join(versioned_, are_whole);
  ++fork_count_;
  b_.guard(are_whole, emit_all, emit_all);
  --fork_count_;
  versioned_.resize(earlier);
}

void StatementEmitter::emit_iteration(const Loop& loop, const Dim& counter, const Block& body) {
  workspace.symbols[loop.symbol] = counter;
  is_host_ ? within({loop.symbol, {loop.begin, loop.end}}, body) : emit_with_whole_tiles(body);
}

void StatementEmitter::emit_vectors(const Loop& loop, const Block& body) {
  const Dim begin = workspace.dim(loop.begin);
  const Dim count = b_.facts().simplify(workspace.dim(loop.end - loop.begin));
  const int lanes = static_cast<int>(std::clamp<int64_t>(
      emission_.site.target.vector_bytes / loop.element_bytes, 1, loop.most_lanes));
  const auto vector = [&](const Dim& first, const Dim& active) {
    b_.guard({active - 1}, [&] {
      b_.vectorized(lanes, b_.facts().simplify(min(active, lanes)),
                    [&](const Dim& lane) { emit_iteration(loop, begin + first + lane, body); });
    });
  };
  workspace.vector_lanes = lanes;
  const int64_t most = loop.most.constant().value_or(INT64_MAX);
  if (most <= kMostUnrolledVectors * lanes || (register_tiles_ > 0 && most <= loop.most_lanes)) {
    for (int64_t first = 0; first < most; first += lanes) vector(first, count - first);
  } else {
    const Dim whole = b_.facts().simplify(floor_div(max(count, 0), lanes));
    b_.loop(0, whole, [&](const Dim& number) { vector(number * lanes, lanes); });
    vector(whole * lanes, count - whole * lanes);
  }
  workspace.vector_lanes = 1;
}

void StatementEmitter::emit(const Loop& loop, const Statement& statement) {
  const Dim begin = workspace.dim(loop.begin);
  const Dim end = workspace.dim(loop.end);
  if (style_of(loop) == LoopStyle::Vector) return emit_vectors(loop, statement.body);
  if (style_of(loop) != LoopStyle::Unrolled || is_host_) {
    return b_.loop(
        begin, end, [&](const Dim& counter) { emit_iteration(loop, counter, statement.body); },
        is_host_ ? 1 : static_cast<int>(loop.unroll));
  }
  for (int64_t k = 0; k < loop.most.offset(); ++k) {
    b_.guard({end - 1 - begin - k}, [&] { emit_iteration(loop, begin + k, statement.body); });
  }
}

void StatementEmitter::emit(const Guard& guard, const Statement& statement) {
  b_.guard(
      workspace.dims(guard.nonnegative), [&] { within({{}, guard.nonnegative}, statement.body); },
      [&] { emit(statement.otherwise); });
}

void StatementEmitter::emit(const If&, const Statement& statement) {
  const NarrowedOperands& operands = operands_of(statement);
  const Expr& condition = operands.roots[0];
  if (condition->op == Op::Holds) return emit(Guard{conjuncts(condition->dims[0])}, statement);
  b_.branch(
      ValueEmitter(workspace, operands).emit(condition).value(), [&] { emit(statement.body); },
      [&] { emit(statement.otherwise); });
}

void StatementEmitter::emit(const While&, const Statement& statement) {
  const NarrowedOperands& operands = operands_of(statement);
  b_.loop_while([&] { return ValueEmitter(workspace, operands).emit(operands.roots[0]).value(); },
                [&] { emit(statement.body); });
}

void StatementEmitter::emit(const Bind&, const Statement& statement) {
  const NarrowedOperands& operands = operands_of(statement);
  const Node& let = *operands.roots[0].get();
  ValueEmitter(workspace, operands).bind(let);
  within({let.bound[0], let.dims}, statement.body);
}

void StatementEmitter::emit(const Store&, const Statement& statement) {
  const NarrowedOperands& operands = operands_of(statement);
  ValueEmitter emitter(workspace, operands);
  const size_t count = operands.roots.size() / 2;
  std::vector<Number> values;
  for (size_t k = 0; k < count; ++k) values.push_back(emitter.emit(operands.roots[count + k]));
  for (size_t k = 0; k < count; ++k) workspace.store(emitter.locate(operands.roots[k]), values[k]);
}

void StatementEmitter::emit(const Evaluate&, const Statement& statement) {
  const NarrowedOperands& operands = operands_of(statement);
  ValueEmitter(workspace, operands).emit(operands.roots[0]);
}

void StatementEmitter::emit(const Prefetch&, const Statement& statement) {
  const Expr& element = statement.operands[0];
  const Memory& memory = workspace.memories.at(element->array->id);
  Index index = workspace.position(memory, element->dims);
  index.resize(b_.function().buffer(memory.buffer).shape.size());
  for (Dim& dim : index) dim = dim.substitute(kLane, 0);
  b_.prefetch(memory.buffer, index);
}

void StatementEmitter::emit(const Allocate& layout, const Statement& statement) {
  const uint64_t id = layout.array->id;
  Buffer buffer = workspace.describe(layout, Buffer::Scratch);
  const int64_t bytes =
      (element_count(buffer.shape) * buffer.element.bytes()).constant().value_or(INT32_MAX);
  Memory memory = {layout};
  if (is_host_) {
    add_temporary(layout, emission_.free_slot++, phase_->location);
    emit(statement.body);
    --emission_.free_slot;
    return;
  }
  memory.is_in_registers = layout.fits_registers && !emission_.runs_in_turn &&
                           bytes <= kMostRegisters * emission_.site.target.vector_bytes;
  memory.has_lane_axis = !memory.is_in_registers && workspace.vector_lanes > 1;
  const std::pair key(&layout, workspace.vector_lanes);
  if (!memory.is_in_registers && !buffers_.contains(key)) {
    if (memory.has_lane_axis)
      buffer.shape.insert(buffer.shape.begin() + std::ssize(layout.stored_shape()),
                          workspace.vector_lanes);
    const int64_t all_lanes = bytes * workspace.vector_lanes;
    if (all_lanes > 0 && all_lanes <= kLargestStackBuffer && stack_bytes_ < kMostStackBytes) {
      buffer.storage = Buffer::Stack;
      stack_bytes_ += all_lanes;
    }
    buffers_[key] = b_.add_buffer(std::move(buffer));
  }
  if (!memory.is_in_registers) memory.buffer = buffers_.at(key);
  const int is_tile = memory.is_in_registers;
  workspace.memories.insert_or_assign(id, std::move(memory));
  register_tiles_ += is_tile;
  emit(statement.body);
  register_tiles_ -= is_tile;
  workspace.memories.erase(id);
}

}  // namespace tenon::kernel
