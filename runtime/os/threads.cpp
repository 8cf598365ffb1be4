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

constexpr int64_t kSecond = 1'000'000'000;

int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

timespec to_timespec(int64_t nanoseconds) { return {nanoseconds / kSecond, nanoseconds % kSecond}; }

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

void sleep_thread(int64_t nanoseconds) {
  const timespec time = to_timespec(nanoseconds);
  nanosleep(&time, nullptr);
}

int64_t monotonic_nanoseconds() { return read_clock(CLOCK_MONOTONIC); }

int64_t coarse_nanoseconds() {
#ifdef CLOCK_MONOTONIC_COARSE
  return read_clock(CLOCK_MONOTONIC_COARSE);
#else
  return monotonic_nanoseconds();
#endif
}

void Mutex::sleep_at_most(int64_t nanoseconds) {
  const timespec deadline = to_timespec(read_clock(CLOCK_REALTIME) + nanoseconds);
  pthread_cond_timedwait(&wake_, &mutex_, &deadline);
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
