// A function whose sizes depend on data runs in stages. Each takes the call's inputs and the
// results of the stages before it, some of which are sizes for its plan.
#pragma once

#include <span>

#include "runtime/base/heap.h"
#include "runtime/call/plan.h"
#include "runtime/memory/spare_memory.h"

namespace tenon::runtime {

// A hash of the inputs, which fit the plan, and of `seed`.
uint64_t fingerprint(uint64_t seed, std::span<const tenon_tensor> inputs, const Plan& plan);

// The inputs of one call's stages, as they gather.
class StageInputs {
 public:
  StageInputs() = default;
  StageInputs(const StageInputs&) = delete;
  ~StageInputs();

  Status initialize(size_t most_inputs, Heap& heap);

  void start(std::span<const tenon_tensor> inputs);
  // Makes room for the results of the stage that was just planned, and counts them as inputs.
  Status add_results(const tenon_plan& plan, std::span<const tenon_buffer>& buffers);
  std::span<const tenon_tensor> all() const { return tensors_.first(count_); }

  // Gives back the memory of the results, unless they are kept.
  void end_loans();

  // Planning a call runs its earlier stages. If its inputs are unchanged, the call need not again.
  void keep_for(size_t function, const Plan& first_stage);
  bool were_kept_for(size_t function, std::span<const tenon_tensor> inputs,
                     const Plan& first_stage);

 private:
  std::span<tenon_tensor> tensors_;
  std::span<tenon_buffer> buffers_;  // by input
  std::span<Loan*> loans_;           // their memory, for those that have been stages' results
  size_t count_ = 0;
  bool is_kept_ = false;
  uint64_t fingerprint_ = 0;
};

}  // namespace tenon::runtime
