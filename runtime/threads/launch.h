// How generated code reaches the thread pool.
#pragma once

#include <span>

#include "runtime/abi/abi.h"
#include "runtime/threads/lookahead.h"
#include "runtime/threads/team.h"
#include "runtime/threads/watch.h"

namespace tenon::runtime {

struct Workplace {
  const Team& team;
  std::span<void*> scratch;  // for each of its threads; the first is the caller's
  Watch& watch;
  ExpectedReads expected;  // the next launch on the pool takes this
};

// Makes `env.launch` run tiles on the team. A launch from within one of those tiles runs inline.
// `workplace` must outlive the call.
void attach_thread_pool(abi::Env& env, Workplace& workplace);

// The imports abi::kLaunchSiblings and abi::kExpectReads.
int32_t launch_siblings(const abi::Env* env, void* const* words, int64_t, int64_t, void*);
int32_t expect_reads(const abi::Env* env, void* const* words, int64_t, int64_t, void*);

}  // namespace tenon::runtime
