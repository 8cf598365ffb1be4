// Runs a plan on this machine, for the tuner and for the report of ranges.
#pragma once

#include "embed/c_api.h"
#include "kernel/schedule/plan.h"
#include "support/tensor.h"

namespace tenon::kernel {

class Runner {
 public:
  // Refuses a plan that calls the host, whose functions would be called for nothing.
  Runner(const Plan& plan, int threads);

  // Makes `results` fit, if they are empty. Returns the seconds that the call took.
  double call(const std::vector<tenon::Tensor>& inputs, std::vector<tenon::Tensor>& results);

 private:
  Owned<tenon_module> module_;
  Owned<tenon_context> context_;
};

}  // namespace tenon::kernel
