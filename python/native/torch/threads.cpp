#include "threads.h"

#include <algorithm>
#include <exception>

#include "runtime/os/process.h"
#include "runtime/threads/crew.h"
#include "shim.h"

namespace tenon::python {
namespace {

// Starting and ending a parallel region takes about this long, even if its threads are awake.
constexpr int64_t kBriefNanoseconds = 4000;

// OpenMP waits for ever, in the child of a fork, for the threads that the parent had.
const uint32_t kFirstGeneration = runtime::process_generation();

int torch_thread_count() {
  uint32_t count = 1;
  check_torch(shim().thread_count(&count));
  return std::clamp(static_cast<int>(count), 1, runtime::kMaxThreads);
}

// One parallel region holds all of the work, and its other threads serve as the crew.
struct TorchRegion {
  runtime::Team team;
  TorchThreads::Work work;
  std::exception_ptr thrown;

  static void take_seat(int64_t seat, int64_t, void* self) {
    auto& region = *static_cast<TorchRegion*>(self);
    if (seat > 0) return region.team.crew->serve(static_cast<int>(seat));
    try {
      region.work(region.team);
    } catch (...) {
      region.thrown = std::current_exception();
    }
    region.team.crew->dismiss();
  }
};

}  // namespace

int TorchThreads::count() const { return is_chosen_ ? team_.threads : torch_thread_count(); }

void TorchThreads::run(int count, Work work) const {
  TorchRegion region = {team_, work};
  region.team.threads = count;
  if (count == 1 || team_.is_pinned || count > torch_thread_count() ||
      runtime::process_generation() != kFirstGeneration) {
    return work(region.team);
  }
  runtime::Crew crew;
  region.team.crew = &crew;
  check_torch(shim().parallel_for(0, count, 1, TorchRegion::take_seat, &region));
  if (region.thrown) std::rethrow_exception(region.thrown);
}

void TorchThreads::run_call(int count, uint64_t bytes, Work work) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const bool is_alone = bytes < brief_below_.load(kRelaxed);
  const auto timed = [&](const runtime::Team& team) {
    const int64_t start = runtime::monotonic_nanoseconds();
    work(team);
    const int64_t allowed = is_alone ? 2 * kBriefNanoseconds : kBriefNanoseconds;
    const bool is_brief = runtime::monotonic_nanoseconds() - start < allowed ||
                          (team.threads > 1 && team.crew && !team.crew->was_needed());
    if (is_brief != is_alone) brief_below_.store(is_brief ? bytes + 1 : bytes, kRelaxed);
  };
  if (!is_alone) return run(count, timed);
  runtime::Crew nobody;
  runtime::Team team = team_;
  team.threads = count;
  team.crew = &nobody;
  timed(team);
}

}  // namespace tenon::python
