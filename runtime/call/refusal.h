// What to say when no specialization takes a call.
#pragma once

#include "runtime/call/plan.h"

namespace tenon::runtime {

class Refusal {
 public:
  // Before each plan or call.
  void clear() { summary_.reason = nullptr; }

  // `furthest` is the plan whose reason counts. `plans` are all the function's plans, of which
  // those that have been updated since `start` give the measured sizes. Returns the call's status.
  Status explain(const Plan& furthest, std::span<const Plan> plans, uint64_t start,
                 std::span<const tenon_tensor> inputs);

  const tenon_refusal* summary() const { return summary_.reason != nullptr ? &summary_ : nullptr; }

 private:
  Status collect_sizes(const Plan& furthest, std::span<const Plan> plans, uint64_t start,
                       size_t input_count);

  Status reason_;
  List<tenon_named_size> sizes_;
  tenon_refusal summary_{};
};

}  // namespace tenon::runtime
