#pragma once

#include "tenon/runtime.h"
#include "tensor.h"

namespace tenon::python {

// A tensor that a call was given.
struct TorchArgument {
  nb::handle given;    // to hold hundreds of TorchTensors would outrun malloc's cache
  TorchTensor copy;    // if code cannot work where `given` lies
  tenon_tensor dense;  // the one or the other, with its axes in the order of memory
  size_t size;

  std::span<const std::byte> bytes() const { return {static_cast<std::byte*>(dense.data), size}; }
};

}  // namespace tenon::python
