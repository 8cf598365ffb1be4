#include "embed/weights.h"

#include "embed/c_api.h"

namespace tenon {

std::vector<AvailableWeight> available_weights(const tenon_weights* weights) {
  std::vector<AvailableWeight> available;
  for (size_t i = 0; i < tenon_weights_count(weights); ++i) {
    const tenon_weight_info weight = tenon_weights_info(weights, i);
    available.push_back(
        {weight.name, weight.dtype, {weight.shape, weight.shape + weight.rank}, weight.file});
  }
  return available;
}

void fit_to_this_machine(CompileOptions& options, const tenon_weights* weights) {
  if (options.memory_limit == 0) {
    options.memory_limit = tenon_memory_available();
    // Nobody asked for this limit, so a guess at the sizes must not slow down every call.
    options.limits_typical_call = false;
  }
  // Arrays cannot be left in a file, and a packed file has its layouts already.
  for (size_t i = 0; i < tenon_weights_count(weights); ++i) {
    const tenon_weight_info weight = tenon_weights_info(weights, i);
    if (weight.is_packed || *weight.file == '\0') return;
  }
  if (!options.weights.empty()) options.weight_memory = tenon_memory_for_weights();
}

reference::WeightSource read_weights_from(const tenon_weights* weights) {
  return [weights](const graph::WeightInfo& weight) {
    Tensor tensor(weight.type.element, static_shape(weight.type.shape).value());
    check(tenon_weights_read(weights, weight.name.c_str(), tensor.bytes().data(),
                             tensor.bytes().size()));
    return tensor;
  };
}

}  // namespace tenon
