// Writes the safetensors header of a packed file.
#pragma once

#include "runtime/base/heap.h"
#include "runtime/weights/storage.h"

namespace tenon::runtime {

struct PackedTensor {
  const schema::Weight* weight;
  uint64_t bytes;
  uint64_t checksum;
};

// Replaces `header` with all that comes before the tensors, which then start on a page of their
// own.
Status write_packed_header(const schema::Module& module, std::span<const PackedTensor> tensors,
                           List<char>& header);

}  // namespace tenon::runtime
