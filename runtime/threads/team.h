// How many threads work for a module, and where.
#pragma once

#include "runtime/base/cpu_set.h"

namespace tenon::runtime {

inline constexpr int kMaxThreads = 1024;

class Crew;

struct Team {
  int threads = 1;  // counting the caller's
  CpuSet cpus;      // where the workers run; if it is empty, wherever the process does
  // The user named the CPUs, so they bind the caller too. Otherwise they are only preferred.
  bool is_pinned = false;
  Crew* crew = nullptr;  // works in the place of the pool
};

// From the load options: 0 and null ask for the defaults.
Status choose_team(int threads, const char* cpus, Team& team);

// Prefers the allowed CPUs that are not little, unless `threads` need more than those. `quota`
// limits the number of threads when that is 0.
Team default_team(int threads, const CpuSet& allowed, const CpuSet& little, int quota);
Team default_team(int threads = 0);

}  // namespace tenon::runtime
