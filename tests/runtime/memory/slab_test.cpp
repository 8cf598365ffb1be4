#include "runtime/memory/slab.h"

#include <gtest/gtest.h>

#include <array>
#include <cstring>

#include "runtime/os/address_sanitizer.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak]] void* __asan_region_is_poisoned(void* address, size_t bytes);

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

TEST(Slab, RedZonesFollowTheSlotsAndGoWithTheSlab) {
  if (!has_address_sanitizer()) GTEST_SKIP() << "this build has no AddressSanitizer";
  using Sizes = std::array<uint64_t, 3>;
  std::byte* start = nullptr;
  {
    Slab slab;
    // The second fits where the first was, and the third does not.
    for (const Sizes& sizes : {Sizes{4096, 0, 701}, Sizes{8, 1000, 3}, Sizes{9000, 512, 64}}) {
      ASSERT_FALSE(slab.assign(sizes, Fence::RedZone).failed());
      for (size_t slot = 0; slot < sizes.size(); ++slot) {
        std::byte* buffer = slab.place(slot, sizes[slot]);
        EXPECT_FALSE(__asan_region_is_poisoned(buffer, sizes[slot]));
        EXPECT_TRUE(__asan_region_is_poisoned(buffer + sizes[slot], 1));
        EXPECT_TRUE(__asan_region_is_poisoned(buffer - 8, 1));
      }
      start = slab.place(0, sizes[0]);
    }
  }
  EXPECT_FALSE(__asan_region_is_poisoned(start - 8, 10'000));
}

}  // namespace
}  // namespace tenon::runtime
