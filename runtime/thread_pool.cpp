// A caller offers its job to idle workers, works on it itself, and then withdraws the offers that
// were not taken up. So it never waits for a worker that is asleep, descheduled or busy elsewhere.
#include "runtime/thread_pool.h"

#include <algorithm>
#include <array>
#include <cfenv>
#include <csignal>
#include <new>

#include "runtime/event.h"
#include "runtime/machine.h"

namespace tenon::runtime {
namespace {

// Two lines, because prefetchers fetch them in pairs.
constexpr size_t kUnsharedAlignment = 128;

// Generated code needs under 64 KB. The rest is for the interpreter, libm and signal handlers.
constexpr size_t kStackBytes = 1 << 20;

// A thread takes 1 / (this * threads) of the tiles that remain. Long runs at first keep its reads
// sequential and the counter quiet; single tiles at the end let unequal cores finish together.
constexpr int64_t kSharesPerThread = 4;

struct alignas(kUnsharedAlignment) Job {
  TileFunction function;
  const void* closure;
  int64_t tiles;
  int threads;
  std::atomic<int> joined = 0;
  std::atomic<int64_t> next_tile = 0;
  std::atomic<int32_t> failure = 0;

  void work(int thread) {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    for (int64_t begin = next_tile.load(kRelaxed); begin < tiles;) {
      const int64_t share = (tiles - begin) / (kSharesPerThread * threads);
      const int64_t end = begin + std::max<int64_t>(share, 1);
      if (!next_tile.compare_exchange_weak(begin, end, kRelaxed)) continue;
      if (const int32_t status = function(closure, begin, end, thread); status != 0) {
        int32_t none = 0;
        failure.compare_exchange_strong(none, status, kRelaxed);
        next_tile.store(tiles, kRelaxed);
      }
      begin = next_tile.load(kRelaxed);
    }
  }
};

class alignas(kUnsharedAlignment) Worker {
 public:
  bool offer(Job& job) {
    uintptr_t idle = kIdle;
    if (!mailbox_.compare_exchange_strong(idle, address(job))) return false;
    offered_.notify();
    return true;
  }

  // Afterwards this worker does not touch the job, whether or not it was offered it.
  void withdraw(Job& job) {
    const auto has_left = [&] { return mailbox_ != (address(job) | kAccepted); };
    uintptr_t offer = address(job);
    if (mailbox_ == offer && mailbox_.compare_exchange_strong(offer, kIdle)) return;
    finished_.wait_until(has_left);
  }

  [[noreturn]] void serve() {
    std::fesetenv(FE_DFL_ENV);  // it was inherited from whichever thread started this one
    while (true) {
      uintptr_t offer = kIdle;
      offered_.wait_until([&] { return (offer = mailbox_) != kIdle; });
      if (!mailbox_.compare_exchange_strong(offer, offer | kAccepted)) continue;
      Job& job = *reinterpret_cast<Job*>(offer);
      job.work(++job.joined);
      mailbox_ = kIdle;
      finished_.notify();
    }
  }

 private:
  static constexpr uintptr_t kIdle = 0;
  static constexpr uintptr_t kAccepted = 1;  // a bit beside the job's address

  static uintptr_t address(Job& job) { return reinterpret_cast<uintptr_t>(&job); }

  std::atomic<uintptr_t> mailbox_ = kIdle;
  Event offered_;
  Event finished_;
};

bool start_thread(Worker& worker) {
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
  pthread_t thread{};
  const auto serve = [](void* self) -> void* { static_cast<Worker*>(self)->serve(); };
  const bool started = pthread_create(&thread, &attributes, serve, &worker) == 0;
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return started;
}

class Pool {
 public:
  int32_t run(Job& job) {
    size_t asked = 0;
    for (int wanted = job.threads - 1; wanted > 0; ++asked) {
      if (asked >= size_ && !grow(asked + 1, job.threads)) break;
      if (workers_[asked].offer(job)) --wanted;
    }
    job.work(0);
    for (size_t i = 0; i < asked; ++i) workers_[i].withdraw(job);
    return job.failure;
  }

 private:
  // Callers that run at once get more workers, until every CPU has one.
  bool grow(size_t size, int threads) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    if (size >= std::min(std::max(threads, cpu_count_), kMaxThreads)) return false;
    if (!watch_for_forks()) return false;
    pthread_mutex_lock(&growth_);
    if (size_ < size && start_thread(*new (&workers_[size_]) Worker)) ++size_;
    pthread_mutex_unlock(&growth_);
    return size_ >= size;
  }

  static void prepare();
  bool watch_for_forks();

  std::array<Worker, kMaxThreads - 1> workers_;
  std::atomic<size_t> size_ = 0;
  pthread_mutex_t growth_ = PTHREAD_MUTEX_INITIALIZER;
  std::atomic<bool> watches_for_forks_ = false;
  int cpu_count_ = 0;
};

constinit Pool pool;

void Pool::prepare() { pool.cpu_count_ = usable_cpu_count(); }

// It can fail for lack of memory. Threads that race here each add the handler, which is harmless.
bool Pool::watch_for_forks() {
  const auto forget_workers = [] {  // the child has none of the threads
    pool.size_ = 0;
    pthread_mutex_init(&pool.growth_, nullptr);
  };
  if (!watches_for_forks_ && pthread_atfork(nullptr, nullptr, forget_workers) == 0) {
    watches_for_forks_ = true;
  }
  return watches_for_forks_;
}

}  // namespace

int32_t parallel_for(int threads, int64_t tiles, TileFunction function, const void* closure) {
  if (tiles <= 0) return 0;
  if (tiles == 1 || threads == 1) return function(closure, 0, tiles, 0);
  Job job = {function, closure, tiles, static_cast<int>(std::min<int64_t>(threads, tiles))};
  return pool.run(job);
}

}  // namespace tenon::runtime
