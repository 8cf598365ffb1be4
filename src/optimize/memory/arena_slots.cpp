#include "optimize/memory/arena_slots.h"

#include <algorithm>
#include <map>

#include "graph/indexing.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// A small tensor does not take a slot this many times its size, which a large one may soon want.
constexpr double kMaxSlack = 16;

struct Lifetime {
  size_t buffer;
  int64_t first = INT64_MAX;
  int64_t last = -1;
};

// A loop or a branch uses its captures, and holds its results, from its start to its end.
void find_lifetimes(const Block& block, const MemoryPlan& plan, int64_t& clock,
                    std::vector<Lifetime>& lifetimes) {
  const auto touch = [&](Value value, int64_t since) {
    Lifetime& lifetime = lifetimes[*plan.buffer_of[value]];
    lifetime.first = std::min(lifetime.first, since);
    lifetime.last = clock;
  };
  for (const Op& op : block.ops) {
    const int64_t start = ++clock;
    if (op.is<While, Case>()) {
      for (const Block& region : op.regions) find_lifetimes(region, plan, clock, lifetimes);
    }
    for_each_use(op, [&](Value value) { touch(value, start); });
    for (const Value result : op.results) touch(result, start);
  }
  ++clock;
  for (const Value result : block.results) touch(result, clock);
}

}  // namespace

void assign_arena_slots(const Function& function, MemoryPlan& plan) {
  std::vector<Lifetime> lifetimes;
  for (size_t i = 0; i < plan.buffers.size(); ++i) lifetimes.push_back({i});
  int64_t clock = 0;
  find_lifetimes(function.body, plan, clock, lifetimes);
  std::ranges::stable_sort(lifetimes, {}, &Lifetime::first);

  std::vector<double> sizes;
  std::multimap<double, uint32_t> free_by_size;
  std::multimap<int64_t, uint32_t> busy_by_end;
  for (const Lifetime& lifetime : lifetimes) {
    PlannedBuffer& buffer = plan.buffers[lifetime.buffer];
    if (buffer.kind != PlannedBuffer::Arena) continue;
    while (!busy_by_end.empty() && busy_by_end.begin()->first < lifetime.first) {
      const uint32_t slot = busy_by_end.extract(busy_by_end.begin()).mapped();
      free_by_size.emplace(sizes[slot], slot);
    }
    // The smallest slot that holds it, or else the largest that it can enlarge.
    const double size = std::max(estimate(buffer.type.stored_bytes()), 64.0);
    auto best = free_by_size.lower_bound(size);
    if (best == free_by_size.end() || best->first > size * kMaxSlack) {
      best = best == free_by_size.begin() ? free_by_size.end() : std::prev(best);
    }
    if (best == free_by_size.end()) {
      buffer.index = plan.slot_count++;
      sizes.push_back(size);
    } else {
      buffer.index = free_by_size.extract(best).mapped();
      sizes[buffer.index] = std::max(sizes[buffer.index], size);
    }
    busy_by_end.emplace(lifetime.last, buffer.index);
  }
}

}  // namespace tenon::optimize
