#include "runtime/base/heap.h"

#include <algorithm>

#include "runtime/base/byte_count.h"

namespace tenon::runtime {

Heap::~Heap() {
  while (last_ != nullptr) std::free(std::exchange(last_, last_->previous));
}

Status Heap::copy(std::string_view text, const char*& string) {
  std::span<char> characters;
  TENON_TRY(allocate(text.size() + 1, characters));
  std::copy(text.begin(), text.end(), characters.begin());
  string = characters.data();
  return {};
}

void* Heap::allocate_zeros(size_t count, size_t element_bytes) {
  const uint64_t bytes = add_bytes(sizeof(Block), multiply_bytes(count, element_bytes));
  auto* block = bytes == kTooLarge ? nullptr : static_cast<Block*>(std::calloc(1, bytes));
  if (block == nullptr) return nullptr;
  block->previous = std::exchange(last_, block);
  return block + 1;
}

}  // namespace tenon::runtime
