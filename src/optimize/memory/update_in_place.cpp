#include "optimize/memory/update_in_place.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "graph/clone.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// How many ops an update may be delayed by. This keeps the pass linear.
constexpr size_t kMaxDelay = 1024;

// The value from outside the block that `value` is an update of, if there is one.
std::optional<Value> find_captured_origin(const Block& block, Value value) {
  for (size_t i = block.ops.size(); i-- > 0;) {
    const Op& op = block.ops[i];
    const auto result = std::ranges::find(op.results, value);
    if (result == op.results.end()) continue;
    const std::optional<size_t> operand = overwritten_operand(op, result - op.results.begin());
    if (!operand) return std::nullopt;
    value = op.operands[*operand];
  }
  return std::ranges::count(block.parameters, value) > 0 ? std::nullopt : std::optional(value);
}

// A branch that updates a tensor, or hands it on, should not have to copy it: the Case takes it.
void hand_to_branches(Function& function, Op& choice) {
  std::vector<int> overwrites(choice.results.size(), -1);
  for (size_t i = 0; i < choice.results.size(); ++i) {
    for (const Block& branch : choice.regions) {
      const std::optional<Value> origin = find_captured_origin(branch, branch.results[i]);
      if (!origin || function.type(*origin) != function.type(choice.results[i])) continue;
      overwrites[i] = static_cast<int>(choice.operands.size());
      choice.operands.push_back(*origin);
      for (Block& other : choice.regions) {
        other.parameters.push_back(function.new_value(function.type(*origin)));
        replace_uses(other, *origin, other.parameters.back());
      }
      break;
    }
  }
  choice.kind = Case{std::move(overwrites)};
}

class BlockOrder {
 public:
  BlockOrder(Function& function, Block& block, const Values& owned_parameters)
      : function_(function),
        block_(block),
        owned_(owned_parameters.begin(), owned_parameters.end()) {
    for (Op& op : block.ops) {
      Step& step = steps_.emplace_back(std::move(op));
      for_each_use(step.op, [&](Value value) { step.uses.push_back(value); });
      for (const Value value : step.uses) ++remaining_uses_[value];
      if (!step.op.is<Weight>()) owned_.insert(step.op.results.begin(), step.op.results.end());
    }
    returned_.insert(block.results.begin(), block.results.end());
    block.ops.clear();
  }

  void run() {
    for (size_t position = 0; position < steps_.size(); ++position) {
      if (!std::exchange(steps_[position].was_delayed, true)) delay_past_readers(position);
      Step& step = steps_[position];
      for (size_t i = 0; i < step.op.results.size(); ++i) {
        const std::optional<size_t> operand = overwritten_operand(step.op, i);
        if (!operand) continue;
        Value& value = step.op.operands[*operand];
        if (!owned_.contains(value) || returned_.contains(value) || remaining_uses_[value] > 1) {
          value = append_copy(function_, block_.ops, value, step.op.location);
          if (step.op.is<Fusion>()) {
            function_.type(step.op.regions[0].parameters[*operand]).layout = {};
          }
        }
      }
      for (const Value value : step.uses) --remaining_uses_[value];
      block_.ops.push_back(std::move(step.op));
    }
  }

 private:
  struct Step {
    explicit Step(Op op) : op(std::move(op)) {}
    Op op;
    Values uses;
    bool was_delayed = false;
  };

  // Moves an update, and what depends on it, behind the other readers of what it overwrites.
  void delay_past_readers(size_t position) {
    const Step& update = steps_[position];
    std::unordered_set<Value> contested;
    int64_t readers = 0;
    for (size_t i = 0; i < update.op.results.size(); ++i) {
      const std::optional<size_t> operand = overwritten_operand(update.op, i);
      if (!operand) continue;
      const Value value = update.op.operands[*operand];
      if (owned_.contains(value) && !returned_.contains(value) && contested.insert(value).second) {
        readers += remaining_uses_[value] - std::ranges::count(update.uses, value);
      }
    }
    if (readers == 0) return;

    std::unordered_set<Value> delayed(update.op.results.begin(), update.op.results.end());
    const auto is_delayed = [&](Value value) { return delayed.contains(value); };
    size_t end = position;  // just past the last reader that can go first
    for (size_t i = position + 1; readers > 0 && i < std::min(steps_.size(), position + kMaxDelay);
         ++i) {
      const Step& step = steps_[i];
      const auto reads =
          std::ranges::count_if(step.uses, [&](Value v) { return contested.contains(v); });
      readers -= reads;
      if (std::ranges::any_of(step.uses, is_delayed)) {
        delayed.insert(step.op.results.begin(), step.op.results.end());
      } else if (reads > 0) {
        end = i + 1;
      }
    }
    std::stable_partition(steps_.begin() + position, steps_.begin() + end,
                          [&](const Step& step) { return !is_delayed(step.op.results[0]); });
  }

  Function& function_;
  Block& block_;
  std::unordered_set<Value> owned_, returned_;
  std::unordered_map<Value, int64_t> remaining_uses_;
  std::vector<Step> steps_;
};

void hand_to_all_branches(Function& function, Block& block) {
  for (Op& op : block.ops) {
    if (!op.is<While, Case>()) continue;
    for (Block& region : op.regions) hand_to_all_branches(function, region);
    if (op.is<Case>()) hand_to_branches(function, op);
  }
}

void order(Function& function, Block& block, const Values& owned_parameters) {
  BlockOrder(function, block, owned_parameters).run();
  for (Op& op : block.ops) {
    if (!op.is<While, Case>()) continue;
    for (Block& region : op.regions) {
      const bool is_condition = op.is<While>() && &region == op.regions.data();
      order(function, region, is_condition ? Values{} : region.parameters);
    }
  }
}

}  // namespace

std::optional<size_t> overwritten_operand(const Op& op, size_t result) {
  if (op.is<While>()) return result;
  const std::vector<int>* overwrites = op.is<Fusion>() ? &op.as<Fusion>()->overwrites
                                       : op.is<Case>() ? &op.as<Case>()->overwrites
                                                       : nullptr;
  if (!overwrites || overwrites->empty() || (*overwrites)[result] < 0) return std::nullopt;
  return (*overwrites)[result];
}

Value append_copy(Function& function, std::vector<Op>& ops, Value value, const Location& location) {
  const Value copy = function.new_value({function.type(value).element, function.type(value).shape});
  ops.push_back({Copy{}, {value}, {copy}, {}, location});
  return copy;
}

void update_in_place(Module& module) {
  std::vector<Values> owned(module.functions.size());
  for (const Entry& entry : module.entries) {
    const Values& parameters = module.function(entry.function).body.parameters;
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (i >= entry.inputs.size() || entry.inputs[i].donated_to) {
        owned[static_cast<size_t>(entry.function)].push_back(parameters[i]);
      }
    }
  }
  for (size_t f = 0; f < module.functions.size(); ++f) {
    Function& function = module.functions[f];
    hand_to_all_branches(function, function.body);
    order(function, function.body, owned[f]);
  }
}

}  // namespace tenon::optimize
