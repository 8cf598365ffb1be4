#include "lower/lower.h"

#include <map>
#include <ranges>
#include <set>

#include "loops/aliasing.h"
#include "loops/builder.h"
#include "lower/custom_kernel.h"
#include "lower/kernel_library.h"
#include "lower/raise_tile_products.h"
#include "plan/launches.h"
#include "runtime/abi/abi.h"

namespace tenon::lower {
namespace {

using graph::Op;
using optimize::MemoryPlan;
using optimize::PlannedBuffer;

// What the host functions of one entry share. A function that two entries call is lowered for
// each, since its temporaries are in the caller's buffer table.
struct EntryState {
  const graph::Module& module;
  const std::vector<MemoryPlan>& plans;
  const Facts& facts;
  const Target& target;
  KernelLibrary& kernels;
  loops::Program& program;

  CallFrame frame;
  uint32_t slot_count = 0;
  std::map<graph::FunctionId, loops::FunctionId> callees;
  std::set<loops::FunctionId> launched;
  std::vector<uint32_t> temporary_slots;  // ops that have temporaries never run at once
};

// Scratch is sized once for all kernels. Constants are gathered first, to keep the Dim small.
Dim largest_scratch(const loops::Program& program, const std::set<loops::FunctionId>& kernels) {
  std::vector<Dim> symbolic;
  Dim largest = 0;
  for (const loops::FunctionId kernel : kernels) {
    const Dim bytes = program.function(kernel).scratch_bytes();
    if (bytes.is_constant()) {
      largest = max(largest, bytes);
    } else if (std::ranges::count(symbolic, bytes) == 0) {
      symbolic.push_back(bytes);
    }
  }
  for (const Dim& bytes : symbolic) largest = max(largest, bytes);
  return largest;
}

void call_host(loops::Builder& b, const graph::CustomCall& call,
               const std::vector<loops::BufferId>& inputs,
               const std::vector<loops::BufferId>& results) {
  using Argument = loops::CallHost::Argument;
  std::vector<Argument> arguments;
  std::vector<loops::Value> numbers;
  for (const loops::BufferId input : inputs) arguments.push_back({Argument::Tensor, "", input});
  for (const loops::BufferId result : results) {
    arguments.push_back({Argument::ResultTensor, "", result});
  }
  for (const graph::CustomCall::Attribute& attribute : call.attributes) {
    if (const auto* text = std::get_if<std::string>(&attribute)) {
      arguments.push_back({Argument::Text, *text});
      continue;
    }
    const auto* integer = std::get_if<int64_t>(&attribute);
    numbers.push_back(b.constant(integer ? Scalar::from_int(kI64, *integer)
                                         : Scalar::from_double(kF64, std::get<double>(attribute))));
    arguments.emplace_back();
  }
  b.append(loops::CallHost{call.target, std::move(arguments)}, std::move(numbers));
}

class HostFunction {
 public:
  static loops::FunctionId lower(EntryState& entry, graph::FunctionId id, const std::string& name,
                                 bool is_entry) {
    HostFunction host(entry, id, is_entry);
    host.lower_block(host.source_.body, false);
    if (!host.function_.body.empty()) host.function_.location = host.function_.body[0].location;
    host.function_.name = fmt::format("{}_{}", name, entry.program.functions.size());
    entry.program.functions.push_back(std::move(host.function_));
    return static_cast<loops::FunctionId>(entry.program.functions.size() - 1);
  }

 private:
  HostFunction(EntryState& entry, graph::FunctionId id, bool is_entry)
      : entry_(entry),
        source_(entry.module.function(id)),
        plan_(entry.plans[static_cast<size_t>(id)]),
        b_(function_, entry.facts) {
    for (PlannedBuffer planned : plan_.buffers) {
      const auto number = static_cast<uint32_t>(function_.buffers.size());
      loops::Buffer buffer = {fmt::format("b{}", number), planned.type.stored_element(),
                              planned.type.stored_shape(), loops::Buffer::Argument, number};
      if (planned.kind == PlannedBuffer::Stack) {
        buffer.storage = loops::Buffer::Stack;
        buffer.index = 0;
      } else if (is_entry ||
                 (planned.kind != PlannedBuffer::Input && planned.kind != PlannedBuffer::Result)) {
        if (planned.kind == PlannedBuffer::Arena) planned.index += entry.slot_count;
        buffer.storage = loops::Buffer::Table;
        buffer.index = static_cast<uint32_t>(entry.frame.table.size());
        entry.frame.table.push_back(std::move(planned));
      }
      b_.add_buffer(std::move(buffer));
    }
    entry.slot_count += plan_.slot_count;
  }

  loops::BufferId buffer(graph::Value tensor) const {
    return static_cast<loops::BufferId>(*plan_.buffer_of[tensor]);
  }

  // A launch with the op's operands and results.
  loops::Launch launch_of(loops::FunctionId callee, const Op& op) {
    loops::Launch launch = {callee};
    for (const graph::Value operand : op.operands) launch.buffers.push_back(buffer(operand));
    const auto* fusion = op.as<graph::Fusion>();
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (!fusion || fusion->overwrites[i] < 0) launch.buffers.push_back(buffer(op.results[i]));
    }
    for (const graph::Value result : op.results) {
      const loops::Buffer& written = function_.buffer(buffer(result));
      if (written.storage == loops::Buffer::Table)
        entry_.frame.table[written.index].location = op.location;
    }
    return launch;
  }

  void launch_kernels(const Op& op, const plan::LaunchPlan& plan, bool in_loop) {
    const KernelLibrary::Phases& phases = entry_.kernels.kernels_for(source_, op, in_loop);
    loops::Launch launch = launch_of(phases[0], op);
    launch.is_sibling = plan.is_sibling && phases.size() == 1;
    for (const graph::Value weight : plan.upcoming) launch.upcoming.push_back(buffer(weight));
    size_t slot = 0;
    for (loops::Buffer temporary :
         entry_.program.function(phases[0]).buffers | std::views::drop(launch.buffers.size())) {
      if (temporary.storage != loops::Buffer::Argument) break;
      temporary.storage = loops::Buffer::Table;
      temporary.index = add_temporary({temporary.element, temporary.shape}, slot++, op.location);
      launch.buffers.push_back(b_.add_buffer(std::move(temporary)));
    }
    for (int phase = 0; phase < std::ssize(phases); ++phase) {
      launch.callee = phases[phase];
      entry_.launched.insert(launch.callee);
      const std::optional<Dim> parts = plan::paired_parts_of(entry_.kernels.plan_of(phases), phase);
      parts ? launch_in_rounds(launch, *parts) : b_.append(launch);
    }
  }

  void launch_in_rounds(const loops::Launch& launch, const Dim& parts) {
    const loops::Variable joined = b_.variable(b_.index_value(1));
    const auto has_pairs = [&] {
      return b_.compute(ScalarOp::Less, {b_.read(joined), b_.index_value(parts)});
    };
    b_.loop_while(has_pairs, [&] {
      b_.append(launch);
      b_.write(joined, b_.compute(ScalarOp::Add, {b_.read(joined), b_.read(joined)}));
    });
  }

  uint32_t add_temporary(const graph::Type& type, size_t slot, const Location& location) {
    while (entry_.temporary_slots.size() <= slot)
      entry_.temporary_slots.push_back(entry_.slot_count++);
    entry_.frame.table.push_back(
        {PlannedBuffer::Arena, entry_.temporary_slots[slot], type, location});
    return static_cast<uint32_t>(entry_.frame.table.size() - 1);
  }

  void lower_custom_call(const graph::CustomCall& call, const Op& op) {
    const auto buffers = [&](const graph::Values& tensors) {
      std::vector<loops::BufferId> all;
      for (const graph::Value tensor : tensors) all.push_back(buffer(tensor));
      all.resize(all.size() - call.has_side_effects);
      return all;
    };
    if (!call.kernel) return call_host(b_, call, buffers(op.operands), buffers(op.results));
    const size_t first = entry_.program.functions.size();
    const loops::FunctionId callee =
        dynamic_cast<const CustomKernel&>(*call.kernel)
            .lower({entry_.program, entry_.target, entry_.facts, call.sizes,
                    std::bind_front(&HostFunction::add_temporary, this)});
    for (size_t i = first; i < entry_.program.functions.size(); ++i) {
      entry_.launched.insert(static_cast<loops::FunctionId>(i));
      // Native code keeps to its schedule, but the bytecode is quick only by the tile.
      if (entry_.target.architecture == Target::Portable)
        raise_tile_products(entry_.program.functions[i]);
    }
    b_.append(loops::Launch{callee, join(buffers(op.operands), buffers(op.results))});
  }

  void lower_assert(const graph::Assert& assertion, const Op& op) {
    using Argument = loops::CallHost::Argument;
    b_.branch(b_.compute(ScalarOp::Not, {b_.load(buffer(op.operands[0]), {})}), [&] {
      std::vector<Argument> arguments = {{Argument::Text, assertion.message[0]}};
      std::vector<loops::Value> numbers;
      for (size_t i = 1; i < op.operands.size(); ++i) {
        numbers.push_back(b_.load(buffer(op.operands[i]), {}));
        arguments.insert(arguments.end(), {{}, {Argument::Text, assertion.message[i]}});
      }
      b_.append(loops::CallHost{abi::kFailFunction, std::move(arguments)}, std::move(numbers));
    });
  }

  loops::FunctionId callee(graph::FunctionId id) {
    if (!entry_.callees.contains(id)) entry_.callees.emplace(id, lower(entry_, id, "call", false));
    return entry_.callees.at(id);
  }

  // A binary search. Read as unsigned, an index that is out of range falls to the last region.
  void lower_cases(std::span<const graph::Block> regions, size_t first, loops::Value index,
                   bool in_loop) {
    if (regions.size() == 1) return lower_block(regions[0], in_loop);
    const size_t half = regions.size() / 2;
    b_.branch(
        b_.compute(ScalarOp::Less, {index, b_.index_value(first + half, kU32)}),
        [&] { lower_cases(regions.first(half), first, index, in_loop); },
        [&] { lower_cases(regions.subspan(half), first + half, index, in_loop); });
  }

  void lower_block(const graph::Block& block, bool in_loop) {
    const Location enclosing = b_.move_to({});
    const std::vector<plan::LaunchPlan> launches =
        plan::plan_launches(source_, block, entry_.target, [&](graph::Value tensor) {
          const size_t number = *plan_.buffer_of[tensor];
          return plan_.buffers[number].memory(number);
        });
    for (const Op& op : block.ops) {
      b_.move_to(op.location);
      if (op.is<graph::Fusion, graph::Copy>()) {
        launch_kernels(op, launches[&op - block.ops.data()], in_loop);
      } else if (const auto* call = op.as<graph::Call>()) {
        b_.append(launch_of(callee(call->callee), op));
      } else if (const auto* custom = op.as<graph::CustomCall>()) {
        lower_custom_call(*custom, op);
      } else if (const auto* assertion = op.as<graph::Assert>()) {
        lower_assert(*assertion, op);
      } else if (op.is<graph::Case>()) {
        lower_cases(op.regions, 0, b_.bitcast(b_.load(buffer(op.operands[0]), {}), kU32), in_loop);
      } else if (op.is<graph::While>()) {
        const auto condition = [&] {
          lower_block(op.regions[0], true);
          return b_.load(buffer(op.regions[0].results[0]), {});
        };
        b_.loop_while(condition, [&] { lower_block(op.regions[1], true); });
      } else {
        TENON_ASSERT(op.is<graph::Weight>());
      }
    }
    b_.move_to(enclosing);
  }

  EntryState& entry_;
  const graph::Function& source_;
  const MemoryPlan& plan_;
  loops::Function function_;
  loops::Builder b_;
};

// The runtime keeps the memories apart, and refuses a result that overlaps another port.
std::vector<loops::TableMemory> memories_of(const CallFrame& frame) {
  std::vector<loops::TableMemory> memories;
  for (const PlannedBuffer& buffer : frame.table)
    memories.push_back({buffer.memory(memories.size()), buffer.is_read_only()});
  return memories;
}

}  // namespace

Lowered lower_module(const graph::Module& module, const std::vector<MemoryPlan>& plans,
                     const Target& target) {
  const Facts facts = module.facts();
  Lowered lowered;
  lowered.program.assumptions = facts.inequalities();
  KernelLibrary kernels(lowered.program, target, facts);
  std::vector<std::vector<loops::TableMemory>> memories;
  for (const graph::Entry& entry : module.entries) {
    EntryState state = {module, plans, facts, target, kernels, lowered.program};
    lowered.program.entries.push_back(HostFunction::lower(state, entry.function, entry.name, true));
    state.frame.scratch_bytes = largest_scratch(lowered.program, state.launched);
    memories.push_back(memories_of(state.frame));
    lowered.frames.push_back(std::move(state.frame));
  }
  lowered.plans = kernels.take_plans();
  loops::verify_aliasing(lowered.program, memories);
  return lowered;
}

}  // namespace tenon::lower
