// The host function: its buffers, and the kernels that it launches.

#include <algorithm>

#include "kernel/emit/statements.h"

namespace tenon::kernel {

using loops::Buffer;

void StatementEmitter::add_argument(const Allocate& layout) {
  Buffer buffer = workspace.describe(layout, Buffer::Argument);
  buffer.index = static_cast<uint32_t>(b_.function().buffers.size());
  workspace.memories.insert_or_assign(layout.array->id,
                                      Memory{layout, b_.add_buffer(std::move(buffer))});
}

void StatementEmitter::add_temporary(const Allocate& layout, size_t slot,
                                     const Location& location) {
  Buffer buffer = workspace.describe(layout, Buffer::Table);
  buffer.index = emission_.site.add_temporary({buffer.element, buffer.shape}, slot, location);
  workspace.memories.insert_or_assign(layout.array->id,
                                      Memory{layout, b_.add_buffer(std::move(buffer))});
}

void StatementEmitter::emit(const Phase& phase) {
  phase_ = &phase;
  b_.move_to(phase.location);
  emit(phase.body);
}

bool StatementEmitter::has_parallel_loop(const Statement& statement) const {
  const auto has_one = [&](const Statement& inner) { return has_parallel_loop(inner); };
  return (statement.as<Loop>() && style_of(*statement.as<Loop>()) == LoopStyle::Parallel) ||
         std::ranges::any_of(statement.body, has_one) ||
         std::ranges::any_of(statement.otherwise, has_one);
}

void StatementEmitter::emit_in_host(std::span<const Statement> block) {
  while (!block.empty()) {
    const auto next =
        std::ranges::find_if(block, [&](const Statement& each) { return has_parallel_loop(each); });
    if (next != block.begin()) outline({block.begin(), next}, nullptr);
    if (next == block.end()) return;
    if (const Loop* loop = next->as<Loop>();
        loop != nullptr && style_of(*loop) == LoopStyle::Parallel) {
      outline(next->body, loop);
    } else {
      std::visit([&](const auto& kind) { emit(kind, *next); }, next->kind);
    }
    block = {next + 1, block.end()};
  }
}

void StatementEmitter::resume(std::span<const Step> trail, loops::BufferId values, int64_t next,
                              const loops::Builder::Body& body) {
  if (trail.empty()) return body();
  const std::vector<Dim> dims = workspace.dims(trail[0].dims);
  const auto rest = [&] {
    resume(trail.subspan(1), values, next + trail[0].symbol.has_value(), body);
  };
  if (!trail[0].symbol) return b_.guard(dims, rest);
  b_.guard({dims[1] - 1 - dims[0]}, [&] {
    workspace.symbols[*trail[0].symbol] =
        b_.bind_index(b_.load(values, {next}), dims[0], dims[1] - 1);
    rest();
  });
}

// The kernel gets the arrays that it uses, and then the values of the loops around it.
void StatementEmitter::outline(std::span<const Statement> block, const Loop* parallel) {
  loops::Function function = {.location = phase_->location};
  StatementEmitter kernel(emission_, function, false);
  kernel.phase_ = phase_;
  loops::Launch launch;
  const Block copy(block.begin(), block.end());
  const Exprs operands = in_order(all_operands(copy));
  const auto pass = [&](uint64_t id) {
    const Memory& memory = workspace.memories.at(id);
    kernel.add_argument(memory.layout);
    kernel.workspace.memories.at(id).read_counter = memory.read_counter;
    launch.buffers.push_back(memory.buffer);
  };
  for (const Expr& x : operands) {
    if (!x->array || !workspace.memories.contains(x->array->id) ||
        kernel.workspace.memories.contains(x->array->id))
      continue;
    pass(x->array->id);
    if (const std::optional<uint64_t> counter = workspace.memories.at(x->array->id).read_counter)
      pass(*counter);
  }
  Index values;
  for (const Step& step : trail_) {
    if (step.symbol) values.push_back(workspace.dim(*step.symbol));
  }
  loops::BufferId received{};
  if (!values.empty()) {
    launch.buffers.push_back(b_.add_buffer({"counters", kI64, {values.size()}, Buffer::Stack}));
    for (size_t k = 0; k < values.size(); ++k)
      b_.store(launch.buffers.back(), {k}, b_.index_value(values[k]));
    received = kernel.b_.add_buffer({"counters",
                                     kI64,
                                     {values.size()},
                                     Buffer::Argument,
                                     static_cast<uint32_t>(function.buffers.size())});
  }

  const Dim tile =
      parallel != nullptr ? kernel.b_.split_into_tiles(workspace.dim(parallel->most)) : 0;
  kernel.resume(trail_, received, 0, [&] {
    if (parallel == nullptr) return kernel.emit_with_whole_tiles(block);
    const Dim counter = kernel.workspace.symbols[parallel->symbol] =
        kernel.workspace.dim(parallel->begin) + tile;
    kernel.b_.guard({kernel.workspace.dim(parallel->end) - 1 - counter},
                    [&] { kernel.emit_with_whole_tiles(block); });
  });
  std::vector<loops::Function>& functions = emission_.site.program.functions;
  function.name = fmt::format("{}_{}", phase_->name, functions.size());
  launch.callee = static_cast<loops::FunctionId>(functions.size());
  functions.push_back(std::move(function));
  b_.append(std::move(launch));
}

}  // namespace tenon::kernel
