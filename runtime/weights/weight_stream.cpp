#include "runtime/weights/weight_stream.h"

#include "runtime/weights/magnitudes.h"
#include "runtime/weights/rank_shard.h"

namespace tenon::runtime {

Status WeightStream::write(const schema::Weight& weight, std::byte* destination) {
  return stream(weight, destination, [](std::span<const std::byte>) { return Status(); });
}

Status WeightStream::stream(const schema::Weight& weight, std::byte* destination,
                            PackedBytes deliver) {
  const auto report = [&](std::span<const std::byte> bytes) {
    TENON_TRY(deliver(bytes));
    done_bytes_ += bytes.size();
    const bool goes_on =
        progress_.report == nullptr || progress_.report(progress_.user, done_bytes_, total_bytes_);
    return goes_on ? Status() : error(TENON_CANCELLED, "packing was cancelled");
  };
  Storage storage = storage_of(weight);
  const auto pack = [&](BlockReader read) {
    const auto read_finite = [&](const Block& block, std::byte* into, int thread) {
      TENON_TRY(read(block, into, thread));
      const std::span bytes(into, block.rows * block.columns * storage.dtype->bytes());
      if (!has_magnitude(storage.dtype->name, bytes, [](float x) { return std::isinf(x); }))
        return Status();
      return error(TENON_INVALID_ARGUMENT,
                   "the table '{}' holds an infinity, and the module would quantize it; compile "
                   "the program with these weights, or without quantizing",
                   weight.name()->c_str());
    };
    const bool must_be_finite = weight.is_table() && storage.quantized_bits > 0;
    return packer_.pack(storage, must_be_finite ? BlockReader(read_finite) : read, destination,
                        report);
  };
  const WeightSource* source = set_.find_packed(weight.name()->c_str());
  if (source != nullptr) {
    storage =
        from_plain_panels(weight, source->storage)
            .value_or(Storage{find_dtype("ui8"), schema::Layout::RowMajor, 1, 1, source->bytes});
  } else if (weight.sources() != nullptr) {
    TENON_TRY(preparer_.open(weight, set_));
    const auto compute = [&](const Block& block, std::byte* into, int thread) {
      return preparer_.compute(block, into, thread);
    };
    return pack(compute);
  } else {
    source = set_.find(weight.name()->c_str());
  }
  const auto read = [&](const Block& block, std::byte* into, int) {
    if (weight.whole_shape() != nullptr) return read_shard(*source, weight, rank_, block, into);
    return source->read(storage, block, into);
  };
  return pack(read);
}

}  // namespace tenon::runtime
