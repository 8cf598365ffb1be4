#include "runtime/host/dlpack.h"

#include <array>

namespace tenon::runtime {
namespace {

constexpr int32_t kCpu = 1;

struct TypeCode {
  uint8_t code;
  uint8_t bits;
  const char* dtype;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {0, 8, "i8"},
    {0, 16, "i16"},
    {0, 32, "i32"},
    {0, 64, "i64"},
    {1, 8, "ui8"},
    {1, 16, "ui16"},
    {1, 32, "ui32"},
    {1, 64, "ui64"},
    {2, 16, "f16"},
    {2, 32, "f32"},
    {2, 64, "f64"},
    {4, 16, "bf16"},
    {5, 64, "complex<f32>"},
    {5, 128, "complex<f64>"},
    {6, 8, "i1"},
    {7, 8, "f8E3M4"},
    {8, 8, "f8E4M3"},
    {9, 8, "f8E4M3B11FNUZ"},
    {10, 8, "f8E4M3FN"},
    {11, 8, "f8E4M3FNUZ"},
    {12, 8, "f8E5M2"},
    {13, 8, "f8E5M2FNUZ"},
    {14, 8, "f8E8M0FNU"},
});

}  // namespace

Status to_dlpack(const tenon_tensor& tensor, tenon_dl_tensor& converted) {
  for (const TypeCode& type : kTypeCodes) {
    if (std::string_view(type.dtype) != tensor.dtype) continue;
    converted = {.data = tensor.data,
                 .device_type = kCpu,
                 .ndim = static_cast<int32_t>(tensor.rank),
                 .code = type.code,
                 .bits = type.bits,
                 .lanes = 1,
                 .shape = const_cast<int64_t*>(tensor.shape)};
    return {};
  }
  return error(TENON_UNSUPPORTED, "DLPack has no type for a host function's tensor of {}",
               tensor.dtype);
}

const char* dtype_of(const tenon_dl_tensor& tensor) {
  for (const TypeCode& type : kTypeCodes) {
    if (type.code == tensor.code && type.bits == tensor.bits && tensor.lanes == 1)
      return type.dtype;
  }
  return nullptr;
}

}  // namespace tenon::runtime
