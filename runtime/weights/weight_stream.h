// Makes the stored bytes of a module's weights from a user's. Loading and packing both use it.
#pragma once

#include "runtime/weights/packer.h"
#include "runtime/weights/preparer.h"

namespace tenon::runtime {

class WeightStream {
 public:
  // Needs: check_weights has passed. `total_bytes` is what the caller is going to ask for.
  WeightStream(const schema::Module& module, const WeightSet& set, const Team& team,
               tenon_progress progress, uint64_t total_bytes, int rank = 0)
      : set_(set),
        packer_(team),
        preparer_(module, team.threads),
        progress_(progress),
        total_bytes_(total_bytes),
        rank_(rank) {}

  // `destination` starts as zeros.
  Status write(const schema::Weight& weight, std::byte* destination);
  Status write(const schema::Weight& weight, PackedBytes deliver) {
    return stream(weight, nullptr, deliver);
  }

 private:
  Status stream(const schema::Weight& weight, std::byte* destination, PackedBytes deliver);

  const WeightSet& set_;
  Packer packer_;
  Preparer preparer_;
  tenon_progress progress_;
  uint64_t total_bytes_;
  int rank_;
  uint64_t done_bytes_ = 0;
};

}  // namespace tenon::runtime
