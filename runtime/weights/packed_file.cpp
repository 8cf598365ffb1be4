#include "runtime/weights/packed_file.h"

#include <xxhash.h>

#include <algorithm>

#include "runtime/byte_count.h"
#include "runtime/module_format.h"
#include "runtime/os/new_file.h"
#include "runtime/slab.h"
#include "runtime/weights/packed_header.h"
#include "runtime/weights/weight_stream.h"

namespace tenon::runtime {
namespace {

using schema::Weight;

// Hashing this much takes about a millisecond.
constexpr uint64_t kLargestAlwaysHashed = 8 << 20;
constexpr uint64_t kHashedAtOnce = 256 << 10;

class RunningChecksum {
 public:
  RunningChecksum() { XXH3_64bits_reset(&state_); }
  void add(std::span<const std::byte> bytes) {
    XXH3_64bits_update(&state_, bytes.data(), bytes.size());
  }
  uint64_t value() const { return XXH3_64bits_digest(&state_); }

 private:
  XXH3_state_t state_{};
};

Status report_damage(const WeightSource& tensor) {
  return error(TENON_INVALID_FILE, "{} is damaged: the checksum of '{}' does not match",
               tensor.origin(), tensor.info.name);
}

// The format allows no gaps, so tensors are aligned by putting the most divisible sizes first.
Status list_tensors(const schema::Module& module, List<PackedTensor>& tensors) {
  for (const Weight* weight : *module.weights()) {
    if (weight->data() == nullptr) TENON_TRY(tensors.append({weight, storage_of(*weight).bytes()}));
  }
  std::ranges::sort(tensors.items(), {}, [](const PackedTensor& tensor) {
    return std::pair(-std::countr_zero(tensor.bytes | Slab::kAlignment),
                     std::string_view(tensor.weight->name()->c_str()));
  });
  return {};
}

Status write_module(const ModuleFile& module, NewFile& file) {
  format::Header header = module.header();
  header.version = format::kVersion;
  header.flags |= format::kHasWeights;
  const auto bytes = std::as_bytes(std::span(&header, 1));
  header.header_hash = checksum(bytes.first(offsetof(format::Header, header_hash)));
  TENON_TRY(file.write(0, module.bytes_without_weights()));
  return file.write(0, bytes);
}

}  // namespace

Status write_packed_file(const ModuleFile& module, const WeightSet& set, const Team& team,
                         const char* path, const tenon_pack_options& options) {
  for (const WeightSet::OpenFile& input : set.files()) {
    if (is_same_file(path, input.file))
      return error(TENON_INVALID_ARGUMENT, "packing would overwrite its input {}", input.path);
  }
  List<PackedTensor> tensors;
  TENON_TRY(list_tensors(module.description(), tensors));
  uint64_t total = 0;
  for (const PackedTensor& tensor : tensors.items()) total = add_bytes(total, tensor.bytes);
  List<char> header;
  TENON_TRY(write_packed_header(module.description(), tensors.items(), header));
  const uint64_t start =
      options.with_module ? round_up(module.bytes_without_weights().size(), format::kDataAlignment)
                          : 0;
  uint64_t end = start + header.items().size();

  NewFile file;
  TENON_TRY(file.create_for(path).about(path));
  TENON_TRY(file.reserve(add_bytes(end, total)).about(path));
  if (options.with_module) TENON_TRY(write_module(module, file).about(path));
  WeightStream stream(module.description(), set, team, options.progress, total);
  for (PackedTensor& tensor : tensors.items()) {
    RunningChecksum running;
    TENON_TRY(stream.write(*tensor.weight, [&](std::span<const std::byte> bytes) {
      running.add(bytes);
      return file.write(std::exchange(end, end + bytes.size()), bytes).about(path);
    }));
    tensor.checksum = running.value();
    const WeightSource* before = set.find_packed(tensor.weight->name()->c_str());
    if (before != nullptr && before->checksum != tensor.checksum) return report_damage(*before);
  }
  // Now with the checksums, which leave its length as it was.
  TENON_TRY(write_packed_header(module.description(), tensors.items(), header));
  TENON_TRY(file.write(start, std::as_bytes(header.items())).about(path));
  return file.publish().about(path);
}

Status verify_packed(const schema::Module& module, const WeightSet& set, bool any_size) {
  List<const WeightSource*> packed;
  uint64_t total = 0;
  for (const Weight* weight : *module.weights()) {
    const WeightSource* tensor =
        weight->data() == nullptr ? set.find_packed(weight->name()->c_str()) : nullptr;
    if (tensor == nullptr) continue;
    TENON_TRY(packed.append(tensor));
    total = add_bytes(total, tensor->bytes);
  }
  if (total == 0 || (total > kLargestAlwaysHashed && !any_size)) return {};
  Mapping buffer;
  TENON_TRY(buffer.allocate(kHashedAtOnce));
  for (const WeightSource* tensor : packed.items()) {
    RunningChecksum running;
    for (uint64_t at = 0; at < tensor->bytes; at += kHashedAtOnce) {
      const auto part = buffer.bytes().first(std::min(kHashedAtOnce, tensor->bytes - at));
      TENON_TRY(tensor->read(at, part).about(tensor->origin()));
      running.add(part);
    }
    if (running.value() != tensor->checksum) return report_damage(*tensor);
  }
  return {};
}

}  // namespace tenon::runtime
