#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/indexing.h"
#include "optimize/memory/arena_slots.h"
#include "optimize/memory/memory_plan.h"
#include "optimize/memory/update_in_place.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// On the stack, LLVM keeps a loop's tiny tensors in registers.
constexpr int64_t kMaxStackTensor = 256;
constexpr int64_t kMaxStackTotal = 16384;

// Whether the op reads these tensors only at the row-major position of the element that it makes.
bool keeps_places(const Function& function, const Op& op, const std::unordered_set<Value>& read) {
  if (!op.is<View, Gather>()) return op.is<Elementwise>();
  const Shape &from = function.type(op.operands[0]).shape, &to = function.type(op.results[0]).shape;
  if (const auto* view = op.as<View>()) {
    return pick(from, long_axes(from)) == pick(to, long_axes(to)) &&
           pick(view->source, long_axes(from)) == pick(own_index(to), long_axes(to));
  }
  return !read.contains(op.operands[0]) && std::ranges::all_of(op.operands, [&](Value start) {
    return !read.contains(start) || function.type(start).shape == to;
  });
}

// Whether each element of a fusion's operand is last read as the same element of a result is made.
bool may_overwrite(const Function& function, const Op& op, size_t operand, size_t result) {
  const Fusion& fusion = *op.as<Fusion>();
  const Block& region = op.regions[0];
  if (fusion.outputs.empty() || std::ranges::count(fusion.overwrites, operand) > 0 ||
      function.type(op.operands[operand]) != function.type(op.results[result])) {
    return false;
  }
  // A result at every point is stored after the last reduction has taken it in.
  const bool is_stored_last = depends_on_any(fusion.outputs[result], fusion.inner);
  std::unordered_set<Value> derived = {region.parameters[operand]};
  for (const Op& member : region.ops) {
    bool is_derived = false;
    for_each_use(member, [&](Value value) { is_derived |= derived.contains(value); });
    if (is_derived && !keeps_places(function, member, derived)) return false;
    if (is_derived && !(is_stored_last && member.results[0] == region.results[result]))
      derived.insert(member.results[0]);
  }
  for (size_t i = 0; i < region.results.size(); ++i) {
    if (derived.contains(region.results[i]) && fusion.outputs[i] != fusion.outputs[result])
      return false;
  }
  return true;
}

// A chain is a value and its successive updates in place, which share a buffer.
class Chains {
 public:
  struct Chain {
    std::optional<size_t> made_at;  // the position of the op that starts it, if this block has it
    size_t result = 0;              // which of that op's results does
    std::optional<size_t> last_used_at;
    Value last;
    bool is_loop_state = false;
  };

  explicit Chains(const Block& block) {
    for (size_t position = 0; position < block.ops.size(); ++position) {
      const Op& op = block.ops[position];
      for_each_use(op, [&](Value value) { (*this)[value].last_used_at = position; });
      for (size_t i = 0; i < op.results.size(); ++i) {
        const Value result = op.results[i];
        if (const std::optional<size_t> operand = overwritten_operand(op, i)) {
          starts_.emplace(result, start(op.operands[*operand]));
        } else if (!op.is<Weight>()) {
          (*this)[result] = {position, i};
        }
        (*this)[result].last = result;
        (*this)[result].is_loop_state |= op.is<While>();
      }
    }
    for (const Value result : block.results) (*this)[result].last_used_at = block.ops.size();
  }

  Value start(Value value) const { return starts_.contains(value) ? starts_.at(value) : value; }
  Chain& operator[](Value value) {
    return chains_.try_emplace(start(value), Chain{.last = value}).first->second;
  }

 private:
  std::unordered_map<Value, Value> starts_;
  std::unordered_map<Value, Chain> chains_;
};

class Planner {
 public:
  Planner(Function& function, const Entry* entry) : function_(function), entry_(entry) {}

  MemoryPlan run() {
    const Block& body = function_.body;
    const size_t global_count = entry_ ? entry_->globals.size() : 0;
    const size_t input_count = body.parameters.size() - global_count;
    const size_t result_count = body.results.size() - global_count;
    const auto donated_to = [&](size_t i) {
      return entry_ ? entry_->inputs[i].donated_to : std::nullopt;
    };
    for (size_t i = 0; i < input_count; ++i) {
      if (donated_to(i)) continue;
      plan_.buffer_of[body.parameters[i]] = add_buffer(PlannedBuffer::Input, i, body.parameters[i]);
    }
    for (size_t i = 0; i < body.results.size(); ++i) {
      plan_.destinations.push_back(
          i < result_count ? add_buffer(PlannedBuffer::Result, i, body.results[i])
                           : add_buffer(PlannedBuffer::Global, entry_->globals[i - result_count],
                                        body.results[i]));
    }
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      if (i >= input_count) {
        plan_.buffer_of[body.parameters[i]] = plan_.destinations[result_count + i - input_count];
      } else if (donated_to(i)) {
        plan_.buffer_of[body.parameters[i]] = plan_.destinations[*donated_to(i)];
      }
    }
    plan_block(function_.body, plan_.destinations, false);
    assign_arena_slots(function_, plan_);
    return std::move(plan_);
  }

 private:
  size_t add_buffer(PlannedBuffer::Kind kind, size_t index, Value value) {
    Type type = function_.type(value);
    if (kind != PlannedBuffer::Weight && type.layout.kind != Layout::RowMajor) type.layout = {};
    plan_.buffers.push_back({kind, static_cast<uint32_t>(index), std::move(type)});
    return plan_.buffers.size() - 1;
  }

  bool fits_on_stack(Value value) const {
    const std::optional<int64_t> bytes = function_.type(value).stored_bytes().constant();
    return entry_ && bytes && *bytes > 0 && *bytes <= kMaxStackTensor &&
           stack_bytes_ < kMaxStackTotal;
  }

  size_t add_temporary(Value value, bool in_loop) {
    if (!in_loop || !fits_on_stack(value)) return add_buffer(PlannedBuffer::Arena, 0, value);
    // The back end may align each to a cache line.
    stack_bytes_ += 64 * ceil_div(function_.type(value).stored_bytes(), 64).offset();
    return add_buffer(PlannedBuffer::Stack, 0, value);
  }

  // Starts a result's chain in its destination, if what lived there is dead by then.
  void place_result(Block& block, Chains& chains, Value result, size_t destination,
                    std::optional<Value> resident) {
    const Chains::Chain& chain = chains[result];
    const Value start = chains.start(result);
    if (!chain.made_at || plan_.buffer_of[start]) return;
    const bool prefers_stack = chain.is_loop_state && fits_on_stack(start);
    if (prefers_stack && plan_.buffers[destination].kind != PlannedBuffer::Stack) return;
    const auto busy_until = resident ? chains[*resident].last_used_at : std::nullopt;
    if (busy_until > chain.made_at) return;
    if (busy_until == chain.made_at) {
      Op& op = block.ops[*chain.made_at];
      const size_t operand =
          std::ranges::find(op.operands, chains[*resident].last) - op.operands.begin();
      if (!op.is<Fusion>() || operand == op.operands.size() ||
          !may_overwrite(function_, op, operand, chain.result)) {
        return;
      }
      std::get<Fusion>(op.kind).overwrites[chain.result] = static_cast<int>(operand);
    }
    plan_.buffer_of[start] = destination;
  }

  // Results that are elsewhere are copied last, by way of a temporary if they are in the way.
  void copy_misplaced_results(Block& block, const std::vector<size_t>& destinations, bool in_loop) {
    std::unordered_set<size_t> overwritten;
    for (size_t i = 0; i < destinations.size(); ++i) {
      if (plan_.buffer_of[block.results[i]] != destinations[i]) overwritten.insert(destinations[i]);
    }
    const Location location = block.ops.empty() ? Location{} : block.ops.back().location;
    for (size_t i = 0; i < destinations.size(); ++i) {
      Value& result = block.results[i];
      if (!overwritten.contains(*plan_.buffer_of[result])) continue;
      result = append_copy(function_, block.ops, result, location);
      plan_.buffer_of[result] = add_temporary(result, in_loop);
    }
    for (size_t i = 0; i < destinations.size(); ++i) {
      if (!overwritten.contains(destinations[i])) continue;
      block.results[i] = append_copy(function_, block.ops, block.results[i], location);
      plan_.buffer_of[block.results[i]] = destinations[i];
    }
  }

  void plan_op(Op& op, Chains& chains, bool in_loop) {
    std::vector<size_t> results;
    for (size_t i = 0; i < op.results.size(); ++i) {
      const Value result = op.results[i];
      std::optional<size_t>& buffer = plan_.buffer_of[result];
      if (const std::optional<size_t> operand = overwritten_operand(op, i)) {
        buffer = plan_.buffer_of[op.operands[*operand]];
      } else if (const auto* weight = op.as<Weight>()) {
        buffer = add_buffer(PlannedBuffer::Weight, static_cast<size_t>(weight->id), result);
      } else if (!buffer) {
        buffer = add_temporary(result, in_loop || chains[result].is_loop_state);
      }
      results.push_back(*buffer);
    }
    if (!op.is<While, Case>()) return;
    for (Block& region : op.regions) {
      for (size_t i = 0; i < region.parameters.size(); ++i) {
        plan_.buffer_of[region.parameters[i]] = plan_.buffer_of[op.operands[i + op.is<Case>()]];
      }
      const bool is_condition = op.is<While>() && &region == op.regions.data();
      plan_block(region, is_condition ? std::vector<size_t>{} : results, in_loop || op.is<While>());
    }
  }

  void plan_block(Block& block, const std::vector<size_t>& destinations, bool in_loop) {
    Chains chains(block);
    std::unordered_map<size_t, Value> residents;
    for (const Value parameter : block.parameters)
      residents.emplace(*plan_.buffer_of[parameter], parameter);
    for (size_t i = 0; i < destinations.size(); ++i) {
      const auto resident = residents.find(destinations[i]);
      place_result(block, chains, block.results[i], destinations[i],
                   resident == residents.end() ? std::nullopt : std::optional(resident->second));
    }
    for (Op& op : block.ops) plan_op(op, chains, in_loop);
    copy_misplaced_results(block, destinations, in_loop);
  }

  Function& function_;
  const Entry* entry_;
  MemoryPlan plan_;
  int64_t stack_bytes_ = 0;
};

}  // namespace

std::vector<MemoryPlan> plan_memory(Module& module) {
  std::vector<MemoryPlan> plans;
  for (Function& function : module.functions) {
    const auto entry =
        std::ranges::find(module.entries, static_cast<FunctionId>(plans.size()), &Entry::function);
    plans.push_back(Planner(function, entry == module.entries.end() ? nullptr : &*entry).run());
  }
  return plans;
}

}  // namespace tenon::optimize
