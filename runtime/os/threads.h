// Threads: starting them, making them wait, and saying where they run.
#pragma once

#include <pthread.h>

#include <cstdint>

#include "runtime/base/cpu_set.h"

namespace tenon::runtime {

// Starts a thread that is never joined, and that takes none of the process's signals.
bool start_thread(void* (*run)(void*), void* argument);

void yield_thread();
void sleep_thread(int64_t nanoseconds);
int64_t monotonic_nanoseconds();
// Good to some milliseconds, and several times quicker to read.
int64_t coarse_nanoseconds();

// The child of a fork has only the thread that forked. This fails if there is no memory.
[[nodiscard]] bool call_in_child_of_fork(void (*handler)());

// Apple's systems have no affinity. There, workers get a class of service that favours big cores.
bool can_confine_threads();
// Where this thread may run; never empty.
CpuSet allowed_cpus();
// Moves this thread. It stays where it is if all of those CPUs have been taken from the process.
void confine_thread(const CpuSet& cpus);

class Once {
 public:
  void run(void (*function)()) { pthread_once(&state_, function); }

 private:
  pthread_once_t state_ = PTHREAD_ONCE_INIT;
};

// With its condition variable.
class Mutex {
 public:
  void lock() { pthread_mutex_lock(&mutex_); }
  void unlock() { pthread_mutex_unlock(&mutex_); }

  // Gives up the lock meanwhile. It may return for no reason.
  void sleep() { pthread_cond_wait(&wake_, &mutex_); }
  void sleep_at_most(int64_t nanoseconds);
  void wake_all() { pthread_cond_broadcast(&wake_); }

 private:
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t wake_ = PTHREAD_COND_INITIALIZER;
};

}  // namespace tenon::runtime
