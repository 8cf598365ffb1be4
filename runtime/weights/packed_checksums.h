// The checksums of a packed file: one for its header, and one for each tensor.
#pragma once

#include <xxhash.h>

#include "runtime/weights/weight_set.h"

namespace tenon::runtime {

// Of 16 digits.
Text hexadecimal(uint64_t number);

class RunningChecksum {
 public:
  RunningChecksum() { XXH3_64bits_reset(&state_); }
  void add(std::span<const std::byte> bytes);
  uint64_t value() const;

 private:
  XXH3_state_t state_{};
};

// Fills in the digits of kHeaderKey.
void sign_packed_header(std::span<char> json);
// Passes a header that has none.
Status verify_packed_header(std::string_view json);

// Reads every packed tensor of the set, and fails if one is not what was written.
Status verify_packed(const WeightSet& set, const Team& team, tenon_progress progress);

}  // namespace tenon::runtime
