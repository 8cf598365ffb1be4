// The bytes of a module, checked from the framing down to each number that indexes something.
#pragma once

#include "module_generated.h"
#include "runtime/abi/module_format.h"
#include "runtime/os/snapshot.h"

namespace tenon::runtime {

class ModuleFile {
 public:
  Status read(const char* path);
  Status copy(std::span<const std::byte> bytes);
  // Uses the bytes in place, so they must outlive this.
  Status borrow(std::span<const std::byte> bytes);

  // Fails if the weights in its file have been lost since.
  Status check() const { return snapshot_.check(); }
  // Of the weights in it, those that take the process's own memory.
  uint64_t copied_weight_bytes() const;

  const schema::Module& description() const { return *description_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  const format::Header& header() const { return header_; }
  // The header that it would have with these flags, and what follows that up to any weights.
  format::Header header_with(uint32_t flags) const;
  std::span<const std::byte> body() const { return program_.subspan(sizeof header_); }
  // A safetensors file, or nothing.
  std::span<const std::byte> packed_weights() const { return packed_weights_; }
  std::span<const std::byte> data(const schema::DataRange& range) const {
    return data_.subspan(range.offset(), range.bytes());
  }

 private:
  Status read_contents(const File& file);
  Status verify(std::span<const std::byte> whole, std::span<const std::byte> program);

  Snapshot snapshot_;
  Mapping memory_;
  std::span<const std::byte> bytes_;
  std::span<const std::byte> program_;  // all but the weights
  const schema::Module* description_ = nullptr;
  format::Header header_{};
  std::span<const std::byte> data_;
  std::span<const std::byte> packed_weights_;
};

uint64_t checksum(std::span<const std::byte> bytes);
bool starts_like_module(std::span<const std::byte> bytes);

}  // namespace tenon::runtime
