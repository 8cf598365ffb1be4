#include "runtime/weights/packed_file.h"

#include <algorithm>

#include "runtime/abi/module_format.h"
#include "runtime/base/byte_count.h"
#include "runtime/memory/slab.h"
#include "runtime/weights/packed_checksums.h"
#include "runtime/weights/packed_header.h"
#include "runtime/weights/weight_stream.h"

namespace tenon::runtime {
namespace {

using schema::Weight;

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

Status write_module(const ModuleFile& module, const PackedOutput& output) {
  const format::Header header = module.header_with(format::kHasWeights);
  TENON_TRY(output.write(0, std::as_bytes(std::span(&header, 1))));
  TENON_TRY(output.write(sizeof header, module.body()));
  constexpr std::array<std::byte, format::kDataAlignment> kZeros{};
  const uint64_t end = sizeof header + module.body().size();
  return output.write(end, std::span(kZeros).first(-end % kZeros.size()));
}

}  // namespace

Status write_packed_file(const ModuleFile& module, const WeightSet& set, const Team& team,
                         const PackedOutput& output, const tenon_pack_options& options) {
  List<PackedTensor> tensors;
  TENON_TRY(list_tensors(module.description(), tensors));
  uint64_t total = 0;
  for (const PackedTensor& tensor : tensors.items()) total = add_bytes(total, tensor.bytes);
  List<char> header;
  TENON_TRY(write_packed_header(module.description(), tensors.items(), header));
  const uint64_t start =
      options.with_module
          ? round_up(sizeof(format::Header) + module.body().size(), format::kDataAlignment)
          : 0;
  uint64_t end = start + header.items().size();

  TENON_TRY(output.reserve(add_bytes(end, total)));
  if (options.with_module) TENON_TRY(write_module(module, output));
  WeightStream stream(module.description(), set, team, options.progress, total);
  for (PackedTensor& tensor : tensors.items()) {
    RunningChecksum running;
    TENON_TRY(stream.write(*tensor.weight, [&](std::span<const std::byte> bytes) {
      running.add(bytes);
      return output.write(std::exchange(end, end + bytes.size()), bytes);
    }));
    tensor.checksum = running.value();
  }
  // Now with the checksums, which leave its length as it was.
  TENON_TRY(write_packed_header(module.description(), tensors.items(), header));
  return output.write(start, std::as_bytes(header.items()));
}

}  // namespace tenon::runtime
