// Arithmetic on byte counts. It saturates, so one comparison at the end finds any overflow.
#pragma once

#include <cstdint>
#include <span>

namespace tenon::runtime {

inline constexpr uint64_t kTooLarge = INT64_MAX;

inline uint64_t add_bytes(uint64_t a, uint64_t b) {
  uint64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) || sum > kTooLarge ? kTooLarge : sum;
}

inline uint64_t multiply_bytes(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kTooLarge ? kTooLarge : product;
}

inline uint64_t ceil_divide(uint64_t a, uint64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

inline uint64_t round_up(uint64_t bytes, uint64_t multiple) {
  return multiply_bytes(ceil_divide(bytes, multiple), multiple);
}

// No dimension is negative.
inline uint64_t tensor_bytes(uint64_t element_bytes, std::span<const int64_t> shape) {
  for (const int64_t size : shape) element_bytes = multiply_bytes(element_bytes, size);
  return element_bytes;
}

}  // namespace tenon::runtime
