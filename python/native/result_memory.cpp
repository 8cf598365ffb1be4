#include "result_memory.h"

#include "embed/array_memory.h"

namespace tenon::python {

Array allocate_result(const Dtype& dtype, std::span<const int64_t> shape, size_t bytes) {
  constexpr size_t kSmallestAligned = 16 << 10;  // below this, NumPy's own memory is as quick
  if (bytes < kSmallestAligned) return Array::uninitialized(dtype, shape);
  auto memory = std::make_unique<ArrayMemory>(bytes);
  const nb::capsule owner(memory.get(),
                          [](void* each) noexcept { delete static_cast<ArrayMemory*>(each); });
  std::byte* data = memory.release()->data();
  // NumPy lets a view be made writable again only if it is of a writable array.
  return Array::view(dtype, shape, data, Array::view(dtype, shape, data, owner).object());
}

}  // namespace tenon::python
