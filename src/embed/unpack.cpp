#include "embed/unpack.h"

#include <cstring>

#include "support/scalar.h"

namespace tenon {
namespace {

using runtime::kGroupSize;
using runtime::kPanelWidth;

// module.fbs describes the format.
double dequantize(const runtime::Storage& storage, const std::byte* panel, uint64_t lane,
                  uint64_t step) {
  const std::byte* group = panel + step / kGroupSize * storage.panel_bytes(kGroupSize);
  uint16_t scale = 0;
  std::memcpy(&scale, group + lane * sizeof scale, sizeof scale);
  const uint64_t steps_per_word = 32 / storage.quantized_bits;
  const uint64_t line = step % kGroupSize / steps_per_word, place = step % steps_per_word;
  const std::byte* word = group + kPanelWidth * sizeof scale + (line * kPanelWidth + lane) * 4;
  const auto byte = static_cast<uint8_t>(word[place % 4]);
  const int integer =
      storage.quantized_bits == 8 ? static_cast<int8_t>(byte) : (byte >> place / 4 * 4 & 15) - 8;
  return integer * Scalar::from_bits(kBF16, scale).to_double();
}

}  // namespace

std::vector<std::byte> unpack(const runtime::Storage& storage, const std::byte* packed) {
  if (!storage.has_panels()) return {packed, packed + storage.bytes()};
  const ElementType element = parse_element_type(storage.dtype->name).value();
  const uint64_t width = storage.dtype->bytes(), panel_bytes = storage.panel_bytes(storage.depth());
  const uint64_t panels = storage.panels();
  std::vector<std::byte> plain(storage.batch * storage.rows * storage.columns * width);
  std::byte* next = plain.data();
  for (uint64_t row = 0; row < storage.batch * storage.rows; ++row) {
    const std::byte* matrix = packed + row / storage.rows * panels * panel_bytes;
    for (uint64_t column = 0; column < storage.columns; ++column, next += width) {
      const uint64_t across = storage.groups_rows() ? row % storage.rows : column;
      const uint64_t step = storage.groups_rows() ? column : row % storage.rows;
      const std::byte* panel = matrix + across / kPanelWidth * panel_bytes;
      if (storage.quantized_bits == 0) {
        const uint64_t n = storage.interleave, word = step / n * kPanelWidth + across % kPanelWidth;
        std::memcpy(next, panel + (word * n + step % n) * width, width);
        continue;
      }
      const double value = dequantize(storage, panel, across % kPanelWidth, step);
      const uint64_t bits = Scalar::from_double(element, value).bits;
      std::memcpy(next, &bits, width);
    }
  }
  return plain;
}

}  // namespace tenon
