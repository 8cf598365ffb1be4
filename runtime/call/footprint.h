// What a call's memory is made of, and what to say when it is too much.
#pragma once

#include "runtime/call/plan.h"

namespace tenon::runtime {

// Weights and globals come first. The rest are there only while the plan is current.
bool find_memory_item(const Module& module, const Plan& plan, size_t index,
                      tenon_memory_item& item);

// Fails if the plan's peak is above the module's limit, and says what would fit. That takes trying
// other sizes, so the plan must then be updated before its next use.
// `held_bytes` are those that earlier stages have left for later ones.
Status check_memory_limit(const Module& module, Plan& plan, uint64_t held_bytes = 0);

// Before anything is loaded: fails if no call could be made within the limit.
Status check_memory_limit(const Module& module);

}  // namespace tenon::runtime
