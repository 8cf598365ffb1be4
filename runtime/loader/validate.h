// What FlatBuffers' verifier cannot know: that the numbers in a description agree with each other.
#pragma once

#include "module_generated.h"
#include "runtime/base/status.h"

namespace tenon::runtime {

// Leaves: every index is in range, every type is known, and every range is inside the data.
Status validate(const schema::Module& module, uint64_t data_bytes);

inline Status damaged(std::string_view reason) {
  return error(TENON_INVALID_FILE, "the module is damaged: {}", reason);
}

}  // namespace tenon::runtime
