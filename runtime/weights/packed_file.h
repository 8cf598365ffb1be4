// A safetensors file of a module's weights, each as the module's code reads it.
#pragma once

#include "runtime/loader/module_file.h"
#include "runtime/weights/weight_set.h"

namespace tenon::runtime {

// Where one is written. It is told its size first, and then each of its bytes.
struct PackedOutput {
  FunctionRef<Status(uint64_t bytes)> reserve;
  FunctionRef<Status(uint64_t offset, std::span<const std::byte>)> write;
};

// Needs: the set has each weight that the module takes.
Status write_packed_file(const ModuleFile& module, const WeightSet& set, const Team& team,
                         const PackedOutput& output, const tenon_pack_options& options);

}  // namespace tenon::runtime
