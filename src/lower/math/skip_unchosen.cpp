#include "lower/math/skip_unchosen.h"

#include <algorithm>
#include <unordered_map>

#include "loops/builder.h"

namespace tenon::lower {
namespace {

using namespace loops;

// Work that takes about as long as a branch that was not foreseen.
constexpr int kCostWorthSkipping = 40;

class SideSkipper {
 public:
  explicit SideSkipper(Function& function)
      : function_(function), uses_(function.value_types.size()) {
    count_uses(function.body);
  }

  // From the end, so that a side takes the Selects within it along.
  void rewrite(Block& block) {
    for (size_t at = block.size(); at-- > 0;) {
      for (Block& region : block[at].regions) rewrite(region);
      const auto* compute = block[at].as<Compute>();
      if (compute == nullptr || compute->op != ScalarOp::Select) continue;
      if (function_.type(block[at].result).lanes == 1) continue;
      for (const size_t side : {1, 2}) {
        const std::vector<size_t> work = work_only_for(block, at, side);
        if (cost_of(block, work) >= kCostWorthSkipping) at = move_to_branch(block, at, side, work);
      }
    }
  }

 private:
  void count_uses(const Block& block) {
    for (const Instruction& instruction : block) {
      for (const Value operand : instruction.operands) ++uses_[static_cast<size_t>(operand)];
      for (const Block& region : instruction.regions) count_uses(region);
    }
  }

  // The places of the arithmetic whose every use leads to this operand of the Select, last first.
  std::vector<size_t> work_only_for(const Block& block, size_t select, size_t side) const {
    std::vector<size_t> work;
    std::unordered_map<Value, int> uses_within;
    int awaited = 0;
    const auto use = [&](Value value) {
      const auto number = static_cast<size_t>(value);
      if (number < uses_.size() && ++uses_within[value] == uses_[number]) ++awaited;
    };
    use(block[select].operands[side]);
    for (size_t at = select; awaited > 0 && at-- > 0;) {
      const Instruction& instruction = block[at];
      const auto found = uses_within.find(instruction.result);
      if (found == uses_within.end() || found->second < uses_[static_cast<size_t>(found->first)])
        continue;
      --awaited;
      if (instruction.as<Compute>() == nullptr) continue;
      work.push_back(at);
      std::ranges::for_each(instruction.operands, use);
    }
    return work;
  }

  static int cost_of(const Block& block, const std::vector<size_t>& work) {
    int cost = 0;
    for (const size_t at : work) cost += info(block[at].as<Compute>()->op).cost;
    return cost;
  }

  // Returns the Select's new place.
  size_t move_to_branch(Block& block, size_t select, size_t side, const std::vector<size_t>& work) {
    Block moved;
    for (const size_t at : work) {
      moved.push_back(std::move(block[at]));
      block.erase(block.begin() + static_cast<ptrdiff_t>(at));
    }
    std::ranges::reverse(moved);
    select -= work.size();

    std::vector<Value>& operands = block[select].operands;
    Block branch;
    Builder builder(function_, branch);
    builder.move_to(block[select].location);
    const Type type = function_.type(operands[side]);
    const Variable result = builder.variable(builder.constant({type.element}, type.lanes));
    const Value chooses = side == 1 ? operands[0] : builder.compute(ScalarOp::Not, {operands[0]});
    builder.branch(builder.any_lane(chooses), [&] { builder.write(result, operands[side]); });
    Block& taken = branch.back().regions[0];
    insert(taken, 0, std::move(moved));
    operands[side] = builder.read(result);
    return select + insert(block, select, std::move(branch));
  }

  static size_t insert(Block& block, size_t at, Block added) {
    block.insert(block.begin() + static_cast<ptrdiff_t>(at), std::move_iterator(added.begin()),
                 std::move_iterator(added.end()));
    return added.size();
  }

  Function& function_;
  std::vector<int> uses_;  // of each value that the function had at the start
};

}  // namespace

void skip_unchosen(Function& function) { SideSkipper(function).rewrite(function.body); }

}  // namespace tenon::lower
