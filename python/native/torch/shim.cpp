#include "shim.h"

#include <dlfcn.h>

#include "support/diagnostics.h"

namespace tenon::python {
namespace {

#ifdef __APPLE__
constexpr char kTorchLibrary[] = "@rpath/libtorch_cpu.dylib";
#else
constexpr char kTorchLibrary[] = "libtorch_cpu.so";
#endif

// Converts to a pointer to any function.
struct TorchSymbol {
  const char* name;

  template <typename Function>
  operator Function*() const {
    static void* const library = dlopen(kTorchLibrary, RTLD_LAZY | RTLD_NOLOAD);
    void* address = library != nullptr ? dlsym(library, name) : nullptr;
    if (address == nullptr)
      fail({}, "this PyTorch has no {}; the tenon back end needs version 2.16 or later", name);
    return reinterpret_cast<Function*>(address);
  }
};

}  // namespace

int32_t shim_constant(const char* name) { return static_cast<int32_t (*)()>(TorchSymbol{name})(); }

const Shim& shim() {
  static const Shim kShim = {
      .last_error = TorchSymbol{"torch_exception_get_what_without_backtrace"},
      .from_python = TorchSymbol{"torch_tensor_from_pyobject"},
      .to_python = TorchSymbol{"torch_tensor_to_pyobject"},
      .release = TorchSymbol{"aoti_torch_delete_tensor_object"},
      .rank = TorchSymbol{"aoti_torch_get_dim"},
      .sizes = TorchSymbol{"aoti_torch_get_sizes"},
      .strides = TorchSymbol{"aoti_torch_get_strides"},
      .dtype = TorchSymbol{"aoti_torch_get_dtype"},
      .device = TorchSymbol{"aoti_torch_get_device_type"},
      .is_conjugated = TorchSymbol{"torch_is_conj"},
      .is_negated = TorchSymbol{"torch_is_neg"},
      .data = TorchSymbol{"torch_get_const_data_ptr"},
      .mutable_data = TorchSymbol{"torch_get_mutable_data_ptr"},
      .copy = TorchSymbol{"aoti_torch_copy_"},
      .empty = TorchSymbol{"aoti_torch_empty_strided"},
      .wrap = TorchSymbol{"torch_from_blob"},
      .thread_count = TorchSymbol{"torch_get_num_threads"},
      .parallel_for = TorchSymbol{"torch_parallel_for"},
      .cpu = shim_constant("aoti_torch_device_type_cpu"),
      .strided = shim_constant("aoti_torch_layout_strided"),
  };
  return kShim;
}

void throw_torch_error() { throw Error(shim().last_error()); }

}  // namespace tenon::python
