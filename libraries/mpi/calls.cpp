#include "calls.h"

#include <unistd.h>

#include <atomic>
#include <list>
#include <mutex>
#include <stdexcept>

namespace tenon::mpi {
namespace {

struct Usage {
  uint64_t calls = 0;
  bool is_only_main_threads = true;
};

struct Records {
  std::mutex mutex;
  std::map<uint64_t, uint64_t> loads;
  std::map<uint64_t, Usage> functions;
};

Records& records() {
  require_own_process();
  static auto* const all = new Records;  // threads may outlast destructors
  return *all;
}

const pid_t kOwnProcess = getpid();
std::atomic<int> calling_threads = 0;
thread_local std::list<Call> open_calls;

uint64_t next_turn(uint64_t function) {
  const std::scoped_lock lock(records().mutex);
  Usage& usage = records().functions[function];
  usage.is_only_main_threads &= gettid() == kOwnProcess;
  return usage.is_only_main_threads ? function + ++usage.calls : 0;
}

}  // namespace

uint64_t count_load(uint64_t program) {
  const std::scoped_lock lock(records().mutex);
  return records().loads[program]++;
}

void begin_call(uint64_t function, uint64_t contents) {
  open_calls.push_back({function, {contents, next_turn(function)}});
  if (open_calls.size() == 1) ++calling_threads;
}

void end_call() {
  if (open_calls.empty()) throw std::logic_error("no call has begun");
  open_calls.pop_back();
  if (open_calls.empty()) --calling_threads;
}

Call* current_call() { return open_calls.empty() ? nullptr : &open_calls.back(); }

int threads_in_calls() { return calling_threads; }

bool is_own_process() { return getpid() == kOwnProcess; }

void require_own_process() {
  if (!is_own_process()) throw std::runtime_error("the child of a fork is no rank of the MPI job");
}

}  // namespace tenon::mpi
