#include "runtime/memory/spare_memory.h"

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <optional>
#include <utility>

namespace tenon::runtime {
namespace {

constexpr uint64_t kLarge = 8 << 20;
constexpr uint64_t kManyCalls = 1000;

std::byte* use(Loan& loan, uint64_t bytes) {
  EXPECT_FALSE(loan.take(bytes).failed());
  std::memset(loan.data(), 1, bytes);
  loan.end();
  return loan.data();
}

TEST(SpareMemory, CallsThatDoNotOverlapShareABlock) {
  Loan first, second;
  std::byte* const block = use(first, kLarge);
  EXPECT_EQ(use(second, kLarge / 10), block);
  ASSERT_FALSE(first.take(kLarge).failed());
  EXPECT_NE(use(second, kLarge), block);
}

TEST(SpareMemory, ABlockShrinksInPlaceToWhatIsStillNeeded) {
  Loan loan;
  std::byte* const block = use(loan, kLarge);
  use(loan, kLarge / 10);
  count_calls(kManyCalls);
  EXPECT_EQ(largest_spare_bytes(), kLarge / 10);
  EXPECT_EQ(use(loan, kLarge / 10), block);
  count_calls(kManyCalls);
  EXPECT_EQ(largest_spare_bytes(), 0);
}

TEST(SpareMemory, ABlockGoesWithItsLastUser) {
  {
    Loan loan;
    use(loan, kLarge);
    EXPECT_GE(largest_spare_bytes(), kLarge);
  }
  EXPECT_EQ(largest_spare_bytes(), 0);
}

TEST(SpareMemory, ALoopThatComesBackForManyArraysFindsThemAll) {
  constexpr uint64_t kEach = 48 << 20;
  const auto count_marked = [] {
    std::array<std::optional<Loan>, 12> arrays;
    int marked = 0;
    for (std::optional<Loan>& array : arrays) {
      EXPECT_FALSE(array.emplace(Loan::Array).take(kEach).failed());
      marked += std::exchange(*array->data(), std::byte{1}) == std::byte{1} ? 1 : 0;
    }
    return marked;
  };
  count_marked();
  EXPECT_LT(count_marked(), 6);
  EXPECT_EQ(count_marked(), 12);
}

TEST(SpareMemory, ASmallArrayLeavesALargeBlockAlone) {
  Loan array(Loan::Array);
  std::byte* const block = use(array, kLarge);
  EXPECT_NE(use(array, kLarge / 10), block);
  EXPECT_EQ(use(array, kLarge), block);
}

}  // namespace
}  // namespace tenon::runtime
