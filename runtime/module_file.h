// The bytes of a module, checked from the framing down to each number that indexes something.
#pragma once

#include "module_generated.h"
#include "runtime/module_format.h"
#include "runtime/os/mapping.h"

namespace tenon::runtime {

class ModuleFile {
 public:
  Status read(const char* path, const tenon_load_options& options);
  Status copy(std::span<const std::byte> bytes, const tenon_load_options& options);
  // Uses the bytes in place, so they must outlive this.
  Status borrow(std::span<const std::byte> bytes, const tenon_load_options& options);

  const schema::Module& description() const { return *description_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  const format::Header& header() const { return header_; }
  std::span<const std::byte> bytes_without_weights() const {
    return bytes_.first(header_.data_offset + header_.data_bytes);
  }
  // A safetensors file, or nothing.
  std::span<const std::byte> packed_weights() const { return packed_weights_; }
  std::span<const std::byte> data(const schema::DataRange& range) const {
    return data_.subspan(range.offset(), range.bytes());
  }

 private:
  Status read_contents(const File& file, bool is_sparse_use);
  Status seal(bool hash_any_size);
  Status verify(bool hash_any_size);

  Mapping memory_;  // empty if the bytes are borrowed
  std::span<const std::byte> bytes_;
  const schema::Module* description_ = nullptr;
  format::Header header_{};
  std::span<const std::byte> data_;
  std::span<const std::byte> packed_weights_;
};

uint64_t checksum(std::span<const std::byte> bytes);
bool starts_like_module(std::span<const std::byte> bytes);

}  // namespace tenon::runtime
