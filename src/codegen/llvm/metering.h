// Which loops count their work, so that a long call polls the runtime and can be stopped. Work is
// in instructions of the loop IR. Most loops are known to be short, and count nothing.
#pragma once

#include <unordered_map>

#include "codegen/llvm/partition.h"

namespace tenon::codegen {

// Some hundreds of microseconds, or tens of milliseconds if each instruction misses the cache.
inline constexpr int64_t kWorkBetweenPolls = 1 << 20;

struct Meter {
  int64_t work;  // of one turn, apart from that of the metered loops within
  // A light loop that streams through a buffer would feel a count in each turn, and cannot last
  // much longer than a pass over memory. So all of its turns are counted before the first.
  bool counts_ahead = false;
};

// By the body of a For or a While, or that of a function for its loop over tiles.
using Meters = std::unordered_map<const loops::Block*, Meter>;

Meters choose_meters(const loops::Program& program, const Partition& partition);

}  // namespace tenon::codegen
