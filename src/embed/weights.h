// The runtime's set of weights, as the compiler and the reference evaluator take it.
#pragma once

#include "reference/evaluator.h"
#include "tenon/compiler.h"
#include "tenon/runtime.h"

namespace tenon {

// A null set is empty.
std::vector<AvailableWeight> available_weights(const tenon_weights* weights);

// For a module that is to run here and now: keeps it within this machine's memory.
void fit_to_this_machine(CompileOptions& options, const tenon_weights* weights);

// The set must outlive the source.
reference::WeightSource read_weights_from(const tenon_weights* weights);

}  // namespace tenon
