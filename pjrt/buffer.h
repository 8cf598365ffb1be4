// PJRT_Buffer: a dense, row-major array.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "pjrt/device.h"
#include "pjrt/storage.h"

namespace tenon::pjrt {

// PJRT_Buffer_Type.
using TypeCode = int;
inline constexpr TypeCode kToken = 23;
TypeCode type_code(std::string_view dtype);
const char* dtype_of(TypeCode code);

// The axes from minor to major. Throws if they are too many.
std::span<const int64_t> row_major_order(size_t rank);

// PJRT_Layouts_MemoryLayout, in XLA's text: "{1,0}". It lives for ever.
const std::string* row_major_layout(size_t rank);

class Buffer {
 public:
  Buffer(TypeCode type, std::vector<int64_t> shape, Memory* memory,
         std::shared_ptr<Storage> storage)
      : type(type), shape(std::move(shape)), memory(memory), storage_(std::move(storage)) {}

  // Throws if it has been deleted or donated.
  std::shared_ptr<Storage> storage() const;
  bool is_deleted() const;
  void delete_storage();

  // Takes a copy of its bytes in place of its own, unless somebody may have their address.
  void move_to(std::shared_ptr<Storage> copy);
  // Which then stays where it is.
  std::byte* fixed_address();

  // A view keeps the storage, whatever becomes of the array.
  void add_view();
  void remove_view();

  const TypeCode type;
  const std::vector<int64_t> shape;
  Memory* const memory;

 private:
  void require_storage() const;

  mutable ForkSafeMutex<Buffer> mutex_;
  std::shared_ptr<Storage> storage_;
  std::vector<std::shared_ptr<Storage>> views_;
  std::atomic<bool> is_fixed_ = false;
};

}  // namespace tenon::pjrt
