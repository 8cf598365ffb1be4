// A safetensors file: its header, and then each tensor that the header promises.
#include <vector>

#include "tenon/runtime.h"
#include "tests/fuzz/target.h"

void tenon::fuzz(std::string_view input) {
  tenon_weights* weights = nullptr;
  if (tenon_weights_create(&weights) != nullptr) std::abort();
  tenon_status_free(tenon_weights_add_file(weights, as_file(input).c_str()));
  for (size_t i = 0; i < tenon_weights_count(weights); ++i) {
    const tenon_weight_info info = tenon_weights_info(weights, i);
    if (info.is_packed) continue;  // only its name and its type are there
    size_t bytes = tenon_dtype_bytes(info.dtype);
    for (size_t axis = 0; axis < info.rank; ++axis) bytes *= info.shape[axis];
    if (bytes > input.size()) std::abort();
    std::vector<char> contents(bytes);
    tenon_status_free(tenon_weights_read(weights, info.name, contents.data(), bytes));
  }
  tenon_weights_free(weights);
}
