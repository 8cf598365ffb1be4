// The framing of a .tenon file: this header, the FlatBuffer of module.fbs, zeros, and the data
// section. All numbers are little-endian.
#pragma once

#include <array>
#include <cstdint>

namespace tenon::format {

inline constexpr std::array<char, 8> kMagic = {'\x89', 'T', 'E', 'N', 'O', 'N', '\r', '\n'};
inline constexpr uint32_t kVersion = 3;
// Version 2 added flags, and quantized and derived weights. Version 3 added specializations, and
// stages that branch.
inline constexpr uint32_t kOldestVersion = 1;

// After the data section come zeros up to the alignment, and then a file of packed weights.
inline constexpr uint32_t kHasWeights = 1;

// The largest page size of any target, so that the data can be mapped in place.
inline constexpr uint64_t kDataAlignment = 16384;

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t flags;
  uint64_t description_bytes;  // the FlatBuffer, which follows the header
  uint64_t description_hash;   // XXH3, 64 bits
  uint64_t data_offset;        // aligned, or the end of the FlatBuffer if there is no data
  uint64_t data_bytes;
  uint64_t data_hash;
  uint64_t header_hash;  // of the fields above
};
static_assert(sizeof(Header) == 64);

}  // namespace tenon::format
