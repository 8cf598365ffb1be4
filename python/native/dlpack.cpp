#include "dlpack.h"

#include <nanobind/ndarray.h>

#include <bit>

#include "tenon/runtime.h"

namespace nb = nanobind;

namespace tenon::python {
namespace {

// DLPack's DLManagedTensorVersioned, of major version 1.
struct VersionedTensor {
  uint32_t major_version;
  uint32_t minor_version;
  void* manager;
  void (*deleter)(VersionedTensor*);
  uint64_t flags;
  nb::dlpack::dltensor tensor;
};

constexpr uint64_t kReadOnlyFlag = 1;

static_assert(sizeof(tenon_dl_tensor) == sizeof(nb::dlpack::dltensor));

// None if the producer declines. If it has no other way to give its data, that way says why.
nb::object request_capsule(nb::handle value) {
  if (!nb::hasattr(value, "__dlpack__")) return nb::none();
  nb::object request = value.attr("__dlpack__");
  try {
    try {
      return request(nb::arg("max_version") = nb::make_tuple(1, 1));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      return request();  // a producer from before DLPack 1.0
    }
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || !nb::hasattr(value, "__array__")) throw;
    return nb::none();
  }
}

template <typename Contents>
const Contents* open(const nb::object& capsule, const char* name) {
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  return static_cast<const Contents*>(PyCapsule_GetPointer(capsule.ptr(), name));
}

}  // namespace

std::optional<SharedTensor> share_by_dlpack(nb::handle value) {
  // The capsule is never marked as consumed, so it releases the tensor when it dies.
  nb::object capsule = request_capsule(value);
  const auto* tensor = open<nb::dlpack::dltensor>(capsule, "dltensor");
  bool is_writable = false;  // the first version of DLPack cannot say, and JAX's arrays are not
  const auto* versioned = open<VersionedTensor>(capsule, "dltensor_versioned");
  if (versioned != nullptr && versioned->major_version == 1) {
    tensor = &versioned->tensor;
    is_writable = (versioned->flags & kReadOnlyFlag) == 0;
  }
  if (tensor == nullptr || tensor->device.device_type != nb::device::cpu::value) return {};

  const auto described = std::bit_cast<tenon_dl_tensor>(*tensor);
  const char* dtype = tenon_dlpack_dtype(&described);
  if (dtype == nullptr) return {};

  std::vector<int64_t> strides;
  for (int axis = 0; tensor->strides != nullptr && axis < tensor->ndim; ++axis) {
    strides.push_back(tensor->strides[axis] * (described.bits / 8));
  }
  return SharedTensor{std::move(capsule),
                      dtype,
                      {tensor->shape, static_cast<size_t>(tensor->ndim)},
                      std::move(strides),
                      static_cast<std::byte*>(tensor->data) + tensor->byte_offset,
                      is_writable};
}

}  // namespace tenon::python
