#include "tools/data/tensors.h"

#include <sys/mman.h>

#include <algorithm>

#include "runtime/base/byte_count.h"
#include "runtime/os/mapping.h"
#include "tools/data/files.h"

namespace tenon::tools {

uint64_t byte_size(ElementType element, std::span<const int64_t> shape) {
  return runtime::tensor_bytes(element.bytes(), shape);
}

Tensor allocate_tensor(ElementType element, std::vector<int64_t> shape, const std::string& what) {
  require_memory(byte_size(element, shape), what);
  return {element, std::move(shape)};
}

void release_zero_pages(Tensor& tensor) {
  const size_t page = runtime::page_size();
  const std::span<std::byte> bytes = tensor.bytes();
  const auto is_zero_page = [&](size_t offset) {
    return offset + page <= bytes.size() &&
           std::ranges::all_of(bytes.subspan(offset, page),
                               [](std::byte b) { return b == std::byte{0}; });
  };
  size_t begin = -reinterpret_cast<uintptr_t>(bytes.data()) % page;
  for (size_t end = begin; begin < bytes.size(); begin = end += page) {
    while (is_zero_page(end)) end += page;
    if (end > begin) madvise(&bytes[begin], end - begin, MADV_DONTNEED);
  }
}

}  // namespace tenon::tools
