#include "arguments.h"

#include <fmt/core.h>

namespace tenon::lapack {

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

void Arguments::refuse(std::string_view problem) const {
  throw std::invalid_argument(fmt::format("argument {} {}", taken_ - 1, problem));
}

const tenon_value& Arguments::next(tenon_kind kind) {
  if (taken_++ == values_.size()) refuse("is missing");
  if (values_[taken_ - 1].kind != kind) refuse("is not of the kind that JAX passes there");
  return values_[taken_ - 1];
}

Batch<std::byte> Arguments::take(tenon_kind kind, Type type, std::initializer_list<int*> sizes) {
  const tenon_dl_tensor& tensor = *next(kind).tensor;
  int axis = tensor.ndim - (type.is_complex ? 1 : 0);
  if (tensor.code != type.code || tensor.bits != type.bits ||
      (type.is_complex && (axis < 0 || tensor.shape[axis] != 2)))
    refuse("has the wrong element type");
  if (axis < std::ssize(sizes)) refuse("has too few dimensions");
  Batch<std::byte> batch = {static_cast<std::byte*>(tensor.data), 1, 1};
  for (int* size : sizes) {
    const int64_t found = tensor.shape[--axis];
    if (found > INT_MAX) refuse("is too large for 32-bit LAPACK");
    if (*size == kUnknown) *size = static_cast<int>(found);
    if (found != *size) refuse(fmt::format("has a dimension of {}; expected {}", found, *size));
    batch.stride *= found;
  }
  while (axis > 0) batch.count *= tensor.shape[--axis];
  if (count_.value_or(batch.count) != batch.count) refuse("has another batch size than the first");
  count_ = batch.count;
  const size_t first = batch.count * share_ / shares_, end = batch.count * (share_ + 1) / shares_;
  const size_t element_bytes = type.bits / (type.is_complex ? CHAR_BIT / 2 : CHAR_BIT);
  return {batch.data + first * batch.stride * element_bytes, batch.stride, end - first};
}

int Arguments::integer(int least, int most) {
  const int64_t value = next(TENON_INTEGER).integer;
  if (value < least || value > most)
    refuse(fmt::format("is {}; expected {} to {}", value, least, most));
  return static_cast<int>(value);
}

char Arguments::letter(std::string_view choices) {
  const auto value = static_cast<char>(integer(0, SCHAR_MAX));
  if (choices.find(value) == choices.npos)
    refuse(fmt::format("is none of the letters {}", choices));
  return value;
}

}  // namespace tenon::lapack
