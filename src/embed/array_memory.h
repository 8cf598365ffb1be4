// Memory for the results of calls, in Python and in JAX.
#pragma once

#include <cstdlib>
#include <memory>

#include "runtime/memory/spare_memory.h"

namespace tenon {

// A loop asks for the sizes that its last turn gave back, so large arrays are lent by the runtime.
class ArrayMemory {
 public:
  static constexpr size_t kAlignment = 64;

  // Throws std::bad_alloc.
  explicit ArrayMemory(size_t bytes);

  std::byte* data() const { return small_ ? small_.get() : large_.data(); }

 private:
  std::unique_ptr<std::byte, void (*)(void*)> small_{nullptr, std::free};
  runtime::Loan large_{runtime::Loan::Array};
};

}  // namespace tenon
