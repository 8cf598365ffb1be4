#include "runtime/stages.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "runtime/module_file.h"
#include "runtime/os/machine.h"

namespace tenon::runtime {
namespace {

// The inputs fit the plan.
uint64_t fingerprint(size_t function, std::span<const tenon_tensor> inputs, const Plan& plan) {
  std::array<uint64_t, 3> parts = {function};
  for (size_t i = 0; i < plan.signature().input_count; ++i) {
    const auto* data = static_cast<const std::byte*>(inputs[i].data);
    parts[1] = checksum(std::as_bytes(std::span(inputs[i].shape, inputs[i].rank)));
    parts[2] = checksum({data, data != nullptr ? plan.port_bytes()[i] : 0});
    parts[0] = checksum(std::as_bytes(std::span(parts)));
  }
  return parts[0];
}

}  // namespace

StageInputs::~StageInputs() {
  for (const tenon_buffer& buffer : buffers_) std::free(buffer.data);
}

Status StageInputs::initialize(size_t most_inputs, Heap& heap) {
  TENON_TRY(heap.allocate(most_inputs, tensors_));
  return heap.allocate(most_inputs, buffers_);
}

void StageInputs::start(std::span<const tenon_tensor> inputs) {
  is_kept_ = false;
  count_ = inputs.size();
  std::ranges::copy(inputs, tensors_.begin());
}

Status StageInputs::add_results(const tenon_plan& plan, std::span<const tenon_buffer>& buffers) {
  buffers = buffers_.subspan(count_, plan.result_count);
  for (size_t i = 0; i < plan.result_count; ++i, ++count_) {
    tenon_buffer& buffer = buffers_[count_];
    if (const uint64_t bytes = std::max<uint64_t>(1, plan.result_bytes[i]); bytes > buffer.bytes) {
      TENON_TRY(check_available(bytes));
      std::free(std::exchange(buffer, {}).data);
      buffer.data = std::malloc(bytes);
      if (buffer.data == nullptr) return Status::out_of_memory();
      buffer.bytes = bytes;
    }
    tensors_[count_] = plan.results[i];
    tensors_[count_].data = buffer.data;
  }
  return {};
}

void StageInputs::keep_for(size_t function, const Plan& first_stage) {
  is_kept_ = true;
  fingerprint_ = fingerprint(function, tensors_, first_stage);
}

bool StageInputs::were_kept_for(size_t function, std::span<const tenon_tensor> inputs,
                                const Plan& first_stage) {
  if (!std::exchange(is_kept_, false) || fingerprint_ != fingerprint(function, inputs, first_stage))
    return false;
  std::ranges::copy(inputs, tensors_.begin());
  return true;
}

}  // namespace tenon::runtime
