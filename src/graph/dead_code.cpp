#include "graph/dead_code.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "graph/analysis.h"

namespace tenon::graph {
namespace {

class Liveness {
 public:
  explicit Liveness(const Block& body) { mark_whole(body); }

  void sweep(Block& block) const {
    std::erase_if(block.ops, [&](const Op& op) { return !is_live(op); });
    for (Op& op : block.ops) {
      if (has_separate_results(op)) drop_dead_results(op);
      for (Block& region : op.regions) sweep(region);
    }
  }

 private:
  static bool has_separate_results(const Op& op) {
    return op.is<While>() || (op.is<Case>() && op.as<Case>()->overwrites.empty());
  }

  bool is_live(const Op& op) const {
    return std::ranges::any_of(op.results, [&](Value x) { return live_[x]; }) || asserts(op);
  }

  void mark_whole(const Block& block) {
    for (const Value result : block.results) live_[result] = true;
    mark_ops(block);
  }

  void mark_ops(const Block& block) {
    for (const Op& op : std::views::reverse(block.ops)) {
      if (!is_live(op)) continue;
      if (op.is<While>()) {
        mark_loop(op);
        continue;
      }
      for (const Value operand : op.operands) live_[operand] = true;
      for (const Block& region : op.regions) {
        for (size_t i = 0; i < region.results.size(); ++i)
          live_[region.results[i]] |= !has_separate_results(op) || live_[op.results[i]];
        mark_ops(region);
      }
    }
  }

  // A part of the state that a step reads has to come out of the step before.
  void mark_loop(const Op& loop) {
    const Block &condition = loop.regions[0], &body = loop.regions[1];
    mark_whole(condition);
    for (bool is_first = true, grew = true; grew; is_first = false) {
      grew = is_first;
      for (size_t i = 0; i < loop.results.size(); ++i) {
        bool& is_needed = live_[loop.results[i]];
        is_needed |= live_[condition.parameters[i]] || live_[body.parameters[i]];
        if (!is_needed) continue;
        live_[loop.operands[i]] = true;
        grew |= !std::exchange(live_[body.results[i]], true);
      }
      if (grew) mark_ops(body);
    }
  }

  void drop_dead_results(Op& op) const {
    const Values results = op.results;
    const auto drop_from = [&](Values& values) {
      Values kept;
      for (size_t i = 0; i < results.size(); ++i) {
        if (live_[results[i]]) kept.push_back(values[i]);
      }
      values = std::move(kept);
    };
    drop_from(op.results);
    for (Block& region : std::span(op.regions).subspan(op.is<While>() ? 1 : 0))
      drop_from(region.results);
    if (!op.is<While>()) return;
    drop_from(op.operands);
    for (Block& region : op.regions) drop_from(region.parameters);
  }

  ValueMap<bool> live_;
};

}  // namespace

void remove_dead_code(Function& function) { Liveness(function.body).sweep(function.body); }

}  // namespace tenon::graph
