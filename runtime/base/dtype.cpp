#include "runtime/base/dtype.h"

#include <array>

namespace tenon::runtime {
namespace {

constexpr auto kDtypes = std::to_array<Dtype>({
    {"f32", Dtype::Float, 32, "F32"},
    {"f64", Dtype::Float, 64, "F64"},
    {"f16", Dtype::Float, 16, "F16"},
    {"bf16", Dtype::Float, 16, "BF16"},
    {"i1", Dtype::Bool, 1, "BOOL"},
    {"i2", Dtype::Signed, 2},
    {"i4", Dtype::Signed, 4},
    {"i8", Dtype::Signed, 8, "I8"},
    {"i16", Dtype::Signed, 16, "I16"},
    {"i32", Dtype::Signed, 32, "I32"},
    {"i64", Dtype::Signed, 64, "I64"},
    {"ui2", Dtype::Unsigned, 2},
    {"ui4", Dtype::Unsigned, 4},
    {"ui8", Dtype::Unsigned, 8, "U8"},
    {"ui16", Dtype::Unsigned, 16, "U16"},
    {"ui32", Dtype::Unsigned, 32, "U32"},
    {"ui64", Dtype::Unsigned, 64, "U64"},
    {"complex<f32>", Dtype::Complex, 64, "C64"},
    {"complex<f64>", Dtype::Complex, 128},
    {"f4E2M1FN", Dtype::Float, 4},
    {"f6E2M3FN", Dtype::Float, 6},
    {"f6E3M2FN", Dtype::Float, 6},
    {"f8E3M4", Dtype::Float, 8},
    {"f8E4M3", Dtype::Float, 8},
    {"f8E4M3FN", Dtype::Float, 8, "F8_E4M3"},
    {"f8E4M3FNUZ", Dtype::Float, 8, "F8_E4M3FNUZ"},
    {"f8E4M3B11FNUZ", Dtype::Float, 8},
    {"f8E5M2", Dtype::Float, 8, "F8_E5M2"},
    {"f8E5M2FNUZ", Dtype::Float, 8, "F8_E5M2FNUZ"},
    {"f8E8M0FNU", Dtype::Float, 8, "F8_E8M0"},
});

}  // namespace

const Dtype* find_dtype(std::string_view name) {
  for (const Dtype& dtype : kDtypes) {
    if (dtype.name == name) return &dtype;
  }
  return nullptr;
}

const Dtype* find_safetensors_dtype(std::string_view name) {
  for (const Dtype& dtype : kDtypes) {
    if (!name.empty() && dtype.safetensors_name == name) return &dtype;
  }
  return nullptr;
}

}  // namespace tenon::runtime
