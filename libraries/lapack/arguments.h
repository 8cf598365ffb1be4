// The arguments of one custom call. A program can pass anything, and LAPACK ends the process if it
// dislikes an argument, so each is checked as it is taken.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "fortran.h"
#include "tenon/runtime.h"

namespace tenon::lapack {

// A size that the first tensor to have it will give.
inline constexpr int kUnknown = -1;

// The matrices or vectors along a tensor's leading axes.
template <typename T>
struct Batch {
  T* data;
  size_t stride;
  size_t count;

  T* operator[](size_t i) const { return data + i * stride; }
};

void require(bool holds, const char* otherwise);

// They come in the order of inputs, results, and attributes by name. Sizes are rows and then
// columns, and a matrix is column-major.
class Arguments {
 public:
  // Each batch is cut into `shares`, and only one of those is seen.
  Arguments(std::span<const tenon_value> values, size_t share, size_t shares)
      : values_(values), share_(share), shares_(shares) {}

  template <typename T>
  Batch<const T> input(auto&&... sizes) {
    return take<const T>(TENON_TENSOR, {&sizes...});
  }
  // It starts as zeros.
  template <typename T>
  Batch<T> result(auto&&... sizes) {
    const Batch<T> batch = take<T>(TENON_RESULT_TENSOR, {&sizes...});
    std::fill_n(batch.data, batch.stride * batch.count, T());
    return batch;
  }
  // For the routines that work in place.
  template <typename T>
  Batch<T> copy_of(const Batch<const T>& original, auto&&... sizes) {
    const Batch<T> batch = take<T>(TENON_RESULT_TENSOR, {&sizes...});
    std::copy_n(original.data, batch.stride * batch.count, batch.data);
    return batch;
  }

  int integer(int least, int most);
  char letter(std::string_view choices);

 private:
  struct Type {
    uint8_t code, bits;
    bool is_complex;
  };

  template <typename T>
  Batch<T> take(tenon_kind kind, std::initializer_list<int*> sizes) {
    using Plain = std::remove_const_t<T>;
    constexpr uint8_t kSigned = 0, kFloat = 2;
    Type type = {kSigned, 32, false};
    if constexpr (!std::is_same_v<Plain, int>)
      type = {kFloat, 8 * sizeof(Real<Plain>), kIsComplex<Plain>};
    const Batch<std::byte> batch = take(kind, type, sizes);
    return {reinterpret_cast<T*>(batch.data), batch.stride, batch.count};
  }
  Batch<std::byte> take(tenon_kind kind, Type type, std::initializer_list<int*> sizes);
  const tenon_value& next(tenon_kind kind);
  [[noreturn]] void refuse(std::string_view problem) const;

  std::span<const tenon_value> values_;
  size_t share_, shares_;
  size_t taken_ = 0;
  std::optional<size_t> count_;
};

}  // namespace tenon::lapack
