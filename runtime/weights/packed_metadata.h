// The metadata by which a safetensors file says that it is packed, and how.
#pragma once

#include "runtime/base/heap.h"
#include "runtime/weights/weight_source.h"

namespace tenon::runtime {

inline constexpr std::string_view kPackedVersionKey = "tenon.packed";
inline constexpr std::string_view kPackedVersion = "1";
inline constexpr std::string_view kHeaderKey = "tenon.header";  // its checksum; older files lack it
// A tensor's name follows each of these.
inline constexpr std::string_view kLayoutKey = "tenon.layout:";      // see describe_storage
inline constexpr std::string_view kChecksumKey = "tenon.checksum:";  // 16 hexadecimal digits
inline constexpr std::string_view kSourceKey = "tenon.source:";      // a type: "bf16[576, 1536]"

struct Metadatum {
  const char *key, *value;
};

bool is_packed(std::span<const Metadatum> metadata);

// Moves a packed file's tensors, which are those of `plain` from `first` on, to
// `packed`, and puts their sources in their place.
Status apply_packed_metadata(std::span<const Metadatum> metadata, const WeightSource& whole,
                             Heap& heap, List<WeightSource>& plain, size_t first,
                             List<WeightSource>& packed);

}  // namespace tenon::runtime
