// A tensor's bytes, in a file or in memory.
#pragma once

#include <optional>

#include "runtime/os/file.h"
#include "runtime/weights/packer.h"

namespace tenon::runtime {

struct WeightStore;

struct WeightSource {
  tenon_weight_info info;
  uint64_t bytes;
  const std::byte* array;  // if there is no file
  File file;
  uint64_t file_offset;

  // Of a tensor in a packed file: the text of `describe_storage`, and the XXH3 of its bytes.
  const char* storage;
  std::optional<uint64_t> checksum;

  // Of a tensor that a loaded module lends. Unless there is a store to hold, it must be copied.
  bool is_lent;
  WeightStore* store;

  TensorType type() const { return {info.dtype, {info.shape, info.rank}}; }
  const char* origin() const { return *info.file != '\0' ? info.file : "the arrays"; }

  // The file is read and not mapped, so that none of its pages count as this process's.
  Status read(uint64_t offset, std::span<std::byte> into) const;
  Status read(const Storage& matrices, const Block& block, std::byte* into) const;
};

inline std::string_view name_of(const WeightSource& source) { return source.info.name; }

}  // namespace tenon::runtime
