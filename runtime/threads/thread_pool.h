// The process's worker threads, which all modules and all callers share.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/threads/lookahead.h"
#include "runtime/threads/team.h"
#include "runtime/threads/watch.h"

namespace tenon::runtime {

// Runs tiles [begin, end), and returns 0 or a failure. No two threads of one loop have the same
// `thread`, which is below the loop's thread count.
using TileFunction = int32_t (*)(const void* closure, int64_t begin, int64_t end, int thread);

// Runs tiles [0, tiles) on the calling thread and on workers that are idle, up to the team's size.
// The first failure cancels the tiles that have not begun, and is returned. Workers start when they
// are first wanted, and again in the child of a fork. The caller polls the watch while it waits
// for them. Threads that run out of tiles prefetch what is `expected`, until they are wanted.
int32_t parallel_for(const Team& team, int64_t tiles, TileFunction function, const void* closure,
                     Watch* watch, const ExpectedReads* expected = nullptr);

template <typename Body>
int32_t parallel_for(const Team& team, int64_t tiles, const Body& body, Watch* watch = nullptr,
                     const ExpectedReads* expected = nullptr) {
  const TileFunction call = [](const void* closure, int64_t begin, int64_t end, int thread) {
    return (*static_cast<const Body*>(closure))(begin, end, thread);
  };
  return parallel_for(team, tiles, call, &body, watch, expected);
}

// While this lives, the calling thread keeps to the team's CPUs, if the team is pinned.
class TeamMembership {
 public:
  explicit TeamMembership(const Team& team);
  TeamMembership(const TeamMembership&) = delete;
  ~TeamMembership();

 private:
  std::optional<CpuSet> previous_;
};

}  // namespace tenon::runtime
