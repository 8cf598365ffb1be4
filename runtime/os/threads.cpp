#include "runtime/os/threads.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

namespace tenon::runtime {
namespace {

// Generated code needs under 64 KB. The rest is for the interpreter, libm and signal handlers.
constexpr size_t kStackBytes = 1 << 20;

CpuSet online_cpus() { return CpuSet::first(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L)); }

}  // namespace

bool start_thread(void* (*run)(void*), void* argument) {
  // Signals for the process are the host program's business. Faults stay deliverable.
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGPROF}) {
    sigdelset(&blocked, fault);
  }
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
#ifdef __APPLE__
  pthread_attr_set_qos_class_np(&attributes, QOS_CLASS_USER_INITIATED, 0);
#endif
  pthread_t thread{};
  const bool started = pthread_create(&thread, &attributes, run, argument) == 0;
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return started;
}

void yield_thread() { sched_yield(); }

int64_t monotonic_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
}

bool call_in_child_of_fork(void (*handler)()) {
  return pthread_atfork(nullptr, nullptr, handler) == 0;
}

#ifdef __linux__

// Android's C library has only the sched_ calls, for which 0 is the calling thread. Both take the
// kernel's array of bits, which is all that a CpuSet is.
static_assert(sizeof(CpuSet) == CpuSet::kCapacity / 8 && alignof(CpuSet) >= alignof(cpu_set_t));

bool can_confine_threads() { return true; }

CpuSet allowed_cpus() {
  CpuSet cpus;
  const bool known = sched_getaffinity(0, sizeof cpus, reinterpret_cast<cpu_set_t*>(&cpus)) == 0;
  return known ? cpus : online_cpus();
}

void confine_thread(const CpuSet& cpus) {
  sched_setaffinity(0, sizeof cpus, reinterpret_cast<const cpu_set_t*>(&cpus));
}

#else

bool can_confine_threads() { return false; }
CpuSet allowed_cpus() { return online_cpus(); }
void confine_thread(const CpuSet&) {}

#endif

}  // namespace tenon::runtime
