#include "runtime/weights/storage.h"

#include <utility>

#include "runtime/base/byte_count.h"

namespace tenon::runtime {

uint64_t Storage::panels() const { return ceil_divide(across(), width()); }

uint64_t Storage::panel_bytes(uint64_t steps) const {
  if (quantized_bits == 0)
    return multiply_bytes(ceil_divide(steps, interleave), interleave * width() * dtype->bytes());
  const uint64_t group_bytes = kPanelWidth * (sizeof(uint16_t) + kGroupSize * quantized_bits / 8);
  return multiply_bytes(ceil_divide(steps, kGroupSize), group_bytes);
}

uint64_t Storage::bytes() const {
  return multiply_bytes(multiply_bytes(batch, panels()), panel_bytes(depth()));
}

Storage row_major(const Dtype& dtype, std::span<const int64_t> shape) {
  if (shape.empty()) return {&dtype, schema::Layout::RowMajor, 1, 1, 1};
  return {&dtype, schema::Layout::RowMajor, 1, tensor_bytes(1, shape.first(shape.size() - 1)),
          static_cast<uint64_t>(shape.back())};
}

TensorType type_of(const schema::Weight& weight) {
  return {weight.dtype()->c_str(), {weight.shape()->data(), weight.shape()->size()}};
}

Storage storage_of(const schema::Weight& weight) {
  const Dtype* dtype = find_dtype(weight.dtype()->c_str());
  if (weight.layout() == schema::Layout::RowMajor) return row_major(*dtype, type_of(weight).shape);
  return {dtype,
          weight.layout(),
          static_cast<uint64_t>(weight.batch()),
          static_cast<uint64_t>(weight.rows()),
          static_cast<uint64_t>(weight.columns()),
          weight.quantized_bits(),
          weight.interleave()};
}

namespace {

Text describe(const schema::Weight& weight, const Storage& storage) {
  if (!storage.has_panels()) return Text("{} in rows", type_of(weight));
  Text text("{} in {} panels of [{}, {}, {}]", type_of(weight),
            storage.groups_rows() ? "row" : "column", storage.batch, storage.rows, storage.columns);
  if (storage.quantized_bits > 0) text << ", int" << storage.quantized_bits;
  if (storage.interleave > 1) text << ", interleaved by " << storage.interleave;
  return text;
}

}  // namespace

Text describe_storage(const schema::Weight& weight) { return describe(weight, storage_of(weight)); }

std::optional<Storage> from_plain_panels(const schema::Weight& weight, const char* described) {
  Storage plain = storage_of(weight);
  const uint64_t interleave = std::exchange(plain.interleave, 1);
  if (interleave == 1 || described == nullptr || describe(weight, plain).view() != described)
    return std::nullopt;
  return Storage{plain.dtype,
                 schema::Layout::ColumnPanels,
                 plain.batch * plain.panels(),
                 plain.depth(),
                 kPanelWidth,
                 0,
                 interleave};
}

}  // namespace tenon::runtime
