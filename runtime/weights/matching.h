// What a module asks of the user's weights, and whether a set has it.
#pragma once

#include "runtime/weights/weight_set.h"

namespace tenon::runtime {

// Visits the weights that users supply, each once. Stops at the first failure.
Status for_each_supplied(const schema::Module& module,
                         FunctionRef<Status(const schema::Weight&)> visit);

// Fails unless the set has each weight that the module needs: plain and of its type, or packed as
// the module reads it. `module_name` is for the command that would mend a packed file.
Status check_weights(const schema::Module& module, const WeightSet& set,
                     std::string_view module_name);

}  // namespace tenon::runtime
