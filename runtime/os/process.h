// What tells the child of a fork from its parent, and keeps locks sound in it.
#pragma once

#include <pthread.h>

#include <cstdint>

namespace tenon::runtime {

// Starts at 1, and is greater in a child than in its parent. It takes no system call.
uint32_t process_generation();

// Makes each fork take the mutex, so that the child finds it free and what it guards in order. Its
// holders must not wait for anything. Call it as the program starts, when it cannot fail.
template <auto& kMutex>
bool hold_across_forks() noexcept {
  const auto unlock = [] { kMutex.unlock(); };
  return pthread_atfork([] { kMutex.lock(); }, unlock, unlock) == 0;
}

// Different in each call and in each process.
uint64_t random_seed();

}  // namespace tenon::runtime
