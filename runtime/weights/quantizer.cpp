// Each loop over lanes is free of branches, so that compilers vectorize it.
#include "runtime/weights/quantizer.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace tenon::runtime {
namespace {

using Lanes = std::array<float, kPanelWidth>;

struct Range {
  float low, high;
};
constexpr Range kBytes = {-127, 127};
constexpr Range kNibbles = {-8, 7};

// Where a group's extreme might go on the 4-bit scale. Beyond -8 it is clipped, and the rest gain.
constexpr std::array kExtremes = {-7.0F, -7.5F, -8.0F, -8.25F, -8.5F, -8.75F, -9.0F};

float nearest_in(Range range, float x) {
  constexpr float kNoFractionBits = 0x1.8p23F;
  x = x > range.low ? x : range.low;  // a NaN goes too
  x = x < range.high ? x : range.high;
  return x + kNoFractionBits - kNoFractionBits;
}

// The element of the greatest magnitude, or a NaN if the lane has one.
Lanes find_extremes(const Group& group) {
  Lanes extremes{};
  for (const Lanes& line : group) {
    for (size_t n = 0; n < kPanelWidth; ++n) {
      const bool is_beyond = std::bit_cast<int32_t>(std::fabs(line[n])) >
                             std::bit_cast<int32_t>(std::fabs(extremes[n]));
      extremes[n] = is_beyond ? line[n] : extremes[n];
    }
  }
  return extremes;
}

// Tries each place for the extreme, fits a scale to the integers that result, and keeps the one
// with the least squared error. All is in units of the extreme.
Lanes fit_nibble_scales(const Group& group, const Lanes& extremes) {
  Group relative;
  for (size_t k = 0; k < kGroupSize; ++k) {
    for (size_t n = 0; n < kPanelWidth; ++n) relative[k][n] = group[k][n] / extremes[n];
  }
  Lanes best_fit{};
  Lanes scales = extremes;  // which stands for a lane of zeros, infinities or NaNs
  for (const float place : kExtremes) {
    Lanes cross{};
    Lanes square{};
    for (const Lanes& line : relative) {
      for (size_t n = 0; n < kPanelWidth; ++n) {
        const float integer = nearest_in(kNibbles, line[n] * place);
        cross[n] += integer * line[n];
        square[n] += integer * integer;
      }
    }
    for (size_t n = 0; n < kPanelWidth; ++n) {
      const float scale = cross[n] / square[n];
      const bool is_better = scale * cross[n] > best_fit[n];
      best_fit[n] = is_better ? scale * cross[n] : best_fit[n];
      scales[n] = is_better ? scale * extremes[n] : scales[n];
    }
  }
  return scales;
}

// To bf16. `bias` is what is added to the bits that go.
uint16_t shorten(float x, uint32_t bias) {
  constexpr uint16_t kNaN = 0x7FC0;
  return std::isfinite(x) ? static_cast<uint16_t>((std::bit_cast<uint32_t>(x) + bias) >> 16) : kNaN;
}

}  // namespace

void quantize_group(const Group& group, int bits, std::byte* into) {
  const Lanes extremes = find_extremes(group);
  Lanes scales = bits == 4 ? fit_nibble_scales(group, extremes) : extremes;
  std::array<uint16_t, kPanelWidth> stored{};
  for (size_t n = 0; n < kPanelWidth; ++n) {
    // A byte's scale is rounded up, so that nothing is clipped.
    stored[n] = bits == 4 ? shorten(scales[n], 0x8000)
                          : shorten(std::fabs(scales[n]) / kBytes.high, 0xFFFF);
    scales[n] = std::bit_cast<float>(uint32_t{stored[n]} << 16);
  }
  std::memcpy(into, stored.data(), sizeof stored);
  into += sizeof stored;

  const Range range = bits == 4 ? kNibbles : kBytes;
  const int32_t offset = bits == 4 ? 8 : 0;
  const size_t steps_per_word = 32 / bits;
  for (size_t first = 0; first < kGroupSize; first += steps_per_word) {
    std::array<uint32_t, kPanelWidth> words{};
    for (size_t k = 0; k < steps_per_word; ++k) {
      const uint32_t shift = k % 4 * 8 + k / 4 * 4;
      for (size_t n = 0; n < kPanelWidth; ++n) {
        const float ratio = scales[n] == 0 ? 0 : group[first + k][n] / scales[n];
        words[n] |=
            (static_cast<uint32_t>(static_cast<int32_t>(nearest_in(range, ratio)) + offset) & 0xFF)
            << shift;
      }
    }
    std::memcpy(into, words.data(), sizeof words);
    into += sizeof words;
  }
}

}  // namespace tenon::runtime
