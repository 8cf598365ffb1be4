// Reads the header of a safetensors file.
#pragma once

#include "runtime/base/heap.h"
#include "runtime/weights/weight_source.h"

namespace tenon::runtime {

// Appends the tensors of `whole`, which is all of a file's bytes, to `plain`. Those of a packed
// file go to `packed`, and `plain` gets what they were made from. The names live in `heap`.
Status read_safetensors(const WeightSource& whole, Heap& heap, List<WeightSource>& plain,
                        List<WeightSource>& packed);

}  // namespace tenon::runtime
