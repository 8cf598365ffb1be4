// A module's weights as its code reads them: each is resident once, in its layout, and read-only.
#pragma once

#include "runtime/module_file.h"
#include "runtime/slab.h"
#include "runtime/team.h"
#include "runtime/weight_set.h"

namespace tenon::runtime {

std::span<const int64_t> shape_of(const schema::Weight& weight);
uint64_t stored_bytes(const schema::Weight& weight);

// Fails unless the set, which may be null, has each weight that the module needs, with its type.
Status check_weights(const schema::Module& module, const WeightSet* set);

class ResidentWeights {
 public:
  // Needs: check_weights has passed. The file must outlive this.
  Status load(const ModuleFile& file, const WeightSet* set, const Team& team, Fence fence);

  const std::byte* address(size_t weight) const { return addresses_[weight]; }

 private:
  Heap heap_;
  Slab slab_;
  std::span<const std::byte*> addresses_;
};

}  // namespace tenon::runtime
