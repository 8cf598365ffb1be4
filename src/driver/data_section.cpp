#include "driver/data_section.h"

#include "runtime/weights/weight_source.h"
#include "support/diagnostics.h"

namespace tenon {
namespace {

constexpr size_t kAlignment = 64;

static_assert(graph::kPanelWidth == runtime::kPanelWidth &&
              graph::kGroupSize == runtime::kGroupSize);

}  // namespace

runtime::Storage storage_of(const graph::Type& type) {
  const runtime::Dtype* dtype = runtime::find_dtype(to_string(type.element));
  TENON_ASSERT(dtype != nullptr);
  if (type.layout.kind == graph::Layout::RowMajor)
    return runtime::row_major(*dtype, *static_shape(type.shape));
  const Shape matrix = type.matrix_shape();
  const auto size = [&](int axis) { return static_cast<uint64_t>(matrix[axis].offset()); };
  const bool groups_rows = type.layout.kind == graph::Layout::RowPanels;
  return {dtype,
          groups_rows ? schema::Layout::RowPanels : schema::Layout::ColumnPanels,
          size(0),
          size(1),
          size(2),
          type.layout.quantized_bits,
          static_cast<uint64_t>(type.layout.interleave)};
}

// With the runtime's packer, so that a constant is stored just as a user's weight would be.
schema::DataRange DataSection::add(const Tensor& tensor, const graph::Type& type) {
  const runtime::Storage storage = storage_of(type);
  TENON_ASSERT(type.stored_bytes() == storage.bytes());
  const size_t offset = (bytes_.size() + kAlignment - 1) / kAlignment * kAlignment;
  bytes_.resize(offset + storage.bytes());

  const runtime::WeightSource source = {.info = {.file = ""}, .array = tensor.bytes().data()};
  const auto read = [&](const runtime::Block& block, std::byte* into, int) {
    return source.read(storage, block, into);
  };
  const auto keep = [](std::span<const std::byte>) { return runtime::Status(); };
  const runtime::Status status =
      packer_.pack(storage, read, reinterpret_cast<std::byte*>(&bytes_[offset]), keep);
  if (status.failed()) fail({}, "{}", status.message());
  return {offset, storage.bytes()};
}

}  // namespace tenon
