// PJRT_Buffer: a dense, row-major array.
#pragma once

#include <string_view>
#include <vector>

#include "pjrt/storage.h"

namespace tenon::pjrt {

// PJRT_Buffer_Type.
using TypeCode = int;
inline constexpr TypeCode kToken = 23;
TypeCode type_code(std::string_view dtype);
const char* dtype_of(TypeCode code);

class Buffer {
 public:
  Buffer(TypeCode type, std::vector<int64_t> shape, std::shared_ptr<Storage> storage)
      : type(type), shape(std::move(shape)), storage_(std::move(storage)) {}

  // Throws if it has been deleted or donated.
  std::shared_ptr<Storage> storage() const;
  bool is_deleted() const;
  void delete_storage();

  // A view keeps the storage, whatever becomes of the array.
  void add_view();
  void remove_view();

  const TypeCode type;
  const std::vector<int64_t> shape;

 private:
  mutable ForkSafeMutex<Buffer> mutex_;
  std::shared_ptr<Storage> storage_;
  std::vector<std::shared_ptr<Storage>> views_;
};

}  // namespace tenon::pjrt
