// PyTorch's stable C interface. It is looked up in the process, so Tenon builds without PyTorch.
#pragma once

#include <cstdint>

namespace tenon::python {

struct OpaqueTensor;

// Most return 0, or else leave a message for `last_error`.
struct Shim {
  using Handle = OpaqueTensor*;
  using Sizes = const int64_t*;

  const char* (*last_error)();
  int32_t (*from_python)(void* object, Handle*);
  int32_t (*to_python)(Handle, void* type, void** object);
  int32_t (*release)(Handle);
  int32_t (*rank)(Handle, int64_t*);
  int32_t (*sizes)(Handle, Sizes*);
  int32_t (*strides)(Handle, Sizes*);
  int32_t (*dtype)(Handle, int32_t*);
  int32_t (*device)(Handle, int32_t*);
  int32_t (*is_conjugated)(Handle, bool*);
  int32_t (*is_negated)(Handle, bool*);
  int32_t (*data)(Handle, void**);
  int32_t (*mutable_data)(Handle, void**);
  int32_t (*copy)(Handle to, Handle from, int32_t non_blocking);
  int32_t (*empty)(int64_t rank, Sizes sizes, Sizes strides, int32_t dtype, int32_t device,
                   int32_t device_index, Handle*);
  int32_t (*wrap)(void* data, int64_t rank, Sizes sizes, Sizes strides, int64_t offset,
                  int32_t dtype, int32_t device, int32_t device_index, Handle*, int32_t layout,
                  const uint8_t* metadata, int64_t metadata_bytes,
                  void (*deleter)(void* data, void* owner), void* owner);
  int32_t (*thread_count)(uint32_t*);
  int32_t (*parallel_for)(int64_t begin, int64_t end, int64_t grain,
                          void (*body)(int64_t begin, int64_t end, void* closure), void* closure);
  int32_t cpu;
  int32_t strided;
};

// Needs: PyTorch is imported. The first use needs the GIL, and throws Error if PyTorch is too old.
const Shim& shim();

// What one of its functions without arguments returns, such as the number of an element type.
int32_t shim_constant(const char* name);

[[noreturn]] void throw_torch_error();

inline void check_torch(int32_t status) {
  if (status != 0) throw_torch_error();
}

}  // namespace tenon::python
