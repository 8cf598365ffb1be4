// A plan as a kernel that graphs can call.
#pragma once

#include "kernel/schedule/plan.h"

namespace tenon::kernel {

// A plan with no steps on its loops is scheduled for each target as it is lowered, if the options
// say.
std::shared_ptr<const graph::CustomKernel> make_kernel(const Plan& plan,
                                                       const BuildOptions& options);

// A module whose one function calls the kernel.
graph::Module module_around(const std::shared_ptr<const graph::CustomKernel>& kernel);

}  // namespace tenon::kernel
