#include "runtime/slab.h"

#include <gtest/gtest.h>

#include <array>
#include <cstring>

namespace tenon::runtime {
namespace {

void touch(volatile std::byte* address) { *address = std::byte{1}; }

TEST(SlabDeathTest, AGuardedBufferEndsAtAnUnmappedPage) {
  const std::array<uint64_t, 3> slot_bytes = {4096, 0, 70'001};
  Slab slab;
  ASSERT_FALSE(slab.assign(slot_bytes, Fence::Page).failed());
  for (size_t slot = 0; slot < slot_bytes.size(); ++slot) {
    const uint64_t bytes = slot_bytes[slot] / 3;  // a buffer may be smaller than its slot
    std::byte* buffer = slab.place(slot, bytes);
    std::memset(buffer, 1, bytes);
    EXPECT_DEATH(touch(buffer + bytes), "");
  }
}

}  // namespace
}  // namespace tenon::runtime
