#include "runtime/panels.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace tenon::runtime {
namespace {

using Buffer = std::vector<std::byte>;

Buffer random_bytes(size_t count) {
  Buffer bytes(count);
  std::minstd_rand random(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

// The layouts as module.fbs defines them, an element at a time.
Buffer pack_slowly(const Buffer& source, const Panels& p) {
  const uint64_t panel_count = ((p.groups_rows ? p.rows : p.columns) + 15) / 16;
  const uint64_t depth = p.groups_rows ? p.columns : p.rows;
  Buffer packed(p.batch * panel_count * depth * 16 * p.element_bytes);
  for (uint64_t i = 0; i < p.batch * p.rows * p.columns; ++i) {
    const uint64_t row = i / p.columns % p.rows;
    const uint64_t column = i % p.columns;
    const uint64_t grouped = p.groups_rows ? row : column;
    const uint64_t panel = i / p.columns / p.rows * panel_count + grouped / 16;
    const uint64_t place = (panel * depth + (p.groups_rows ? column : row)) * 16 + grouped % 16;
    std::copy_n(&source[i * p.element_bytes], p.element_bytes, &packed[place * p.element_bytes]);
  }
  return packed;
}

void expect_packed(Panels panels) {
  const Buffer data =
      random_bytes(panels.batch * panels.rows * panels.columns * panels.element_bytes);
  const WeightSource source = {.bytes = data.size(), .array = data.data()};
  for (const bool groups_rows : {false, true}) {
    panels.groups_rows = groups_rows;
    Buffer packed(panels.stored_bytes());
    ASSERT_FALSE(pack_panels(source, panels, packed.data(), {3}).failed());
    EXPECT_TRUE(packed == pack_slowly(data, panels))
        << panels.rows << "x" << panels.columns << " of " << panels.element_bytes;
  }
}

TEST(Panels, PackRaggedSizesOfEachElement) {
  for (const uint64_t element_bytes : {1, 2, 4, 8, 16}) {
    for (const uint64_t rows : {0, 1, 16, 17, 33}) {
      for (const uint64_t columns : {0, 3, 16, 33}) {
        expect_packed(
            {.batch = 2, .rows = rows, .columns = columns, .element_bytes = element_bytes});
      }
    }
  }
}

TEST(Panels, PackMatricesOfManyBlocks) {
  expect_packed({.batch = 2, .rows = 35, .columns = 4099, .element_bytes = 4});
  expect_packed({.batch = 1, .rows = 9001, .columns = 19, .element_bytes = 4});
}

TEST(Panels, RowMajorWeightsAreCopiedWhole) {
  const Buffer data = random_bytes(700'001);
  Buffer copy(data.size());
  const WeightSource source = {.bytes = data.size(), .array = data.data()};
  ASSERT_FALSE(copy_row_major(source, copy.data(), {3}).failed());
  EXPECT_TRUE(copy == data);
}

}  // namespace
}  // namespace tenon::runtime
