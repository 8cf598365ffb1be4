// The bytes of an array, which buffers, calls and NumPy's views share.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "embed/array_memory.h"
#include "pjrt/event.h"

namespace tenon::pjrt {

class Storage {
 public:
  static constexpr size_t kAlignment = ArrayMemory::kAlignment;

  explicit Storage(size_t bytes) : own_(std::in_place, bytes), data_(own_->data()), bytes_(bytes) {}
  // Borrows the caller's memory, and raises the signal when it is done with it.
  Storage(const void* data, size_t bytes, std::shared_ptr<Signal> returned)
      : data_(static_cast<std::byte*>(const_cast<void*>(data))),
        bytes_(bytes),
        returned_(std::move(returned)) {}
  // A part of `whole`, which no other storage covers.
  Storage(std::shared_ptr<Storage> whole, size_t offset, size_t bytes)
      : data_(whole->data() + offset), bytes_(bytes), whole_(std::move(whole)) {}
  Storage(const Storage&) = delete;
  ~Storage() {
    if (returned_) returned_->raise();
  }

  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  bool is_borrowed() const { return returned_ != nullptr; }

 private:
  std::optional<ArrayMemory> own_;
  std::byte* data_;
  size_t bytes_;
  std::shared_ptr<Storage> whole_;
  std::shared_ptr<Signal> returned_;
};

}  // namespace tenon::pjrt
