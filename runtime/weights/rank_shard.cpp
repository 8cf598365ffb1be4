#include "runtime/weights/rank_shard.h"

#include <algorithm>

#include "runtime/base/byte_count.h"

namespace tenon::runtime {
namespace {

// Where an element of the shard lies in the whole, and how many from there on lie side by side.
struct Run {
  uint64_t start = 0;
  uint64_t length = 1;
};

Run locate(std::span<const int64_t> shard, std::span<const int64_t> whole, uint64_t number,
           uint64_t position) {
  Run run;
  uint64_t stride = 1;
  bool is_contiguous = true;
  for (size_t axis = shard.size(); axis-- > 0;) {
    const uint64_t size = shard[axis];
    const uint64_t count = whole[axis] / size;
    run.start += (number % count * size + position % size) * stride;
    if (is_contiguous) run.length += (size - 1 - position % size) * stride;
    is_contiguous &= count == 1;
    number /= count;
    position /= size;
    stride *= whole[axis];
  }
  return run;
}

}  // namespace

TensorType whole_type_of(const schema::Weight& weight) {
  const auto* whole = weight.whole_shape();
  if (whole == nullptr) return type_of(weight);
  return {weight.dtype()->c_str(), {whole->data(), whole->size()}};
}

bool has_valid_sharding(const schema::Weight& weight, uint32_t ranks) {
  if (weight.whole_shape() == nullptr) return true;
  const auto shard = type_of(weight).shape;
  const auto whole = whole_type_of(weight).shape;
  if (whole.size() != shard.size() || weight.shard_of_rank() == nullptr ||
      weight.shard_of_rank()->size() != ranks || ranks == 0 || weight.data() != nullptr ||
      weight.sources() != nullptr)
    return false;
  for (size_t axis = 0; axis < shard.size(); ++axis) {
    if (whole[axis] < shard[axis] || (shard[axis] > 0 && whole[axis] % shard[axis] != 0))
      return false;
  }
  return true;
}

Status read_shard(const WeightSource& whole, const schema::Weight& weight, int rank,
                  const Block& block, std::byte* into) {
  const Storage storage = storage_of(weight);
  const uint64_t element_bytes = storage.dtype->bytes();
  for (uint64_t row = block.row; row < block.row + block.rows; ++row) {
    for (uint64_t done = 0; done < block.columns;) {
      const Run run =
          locate(type_of(weight).shape, whole.type().shape, weight.shard_of_rank()->Get(rank),
                 row * storage.columns + block.column + done);
      const uint64_t count = std::min(run.length, block.columns - done);
      TENON_TRY(whole.read(run.start * element_bytes, {into, count * element_bytes})
                    .about(whole.origin()));
      into += count * element_bytes;
      done += count;
    }
  }
  return {};
}

}  // namespace tenon::runtime
