// PyTorch's tensors, read and made without a call into Python.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <span>
#include <vector>

#include "runtime/base/dtype.h"
#include "shim.h"

namespace tenon::python {

namespace nb = nanobind;

// A tensor's axes, from the outermost in memory to the innermost.
using AxisOrder = std::vector<size_t>;

struct TorchDtype {
  int32_t code;
  const runtime::Dtype* ours;
};

// Throws Error if PyTorch has no such type.
const TorchDtype& torch_dtype_named(std::string_view mlir_name);

// A reference to a tensor in the CPU's memory. All of it needs the GIL, and may throw Error.
class TorchTensor {
 public:
  enum Memory : uint8_t {
    Resizable,  // PyTorch's own
    Recycled,   // Tenon's, whose pages have mostly been touched before
  };

  TorchTensor() = default;
  static TorchTensor from(nb::handle object);
  // Dense in that order, which is also that of `stored_sizes`.
  static TorchTensor uninitialized(const TorchDtype& dtype, std::span<const int64_t> stored_sizes,
                                   const AxisOrder& order, Memory memory = Resizable);

  explicit operator bool() const { return handle_ != nullptr; }
  nb::object to_python() const;

  const TorchDtype& dtype() const;
  std::span<const int64_t> sizes() const;
  // Null for a tensor of zeros that has no memory.
  std::byte* data() const;
  // Of memory that no lazy clone shares.
  std::byte* mutable_data() const;

  // Whether its memory holds its elements as they are, without gaps and in that order.
  bool is_dense(const AxisOrder& order) const;
  void copy_from(const TorchTensor& other) const;

 private:
  struct Release {
    void operator()(OpaqueTensor* handle) const { shim().release(handle); }
  };

  explicit TorchTensor(OpaqueTensor* handle) : handle_(handle) {}

  template <typename Value>
  Value ask(int32_t (*getter)(OpaqueTensor*, Value*)) const {
    Value value{};
    check_torch(getter(handle_.get(), &value));
    return value;
  }

  std::unique_ptr<OpaqueTensor, Release> handle_;
};

}  // namespace tenon::python
