// A caller offers its job to idle workers, works on it itself, and then withdraws the offers that
// were not taken up. So it never waits for a worker that is asleep, descheduled or busy elsewhere.
#include "runtime/threads/thread_pool.h"

#include <algorithm>
#include <array>
#include <cfenv>
#include <new>

#include "runtime/os/machine.h"
#include "runtime/threads/crew.h"
#include "runtime/threads/event.h"

namespace tenon::runtime {
namespace {

// Tiles are dealt into a partition for each thread, so that a thread gets the same part of a tensor
// in one kernel after another, and finds it in its own cache. Having finished, it helps with the
// others.
constexpr int kMostPartitions = 16;

// A thread takes 1 / (this * threads) of what remains of a partition. Long runs at first keep the
// counter quiet; single tiles at the end let unequal cores finish together.
constexpr int64_t kSharesPerThread = 2;

struct alignas(kUnsharedAlignment) Job {
  struct alignas(kUnsharedAlignment) Partition {
    std::atomic<int64_t> next;
    int64_t end;
  };

  TileFunction function;
  const void* closure;
  int threads;
  const Team& team;
  const ExpectedReads* expected;
  std::atomic<int> joined = 0;
  std::atomic<int32_t> failure = 0;
  std::array<Partition, kMostPartitions> partitions{};

  int partition_count() const { return std::min(threads, kMostPartitions); }

  void deal(int64_t tiles) {
    const int64_t each = tiles / partition_count(), extra = tiles % partition_count();
    for (int64_t i = 0; i < partition_count(); ++i) {
      partitions[i].next.store(i * each + std::min(i, extra), std::memory_order_relaxed);
      partitions[i].end = (i + 1) * each + std::min(i + 1, extra);
    }
  }

  void aim(Lookahead& lookahead, size_t worker_id) const {
    if (expected != nullptr) lookahead.aim(*expected, worker_id % team.threads, team.threads);
  }

  // `worker_id` stays the same for a thread from job to job.
  void work(int thread, size_t worker_id) {
    for (int i = 0; i < partition_count(); ++i)
      work_on(partitions[(worker_id + i) % partition_count()], thread);
  }

  void work_on(Partition& partition, int thread) {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    for (int64_t begin = partition.next.load(kRelaxed);
         begin < partition.end && failure.load(kRelaxed) == 0;) {
      const int64_t share = (partition.end - begin) / (kSharesPerThread * threads);
      const int64_t end = begin + std::max<int64_t>(share, 1);
      if (!partition.next.compare_exchange_weak(begin, end, kRelaxed)) continue;
      if (const int32_t status = function(closure, begin, end, thread); status != 0) {
        int32_t none = 0;
        failure.compare_exchange_strong(none, status, kRelaxed);
      }
      begin = partition.next.load(kRelaxed);
    }
  }
};

class alignas(kUnsharedAlignment) Worker {
 public:
  // It starts where the calling thread is, which is among `process_cpus` unless that is pinned.
  Worker(size_t worker_id, const Team& team, const CpuSet& process_cpus)
      : home_(team.cpus.hash()),
        worker_id_(worker_id),
        process_cpus_(process_cpus),
        cpus_(team.is_pinned ? CpuSet() : process_cpus) {}

  // The hash of the CPUs of the team that it last worked for, or was started for.
  uint64_t home() const { return home_.load(std::memory_order_relaxed); }

  bool offer(Job& job) {
    uintptr_t idle = kIdle;
    if (!mailbox_.compare_exchange_strong(idle, address(job))) return false;
    offered_.notify();
    return true;
  }

  // Afterwards this worker does not touch the job, whether or not it was offered it.
  void withdraw(Job& job, Watch* watch, Lookahead& callers) {
    const auto has_left = [&] { return mailbox_ != (address(job) | kAccepted); };
    uintptr_t offer = address(job);
    if (mailbox_ == offer && mailbox_.compare_exchange_strong(offer, kIdle)) return;
    callers.fetch_until(has_left);
    finished_.wait_until(has_left, watch);
  }

  [[noreturn]] void serve() {
    std::fesetenv(FE_DFL_ENV);  // it was inherited from whichever thread started this one
    for (Lookahead lookahead;;) {
      uintptr_t offer = kIdle;
      const auto has_offer = [&] { return (offer = mailbox_) != kIdle; };
      lookahead.fetch_until(has_offer);
      offered_.wait_until(has_offer);
      if (!mailbox_.compare_exchange_strong(offer, offer | kAccepted)) continue;
      Job& job = *reinterpret_cast<Job*>(offer);
      move_to(job.team);
      job.aim(lookahead, worker_id_);
      job.work(++job.joined, worker_id_);
      mailbox_ = kIdle;
      finished_.notify();
    }
  }

 private:
  static constexpr uintptr_t kIdle = 0;
  static constexpr uintptr_t kAccepted = 1;  // a bit beside the job's address

  static uintptr_t address(Job& job) { return reinterpret_cast<uintptr_t>(&job); }

  // A mere preference never leads outside the process's CPUs, which may have changed since the
  // load.
  void move_to(const Team& team) {
    CpuSet cpus = team.is_pinned ? team.cpus : team.cpus.within(process_cpus_);
    if (cpus.is_empty()) cpus = process_cpus_;
    if (cpus != cpus_) confine_thread(cpus);
    cpus_ = cpus;
    home_.store(team.cpus.hash(), std::memory_order_relaxed);
  }

  std::atomic<uintptr_t> mailbox_ = kIdle;
  std::atomic<uint64_t> home_;
  size_t worker_id_;
  Event offered_;
  Event finished_;
  const CpuSet& process_cpus_;
  CpuSet cpus_;
};

// Left as zeros until a worker starts, so that it takes no room in the program's file.
alignas(Worker) std::array<std::byte, sizeof(Worker) * (kMaxThreads - 1)> worker_memory;

class Pool {
 public:
  int32_t run(Job& job, Watch* watch) {
    // Moving a worker to other CPUs is slow, so that is the last resort.
    const uint64_t home = job.team.cpus.hash();
    int wanted = job.threads - 1;
    size_t asked = 0;
    for (; wanted > 0 && (asked < size_ || grow(asked + 1, job)); ++asked) {
      if (worker(asked).home() == home && worker(asked).offer(job)) --wanted;
    }
    for (size_t i = 0; wanted > 0 && i < asked; ++i) {
      if (worker(i).home() != home && worker(i).offer(job)) --wanted;
    }
    job.work(0, 0);
    Lookahead lookahead;
    job.aim(lookahead, 0);
    for (size_t i = 0; i < asked; ++i) worker(i).withdraw(job, watch, lookahead);
    return job.failure;
  }

  // Notes the CPUs of the first thread that needs the pool, as those of the process. Fails, for
  // now, if there is no memory to make the pool safe for a fork.
  bool prepare() {
    if (cpu_count_ > 0) return true;
    // Threads that race here each add the handler, which is harmless. A child inherits it.
    static constinit std::atomic<bool> has_handler = false;
    if (!has_handler && !call_in_child_of_fork(start_afresh)) return false;
    has_handler = true;
    growth_.lock();
    if (cpu_count_ == 0) {
      cpus_ = allowed_cpus();
      cpu_count_ = usable_cpu_count();
    }
    growth_.unlock();
    return true;
  }

 private:
  static void start_afresh();

  static void* memory_of(size_t index) { return &worker_memory[index * sizeof(Worker)]; }
  static Worker& worker(size_t index) {
    return *std::launder(static_cast<Worker*>(memory_of(index)));
  }

  // Callers that run at once get more workers, until every CPU has one.
  bool grow(size_t size, const Job& job) {
    if (!prepare()) return false;
    if (size >= std::min(std::max(job.threads, cpu_count_.load()), kMaxThreads)) return false;
    const auto serve = [](void* self) -> void* { static_cast<Worker*>(self)->serve(); };
    growth_.lock();
    if (size_ < size &&
        start_thread(serve, new (memory_of(size_)) Worker(size_ + 1, job.team, cpus_)))
      ++size_;
    growth_.unlock();
    return size_ >= size;
  }

  std::atomic<size_t> size_ = 0;
  Mutex growth_;
  CpuSet cpus_;
  std::atomic<int> cpu_count_ = 0;
};

constinit Pool pool;

void Pool::start_afresh() { new (&pool) Pool; }

}  // namespace

int32_t parallel_for(const Team& team, int64_t tiles, TileFunction function, const void* closure,
                     Watch* watch, const ExpectedReads* expected) {
  if (tiles <= 0) return 0;
  if (tiles == 1 || team.threads == 1) return function(closure, 0, tiles, 0);
  Job job = {function, closure, static_cast<int>(std::min<int64_t>(team.threads, tiles)), team,
             expected};
  job.deal(tiles);
  if (team.crew == nullptr) return pool.run(job, watch);
  const auto work = [&](int seat) {
    if (seat < job.threads) job.work(seat, seat);
  };
  team.crew->share(work, watch);
  return job.failure;
}

TeamMembership::TeamMembership(const Team& team) {
  if (!team.is_pinned) return;
  const CpuSet current = allowed_cpus();
  if (current.without(team.cpus).is_empty()) return;
  pool.prepare();  // while this thread has its own CPUs
  previous_ = current;
  confine_thread(team.cpus);
}

TeamMembership::~TeamMembership() {
  if (previous_) confine_thread(*previous_);
}

}  // namespace tenon::runtime
