// A safetensors file of a module's weights, each as the module's code reads it.
#pragma once

#include "runtime/module_file.h"
#include "runtime/weights/weight_set.h"

namespace tenon::runtime {

// Needs: check_weights has passed.
Status write_packed_file(const ModuleFile& module, const WeightSet& set, const Team& team,
                         const char* path, const tenon_pack_options& options);

// Fails if a packed tensor is not what was written. Unless `any_size`, only a small set is hashed.
Status verify_packed(const schema::Module& module, const WeightSet& set, bool any_size);

}  // namespace tenon::runtime
