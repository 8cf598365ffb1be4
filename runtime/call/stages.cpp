#include "runtime/call/stages.h"

#include <algorithm>
#include <utility>

#include "runtime/loader/module_file.h"

namespace tenon::runtime {

uint64_t fingerprint(uint64_t seed, std::span<const tenon_tensor> inputs, const Plan& plan) {
  std::array<uint64_t, 3> parts = {seed};
  for (size_t i = 0; i < plan.signature().input_count; ++i) {
    const auto* data = static_cast<const std::byte*>(inputs[i].data);
    parts[1] = checksum(std::as_bytes(std::span(inputs[i].shape, inputs[i].rank)));
    parts[2] = checksum({data, data != nullptr ? plan.port_bytes()[i] : 0});
    parts[0] = checksum(std::as_bytes(std::span(parts)));
  }
  return parts[0];
}

StageInputs::~StageInputs() {
  for (Loan* loan : loans_) destroy(loan);
}

Status StageInputs::initialize(size_t most_inputs, Heap& heap) {
  TENON_TRY(heap.allocate(most_inputs, tensors_));
  TENON_TRY(heap.allocate(most_inputs, loans_));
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
    Loan*& loan = loans_[count_];
    if (loan == nullptr) TENON_TRY(create(loan));
    TENON_TRY(loan->take(plan.result_bytes[i]));
    buffers_[count_] = {loan->data(), plan.result_bytes[i]};
    tensors_[count_] = plan.results[i];
    tensors_[count_].data = loan->data();
  }
  return {};
}

void StageInputs::end_loans() {
  if (is_kept_) return;
  for (Loan* loan : loans_) {
    if (loan != nullptr) loan->end();
  }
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
