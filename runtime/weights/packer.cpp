#include "runtime/weights/packer.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "runtime/abi/float_mode.h"
#include "runtime/base/byte_count.h"
#include "runtime/portable/halves.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/weights/quantizer.h"

namespace tenon::runtime {
namespace {

// A block is read and then rearranged, and stays in L2 in between.
constexpr uint64_t kBlockBytes = 256 << 10;

// Calls `load(block, thread)` for each block, in parallel, until one fails.
template <typename Loader>
Status for_each_block(uint64_t count, const Team& team, const Loader& load) {
  const DefaultFloatMode float_mode;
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

// One panel's share of a block. The layouts differ only in which stride is 1.
struct Strip {
  const std::byte* corner;
  uint64_t lanes, steps;
  uint64_t lane_stride, step_stride;  // in elements
};

template <size_t kBytes>
void copy_strip(const Storage&, const Strip& strip, std::byte* out) {
  for (uint64_t k = 0; k < strip.steps; ++k, out += kPanelWidth * kBytes) {
    const std::byte* in = strip.corner + k * strip.step_stride * kBytes;
    if (strip.lane_stride == 1 && strip.lanes == kPanelWidth) {
      std::memcpy(out, in, kPanelWidth * kBytes);
      continue;
    }
    for (uint64_t lane = 0; lane < strip.lanes; ++lane) {
      std::memcpy(out + lane * kBytes, in + lane * strip.lane_stride * kBytes, kBytes);
    }
  }
}

// Of bytes, a word of each lane at a time.
void interleave_strip(const Storage&, const Strip& strip, std::byte* out) {
  constexpr uint64_t kSteps = sizeof(uint32_t);
  for (uint64_t first = 0; first < strip.steps; first += kSteps, out += kPanelWidth * kSteps) {
    const uint64_t steps = std::min(kSteps, strip.steps - first);
    for (uint64_t lane = 0; lane < strip.lanes; ++lane) {
      const std::byte* in = strip.corner + first * strip.step_stride + lane * strip.lane_stride;
      if (strip.step_stride == 1 && steps == kSteps) {
        std::memcpy(out + lane * kSteps, in, kSteps);
        continue;
      }
      for (uint64_t k = 0; k < steps; ++k) out[lane * kSteps + k] = in[k * strip.step_stride];
    }
  }
}

template <typename Element>
void quantize_strip(const Storage& storage, const Strip& strip, std::byte* out) {
  for (uint64_t first = 0; first < strip.steps;
       first += kGroupSize, out += storage.panel_bytes(kGroupSize)) {
    Group group{};
    for (uint64_t k = 0; k < std::min(kGroupSize, strip.steps - first); ++k) {
      for (uint64_t lane = 0; lane < strip.lanes; ++lane) {
        Element element;
        std::memcpy(&element,
                    strip.corner + ((first + k) * strip.step_stride + lane * strip.lane_stride) *
                                       sizeof element,
                    sizeof element);
        group[k][lane] = static_cast<float>(element);
      }
    }
    quantize_group(group, storage.quantized_bits, out);
  }
}

auto strip_writer(const Storage& storage) {
  // By the logarithm of the element's size.
  constexpr std::array kCopiers = {copy_strip<1>, copy_strip<2>, copy_strip<4>, copy_strip<8>,
                                   copy_strip<16>};
  if (storage.interleave > 1) return interleave_strip;
  if (storage.quantized_bits == 0) return kCopiers[std::countr_zero(storage.dtype->bytes())];
  const std::string_view name = storage.dtype->name;
  return name == "f32"   ? quantize_strip<float>
         : name == "f16" ? quantize_strip<portable::Float16>
                         : quantize_strip<portable::BFloat16>;
}

}  // namespace

Status Packer::pack(const Storage& storage, BlockReader read, std::byte* destination,
                    PackedBytes deliver) {
  if (storage.bytes() == 0) return {};
  if (storage.has_panels() && blocks_.size() == 0)
    TENON_TRY(blocks_.allocate(team_.threads * kBlockBytes));
  const uint64_t panel_bytes = storage.panel_bytes(storage.depth());
  const uint64_t most_panels = std::max<uint64_t>(1, region_bytes_ / panel_bytes);
  const uint64_t most_steps = panel_bytes <= region_bytes_
                                  ? storage.depth()
                                  : region_bytes_ / storage.panel_bytes(kGroupSize) * kGroupSize;

  for (Region region{}; region.matrix < storage.batch;) {
    region.panels = std::min(most_panels, storage.panels() - region.first_panel);
    region.steps = std::min(most_steps, storage.depth() - region.first_step);
    const uint64_t bytes = region.panels * storage.panel_bytes(region.steps);
    if (destination == nullptr && bytes > region_.size()) TENON_TRY(region_.allocate(bytes));
    std::byte* into =
        destination != nullptr ? std::exchange(destination, destination + bytes) : region_.data();
    if (into == region_.data() && storage.has_panels()) std::memset(into, 0, bytes);
    TENON_TRY(pack_region(storage, region, read, into));
    TENON_TRY(deliver({into, bytes}));

    region.first_step = (region.first_step + region.steps) % storage.depth();
    if (region.first_step == 0)
      region.first_panel = (region.first_panel + region.panels) % storage.panels();
    if (region.first_step == 0 && region.first_panel == 0) ++region.matrix;
  }
  return {};
}

Status Packer::pack_region(const Storage& storage, const Region& region, BlockReader read,
                           std::byte* into) {
  const uint64_t first_lane = region.first_panel * storage.width();
  const uint64_t lanes = std::min(region.panels * storage.width(), storage.across() - first_lane);
  Block whole = storage.groups_rows() ? Block{first_lane, region.first_step, lanes, region.steps}
                                      : Block{region.first_step, first_lane, region.steps, lanes};
  whole.row += region.matrix * storage.rows;

  // Blocks are as wide as they can be, and part only where panels and groups do.
  const uint64_t element_bytes = storage.dtype->bytes();
  const uint64_t elements = kBlockBytes / element_bytes;
  const uint64_t grain = storage.has_panels() ? kGroupSize : 1;
  const uint64_t columns = std::min(whole.columns, elements / grain);
  const uint64_t rows = elements / columns / grain * grain;
  const uint64_t across = ceil_divide(whole.columns, columns);
  const uint64_t panel_bytes = storage.panel_bytes(region.steps);
  const auto write_strip = strip_writer(storage);

  return for_each_block(
      ceil_divide(whole.rows, rows) * across, team_, [&](uint64_t number, int thread) {
        const uint64_t down = number / across * rows;
        const uint64_t right = number % across * columns;
        const Block block = {whole.row + down, whole.column + right,
                             std::min(rows, whole.rows - down),
                             std::min(columns, whole.columns - right)};
        if (!storage.has_panels())
          return read(block, into + down * panel_bytes + right * element_bytes, thread);

        std::byte* buffer = blocks_.data() + thread * kBlockBytes;
        TENON_TRY(read(block, buffer, thread));
        const bool by_rows = storage.groups_rows();
        const Strip all = by_rows ? Strip{buffer, block.rows, block.columns, block.columns, 1}
                                  : Strip{buffer, block.columns, block.rows, 1, block.columns};
        std::byte* out = into + (by_rows ? down : right) / kPanelWidth * panel_bytes +
                         storage.panel_bytes(by_rows ? right : down);
        for (uint64_t lane = 0; lane < all.lanes; lane += kPanelWidth, out += panel_bytes) {
          Strip strip = all;
          strip.corner += lane * all.lane_stride * element_bytes;
          strip.lanes = std::min(kPanelWidth, all.lanes - lane);
          write_strip(storage, strip, out);
        }
        return Status();
      });
}

}  // namespace tenon::runtime
