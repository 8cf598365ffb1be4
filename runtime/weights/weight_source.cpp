#include "runtime/weights/weight_source.h"

#include <algorithm>

namespace tenon::runtime {

Status WeightSource::read(uint64_t offset, std::span<std::byte> into) const {
  if (info.is_packed) {
    return error(TENON_INVALID_ARGUMENT,
                 "it is packed, so the plain values of '{}' need the original files", info.name);
  }
  if (file.exists())
    return file.while_open([&](const File& open) { return open.read(file_offset + offset, into); });
  std::copy_n(array + offset, into.size(), into.begin());
  return {};
}

Status WeightSource::read(const Storage& matrices, const Block& block, std::byte* into) const {
  const uint64_t element_bytes = matrices.dtype->bytes();
  const uint64_t stride = matrices.columns * element_bytes;
  const uint64_t width = block.columns * element_bytes;
  const uint64_t corner = block.row * stride + block.column * element_bytes;
  if (width == stride) return read(corner, {into, block.rows * width}).about(origin());
  const auto read_rows = [&](const File& open) {
    WeightSource source = *this;
    source.file = open;
    for (uint64_t row = 0; row < block.rows; ++row)
      TENON_TRY(source.read(corner + row * stride, {into + row * width, width}));
    return Status();
  };
  return file.while_open(read_rows).about(origin());
}

}  // namespace tenon::runtime
