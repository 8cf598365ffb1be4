#include "runtime/threads/crew.h"

#include "runtime/abi/float_mode.h"

namespace tenon::runtime {

void Crew::serve(int seat) {
  const DefaultFloatMode float_mode;
  for (uint64_t seen = 0;;) {
    announced_.wait_until([&] { return round_ != seen || is_dismissed_; });
    if (is_dismissed_) return;
    seen = round_;
    ++working_;  // first, so that the work outlives its use
    if (const Work* work = work_) (*work)(seat);
    if (--working_ == 0) finished_.notify();
  }
}

void Crew::share(Work work, Watch* watch) {
  work_ = &work;
  ++round_;
  announced_.notify();
  work(0);
  work_ = nullptr;
  finished_.wait_until([&] { return working_ == 0; }, watch);
}

void Crew::dismiss() {
  is_dismissed_ = true;
  announced_.notify();
}

}  // namespace tenon::runtime
