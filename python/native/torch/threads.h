// Runs Tenon's work on PyTorch's threads. Those spin for a while after each of its ops, so threads
// of our own would fight them for the cores.
#pragma once

#include <atomic>

#include "runtime/base/function_ref.h"
#include "runtime/threads/team.h"

namespace tenon::python {

class TorchThreads {
 public:
  using Work = runtime::FunctionRef<void(const runtime::Team&)>;

  // The team is the module's. It counts only if the user has chosen it.
  TorchThreads(const runtime::Team& team, bool is_chosen) : team_(team), is_chosen_(is_chosen) {}

  // Unless it was chosen, what `torch.get_num_threads` says now.
  int count() const;

  // Does the work on this thread, with a team of `count` for its loops. Needs no GIL.
  void run(int count, Work work) const;
  // The same for a call that touches so many bytes. If the last such call was too brief to gain
  // from other threads, none is woken.
  void run_call(int count, uint64_t bytes, Work work);

 private:
  runtime::Team team_;
  bool is_chosen_;
  std::atomic<uint64_t> brief_below_ = 0;  // in bytes
};

}  // namespace tenon::python
