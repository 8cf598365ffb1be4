#include "runtime/os/fork_barrier.h"

#include <pthread.h>

#include <atomic>

#include "runtime/os/threads.h"

namespace tenon::runtime {
namespace {

// Counters and not a lock, since threads that race in `prepare` each add the handlers.
std::atomic<int> barriers = 0;
std::atomic<int> forks = 0;

void wait_for_none(const std::atomic<int>& count) {
  while (count > 0) yield_thread();
}

void begin_fork() {
  ++forks;
  wait_for_none(barriers);
}

void end_fork_in_parent() { --forks; }

void end_fork_in_child() {
  forks = 0;
  barriers = 0;  // another thread may have been about to give way
}

}  // namespace

Status ForkBarrier::prepare() {
  static constinit std::atomic<bool> has_handlers = false;
  if (!has_handlers && pthread_atfork(begin_fork, end_fork_in_parent, end_fork_in_child) != 0) {
    return Status::out_of_memory();
  }
  has_handlers = true;
  return {};
}

ForkBarrier::ForkBarrier() {
  for (++barriers; forks > 0; ++barriers) {  // a fork that has begun goes first
    --barriers;
    wait_for_none(forks);
  }
}

ForkBarrier::~ForkBarrier() { --barriers; }

}  // namespace tenon::runtime
