#include "tensor.h"

#include <algorithm>
#include <array>

#include "embed/array_memory.h"
#include "runtime/base/byte_count.h"
#include "support/diagnostics.h"

namespace tenon::python {
namespace {

// PyTorch's name and MLIR's, the commonest first.
constexpr auto kDtypeNames = std::to_array<std::pair<const char*, const char*>>({
    {"float32", "f32"},
    {"int64", "i64"},
    {"bfloat16", "bf16"},
    {"bool", "i1"},
    {"float16", "f16"},
    {"float64", "f64"},
    {"int8", "i8"},
    {"int16", "i16"},
    {"int32", "i32"},
    {"uint8", "ui8"},
    {"uint16", "ui16"},
    {"uint32", "ui32"},
    {"uint64", "ui64"},
    {"complex64", "complex<f32>"},
    {"complex128", "complex<f64>"},
    {"float8_e4m3fn", "f8E4M3FN"},
    {"float8_e4m3fnuz", "f8E4M3FNUZ"},
    {"float8_e5m2", "f8E5M2"},
    {"float8_e5m2fnuz", "f8E5M2FNUZ"},
    {"float8_e8m0fnu", "f8E8M0FNU"},
});

const std::vector<TorchDtype>& torch_dtypes() {
  static const std::vector<TorchDtype> kAll = [] {
    std::vector<TorchDtype> all;
    all.reserve(kDtypeNames.size());
    for (const auto& [theirs, ours] : kDtypeNames) {
      const std::string getter = fmt::format("aoti_torch_dtype_{}", theirs);
      all.push_back({shim_constant(getter.c_str()), runtime::find_dtype(ours)});
    }
    return all;
  }();
  return kAll;
}

std::string text_of(const nb::object& value) { return nb::str(nb::handle(value)).c_str(); }

}  // namespace

const TorchDtype& torch_dtype_named(std::string_view mlir_name) {
  for (const TorchDtype& dtype : torch_dtypes()) {
    if (dtype.ours->name == mlir_name) return dtype;
  }
  fail({}, "PyTorch has no type for elements of {}", mlir_name);
}

TorchTensor TorchTensor::from(nb::handle object) {
  OpaqueTensor* handle = nullptr;
  check_torch(shim().from_python(object.ptr(), &handle));
  TorchTensor tensor(handle);
  if (tensor.ask(shim().device) != shim().cpu)
    fail({}, "found a tensor on the device {}, expected the CPU", text_of(object.attr("device")));
  return tensor;
}

TorchTensor TorchTensor::uninitialized(const TorchDtype& dtype,
                                       std::span<const int64_t> stored_sizes,
                                       const AxisOrder& order, Memory memory) {
  const auto rank = std::ssize(order);
  std::vector<int64_t> layout(2 * order.size());
  int64_t* sizes = layout.data();
  int64_t* strides = sizes + rank;
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    sizes[order[i]] = stored_sizes[i];
    strides[order[i]] = std::exchange(stride, stride * std::max<int64_t>(1, stored_sizes[i]));
  }

  const Shim& torch = shim();
  OpaqueTensor* handle = nullptr;
  const uint64_t bytes = runtime::tensor_bytes(dtype.ours->bytes(), stored_sizes);
  if (memory == Resizable || bytes < runtime::kLeastSharedBytes) {
    check_torch(torch.empty(rank, sizes, strides, dtype.code, torch.cpu, -1, &handle));
    TorchTensor made(handle);
    // Large blocks come fresh from the system, and a fault for each small page outlasts the work.
    runtime::prefer_huge_pages({made.data(), bytes});
    return made;
  }
  auto* owner = new ArrayMemory(bytes);
  const auto give_back = [](void*, void* each) { delete static_cast<ArrayMemory*>(each); };
  check_torch(torch.wrap(owner->data(), rank, sizes, strides, 0, dtype.code, torch.cpu, -1, &handle,
                         torch.strided, nullptr, 0, give_back, owner));
  return TorchTensor(handle);
}

nb::object TorchTensor::to_python() const {
  void* object = nullptr;
  check_torch(shim().to_python(handle_.get(), nullptr, &object));
  return nb::steal(static_cast<PyObject*>(object));
}

const TorchDtype& TorchTensor::dtype() const {
  const auto found = std::ranges::find(torch_dtypes(), ask(shim().dtype), &TorchDtype::code);
  if (found != torch_dtypes().end()) return *found;
  fail({}, "found a tensor of {}, which Tenon has no type for", text_of(to_python().attr("dtype")));
}

std::span<const int64_t> TorchTensor::sizes() const {
  return {ask(shim().sizes), static_cast<size_t>(ask(shim().rank))};
}

std::byte* TorchTensor::data() const { return static_cast<std::byte*>(ask(shim().data)); }

std::byte* TorchTensor::mutable_data() const {
  return static_cast<std::byte*>(ask(shim().mutable_data));
}

bool TorchTensor::is_dense(const AxisOrder& order) const {
  const Shim& torch = shim();
  const int64_t* sizes = ask(torch.sizes);
  const int64_t* strides = ask(torch.strides);
  int64_t dense = 1;
  for (size_t i = order.size(); i-- > 0; dense *= sizes[order[i]]) {
    if (sizes[order[i]] != 1 && strides[order[i]] != dense) return false;
  }
  return !ask(torch.is_negated) && !ask(torch.is_conjugated) && data() != nullptr;
}

void TorchTensor::copy_from(const TorchTensor& other) const {
  check_torch(shim().copy(handle_.get(), other.handle_.get(), 0));
}

}  // namespace tenon::python
