#include "embed/array_memory.h"

namespace tenon {

ArrayMemory::ArrayMemory(size_t bytes) {
  if (bytes >= runtime::kLeastSharedBytes) {
    if (large_.take(bytes).failed()) throw std::bad_alloc();
    return;
  }
  void* data = nullptr;
  if (posix_memalign(&data, kAlignment, bytes + 1) != 0) throw std::bad_alloc();
  small_.reset(static_cast<std::byte*>(data));
}

}  // namespace tenon
