#include "runtime/panels.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "runtime/byte_count.h"
#include "runtime/os/mapping.h"
#include "runtime/thread_pool.h"

namespace tenon::runtime {
namespace {

constexpr uint64_t kWidth = Panels::kWidth;

// A block is read and then rearranged, and stays in L2 in between.
constexpr uint64_t kBlockBytes = 256 << 10;

// Calls `load(block, thread)` for each block, in parallel, until one fails.
template <typename Loader>
Status for_each_block(uint64_t count, const Team& team, const Loader& load) {
  Status failure;
  std::atomic_flag has_failed;
  parallel_for(team, count, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t block = begin; block < end; ++block) {
      Status status = load(block, thread);
      if (!status.failed()) continue;
      if (!has_failed.test_and_set()) failure = std::move(status);
      return 1;
    }
    return 0;
  });
  return failure;
}

// A part of one matrix. Its corner is at a multiple of the panel width.
struct Block {
  uint64_t matrix, row, column, rows, columns;
};

Status read_block(const WeightSource& source, const Panels& panels, const Block& block,
                  std::byte* into) {
  const uint64_t stride = panels.columns * panels.element_bytes;
  const uint64_t width = block.columns * panels.element_bytes;
  const uint64_t corner =
      (block.matrix * panels.rows + block.row) * stride + block.column * panels.element_bytes;
  if (width == stride) return source.read(corner, {into, block.rows * width});
  for (uint64_t row = 0; row < block.rows; ++row) {
    TENON_TRY(source.read(corner + row * stride, {into + row * width, width}));
  }
  return {};
}

// Both layouts group one axis into panels and keep the other, the depth, whole. They differ only
// in which of the two is contiguous in the source.
template <size_t kBytes>
void scatter(const Panels& panels, const Block& block, const std::byte* from, std::byte* to) {
  struct Axis {
    uint64_t size, begin, count, stride;
  };
  const Axis rows = {panels.rows, block.row, block.rows, block.columns};
  const Axis columns = {panels.columns, block.column, block.columns, 1};
  const Axis grouped = panels.groups_rows ? rows : columns;
  const Axis depth = panels.groups_rows ? columns : rows;

  for (uint64_t first = 0; first < grouped.count; first += kWidth) {
    const uint64_t lanes = std::min(kWidth, grouped.count - first);
    const uint64_t panel =
        block.matrix * ceil_divide(grouped.size, kWidth) + (grouped.begin + first) / kWidth;
    std::byte* out = to + (panel * depth.size + depth.begin) * kWidth * kBytes;
    for (uint64_t k = 0; k < depth.count; ++k, out += kWidth * kBytes) {
      const std::byte* in = from + (first * grouped.stride + k * depth.stride) * kBytes;
      if (grouped.stride == 1 && lanes == kWidth) {
        std::memcpy(out, in, kWidth * kBytes);
        continue;
      }
      for (uint64_t lane = 0; lane < lanes; ++lane) {
        std::memcpy(out + lane * kBytes, in + lane * grouped.stride * kBytes, kBytes);
      }
    }
  }
}

// By the logarithm of the element's size.
constexpr std::array kScatters = {scatter<1>, scatter<2>, scatter<4>, scatter<8>, scatter<16>};

}  // namespace

uint64_t Panels::stored_bytes() const {
  const uint64_t matrix = groups_rows ? multiply_bytes(round_up(rows, kWidth), columns)
                                      : multiply_bytes(rows, round_up(columns, kWidth));
  return multiply_bytes(multiply_bytes(batch, matrix), element_bytes);
}

Status pack_panels(const WeightSource& source, const Panels& panels, std::byte* destination,
                   const Team& team) {
  if (source.bytes == 0) return {};
  const uint64_t elements = kBlockBytes / panels.element_bytes;
  const uint64_t columns = std::min(panels.columns, elements / kWidth);
  const uint64_t rows = elements / columns / kWidth * kWidth;
  const uint64_t across = ceil_divide(panels.columns, columns);
  const uint64_t down = ceil_divide(panels.rows, rows);

  Mapping buffers;
  TENON_TRY(buffers.allocate(team.threads * kBlockBytes));
  return for_each_block(panels.batch * down * across, team, [&](uint64_t number, int thread) {
    Block block = {number / across / down, number / across % down * rows,
                   number % across * columns};
    block.rows = std::min(rows, panels.rows - block.row);
    block.columns = std::min(columns, panels.columns - block.column);
    std::byte* buffer = buffers.data() + thread * kBlockBytes;
    TENON_TRY(read_block(source, panels, block, buffer));
    kScatters[std::countr_zero(panels.element_bytes)](panels, block, buffer, destination);
    return Status();
  });
}

Status copy_row_major(const WeightSource& source, std::byte* destination, const Team& team) {
  return for_each_block(ceil_divide(source.bytes, kBlockBytes), team, [&](uint64_t block, int) {
    const uint64_t offset = block * kBlockBytes;
    return source.read(offset,
                       {destination + offset, std::min(kBlockBytes, source.bytes - offset)});
  });
}

}  // namespace tenon::runtime
