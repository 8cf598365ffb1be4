// How generated code reaches the thread pool.
#pragma once

#include <span>

#include "runtime/abi/abi.h"
#include "runtime/threads/team.h"
#include "runtime/threads/watch.h"

namespace tenon::runtime {

struct Workplace {
  const Team& team;
  std::span<void*> scratch;  // for each of its threads; the first is the caller's
  Watch& watch;
};

// Makes `env.launch` run tiles on the team. A launch from within one of those tiles runs inline.
// `workplace` must outlive the call.
void attach_thread_pool(abi::Env& env, Workplace& workplace);

}  // namespace tenon::runtime
