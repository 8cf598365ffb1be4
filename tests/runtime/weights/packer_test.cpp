#include "runtime/weights/packer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "runtime/weights/weight_source.h"

namespace tenon::runtime {
namespace {

using schema::Layout;
using Buffer = std::vector<std::byte>;

Buffer random_bytes(size_t count) {
  Buffer bytes(count);
  std::minstd_rand random(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

// The layouts as module.fbs defines them, an element at a time.
Buffer pack_slowly(const Buffer& source, const Storage& s) {
  if (s.layout == Layout::RowMajor) return source;
  const bool by_rows = s.layout == Layout::RowPanels;
  const uint64_t size = s.dtype->bytes();
  const uint64_t panel_count = ((by_rows ? s.rows : s.columns) + 15) / 16;
  const uint64_t depth = by_rows ? s.columns : s.rows;
  Buffer packed(s.batch * panel_count * depth * 16 * size);
  for (uint64_t i = 0; i < s.batch * s.rows * s.columns; ++i) {
    const uint64_t row = i / s.columns % s.rows;
    const uint64_t column = i % s.columns;
    const uint64_t grouped = by_rows ? row : column;
    const uint64_t panel = i / s.columns / s.rows * panel_count + grouped / 16;
    const uint64_t place = (panel * depth + (by_rows ? column : row)) * 16 + grouped % 16;
    std::copy_n(&source[i * size], size, &packed[place * size]);
  }
  return packed;
}

// Both in place and through the packer's own buffer, which must agree.
Buffer pack(const Buffer& data, const Storage& storage, uint64_t region_bytes) {
  const Team team = {3};
  const WeightSource source = {.info = {.file = ""}, .bytes = data.size(), .array = data.data()};
  const auto read = [&](const Block& block, std::byte* into, int) {
    return source.read(storage, block, into);
  };
  Buffer streamed;
  const auto collect = [&](std::span<const std::byte> bytes) {
    EXPECT_LE(bytes.size(), region_bytes);
    streamed.insert(streamed.end(), bytes.begin(), bytes.end());
    return Status();
  };
  Packer packer(team, region_bytes);
  EXPECT_FALSE(packer.pack(storage, read, nullptr, collect).failed());
  Buffer in_place(storage.bytes());
  const auto ignore = [](std::span<const std::byte>) { return Status(); };
  EXPECT_FALSE(packer.pack(storage, read, in_place.data(), ignore).failed());
  EXPECT_TRUE(in_place == streamed);
  return streamed;
}

// The smaller holds less than a panel of most of the matrices.
constexpr uint64_t kRegionSizes[] = {Packer::kRegionBytes, 10'000};

void expect_packed(const char* dtype, uint64_t batch, uint64_t rows, uint64_t columns) {
  const Buffer data = random_bytes(batch * rows * columns * find_dtype(dtype)->bytes());
  for (const Layout layout : {Layout::RowMajor, Layout::ColumnPanels, Layout::RowPanels}) {
    const Storage storage = {find_dtype(dtype), layout, batch, rows, columns};
    for (const uint64_t region_bytes : kRegionSizes) {
      EXPECT_TRUE(pack(data, storage, region_bytes) == pack_slowly(data, storage))
          << rows << "x" << columns << " of " << dtype << " in " << EnumNameLayout(layout);
    }
  }
}

TEST(Packer, PacksRaggedSizesOfEachElement) {
  for (const char* dtype : {"i8", "bf16", "f32", "i64", "complex<f64>"}) {
    for (const uint64_t rows : {0, 1, 16, 17, 33}) {
      for (const uint64_t columns : {0, 3, 16, 33}) expect_packed(dtype, 2, rows, columns);
    }
  }
}

TEST(Packer, PacksMatricesOfManyBlocks) {
  expect_packed("f32", 2, 35, 4099);
  expect_packed("f32", 1, 9001, 19);
  expect_packed("i8", 1, 1, 300'001);
}

TEST(Packer, QuantizesAlikeHoweverTheWorkIsDivided) {
  const Buffer data = random_bytes(2L * 37 * 4500 * 2);  // NaNs and infinities among them
  for (const Layout layout : {Layout::ColumnPanels, Layout::RowPanels}) {
    for (const int bits : {4, 8}) {
      const Storage storage = {find_dtype("f16"), layout, 2, 37, 4500, bits};
      EXPECT_TRUE(pack(data, storage, kRegionSizes[0]) == pack(data, storage, kRegionSizes[1]));
    }
  }
}

}  // namespace
}  // namespace tenon::runtime
