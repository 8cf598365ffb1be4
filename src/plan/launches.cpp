#include "plan/launches.h"

#include <algorithm>
#include <set>

#include "plan/cost_model.h"

namespace tenon::plan {
namespace {

using graph::Op;

// A kernel with less work is done before another thread could start on it.
constexpr double kLeastWorkOfSibling = 32768;
// Their arguments are unpacked on the stack together.
constexpr size_t kMostSiblingBuffers = 64;
// A product with more rows than this waits for its arithmetic, and not for its weights.
constexpr double kMostRowsOfStreaming = 16;

const Op* product_in(const Op& fusion) {
  const std::vector<Op>& members = fusion.regions[0].ops;
  const auto found = std::ranges::find_if(members, &Op::is<graph::Dot>);
  return found == members.end() ? nullptr : &*found;
}

// With each symbolic size at 1, as in a step of decoding.
double least_count(const Shape& shape) { return graph::estimate_at(element_count(shape), 1); }

bool is_worth_a_thread(const graph::Function& function, const Op& op) {
  if (!op.is<graph::Fusion>()) return false;
  const Op* product = product_in(op);
  const double depth = product ? least_count(graph::DotGeometry(function, *product).depth) : 1;
  return least_count(op.as<graph::Fusion>()->domain) * depth >= kLeastWorkOfSibling;
}

// The packed weights that a product of few rows reads from end to end.
graph::Values streamed_weights(const graph::Function& function, const Op& op) {
  const Op* product = op.is<graph::Fusion>() ? product_in(op) : nullptr;
  if (!product) return {};
  const graph::DotGeometry dot(function, *product);
  if (least_count(dot.rows) > kMostRowsOfStreaming) return {};
  const double read = least_count(join(dot.batch, join(dot.depth, dot.columns)));
  graph::Values weights = op.operands;
  std::erase_if(weights, [&](graph::Value operand) {
    const graph::Type& type = function.type(operand);
    return type.layout.kind == graph::Layout::RowMajor || least_count(type.shape) > read;
  });
  return weights;
}

// The memory that some siblings touch.
class SiblingMemory {
 public:
  explicit SiblingMemory(const MemoryOf& memory_of) : memory_of_(memory_of) {}

  bool admits(const Op& op) const {
    const auto is_in = [&](const std::multiset<uint64_t>& memories) {
      return [&](graph::Value tensor) { return memories.contains(memory_of_(tensor)); };
    };
    return !touched_.empty() &&
           touched_.size() + op.operands.size() + op.results.size() <= kMostSiblingBuffers &&
           std::ranges::none_of(op.operands, is_in(written_)) &&
           std::ranges::none_of(op.results, is_in(touched_));
  }

  void add(const Op& op) {
    for (const graph::Value tensor : join(op.operands, op.results))
      touched_.insert(memory_of_(tensor));
    for (const graph::Value result : op.results) written_.insert(memory_of_(result));
  }

  void clear() { touched_ = written_ = {}; }

 private:
  const MemoryOf& memory_of_;
  std::multiset<uint64_t> touched_, written_;
};

void join_siblings(const graph::Function& function, const graph::Block& block,
                   const MemoryOf& memory_of, std::vector<LaunchPlan>& plans) {
  SiblingMemory siblings(memory_of);
  for (size_t i = 0; i < plans.size(); ++i) {
    const Op& op = block.ops[i];
    if (op.is<graph::Weight>()) continue;
    const bool may_join = is_worth_a_thread(function, op);
    plans[i].is_sibling = may_join && siblings.admits(op);
    if (!plans[i].is_sibling) siblings.clear();
    if (may_join) siblings.add(op);
  }
}

// Each launch that streams weights announces those of the next.
void announce_weights(const graph::Function& function, const graph::Block& block,
                      const Target& target, std::vector<LaunchPlan>& plans) {
  LaunchPlan *announcer = nullptr, *last_to_stream = nullptr, *leader = nullptr;
  double bytes = 0;
  for (size_t i = 0; i < plans.size(); ++i) {
    const Op& op = block.ops[i];
    if (op.is<graph::While, graph::Case, graph::Call>()) last_to_stream = nullptr;
    if (!op.is<graph::Weight>() && !plans[i].is_sibling) {
      leader = &plans[i];
      announcer = last_to_stream;
    }
    for (const graph::Value weight : streamed_weights(function, op)) {
      bytes += graph::estimate(function.type(weight).stored_bytes());
      if (announcer) announcer->upcoming.push_back(weight);
      last_to_stream = leader;
    }
  }
  // Weights that are this few stay in cache from call to call.
  if (exceeds_caches(target, bytes / static_cast<double>(kF32.bytes()))) return;
  for (LaunchPlan& plan : plans) plan.upcoming.clear();
}

}  // namespace

std::vector<LaunchPlan> plan_launches(const graph::Function& function, const graph::Block& block,
                                      const Target& target, const MemoryOf& memory_of) {
  std::vector<LaunchPlan> plans(block.ops.size());
  join_siblings(function, block, memory_of, plans);
  announce_weights(function, block, target, plans);
  return plans;
}

}  // namespace tenon::plan
