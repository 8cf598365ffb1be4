#include "optimize/memory/hoist_updates.h"

#include <algorithm>
#include <unordered_map>

namespace tenon::optimize {
namespace {

using namespace graph;

// An op's place in the new order: the op that it follows, which is itself unless it is hoisted, and
// then its old position.
using Place = std::pair<size_t, size_t>;

void hoist(Block& block) {
  std::unordered_map<Value, size_t> made_by, last_read_by;
  std::vector<Place> places;
  for (Op& op : block.ops) {
    const size_t position = places.size();
    size_t follows = position;
    const auto* fusion = op.as<Fusion>();
    if (fusion && std::ranges::count(fusion->overwrites, -1) == 0) {
      follows = 0;
      for (const Value operand : op.operands) follows = std::max(follows, made_by[operand]);
      for (const int operand : fusion->overwrites)
        follows = std::max(follows, last_read_by[op.operands[operand]]);
    }
    for_each_use(
        op, [&](Value value) { last_read_by[value] = std::max(last_read_by[value], follows); });
    for (const Value result : op.results) made_by[result] = follows;
    places.emplace_back(follows, position);
    if (!op.is<While, Case>()) continue;
    for (Block& region : op.regions) hoist(region);
  }
  std::ranges::sort(places);
  std::vector<Op> ops;
  for (const Place& place : places) ops.push_back(std::move(block.ops[place.second]));
  block.ops = std::move(ops);
}

}  // namespace

void hoist_updates(Module& module) {
  for (Function& function : module.functions) hoist(function.body);
}

}  // namespace tenon::optimize
