#include "runtime/call/slots.h"

#include <algorithm>
#include <utility>

#include "runtime/loader/validate.h"

namespace tenon::runtime {

Slots::~Slots() {
  for (const Slot& slot : slots_) std::ranges::for_each(slot.memories, destroy<Memory>);
}

Status Slots::initialize(const Functions& functions, size_t most_ports, Heap& heap) {
  rank_ = functions.slot_rank;
  TENON_TRY(heap.allocate(functions.slot_count, slots_));
  TENON_TRY(heap.allocate(functions.slot_count * rank_, shapes_));
  TENON_TRY(heap.allocate(most_ports, inputs_));
  return heap.allocate(most_ports, buffers_);
}

void Slots::start(std::span<const tenon_tensor> inputs) {
  end_loans();
  resume(inputs);
}

void Slots::resume(std::span<const tenon_tensor> inputs) {
  std::ranges::copy(inputs, inputs_.begin());
}

void Slots::end_loans() {
  for (Slot& slot : slots_.first(std::exchange(used_, 0))) {
    slot = {.memories = slot.memories};
    for (Memory* memory : slot.memories) {
      if (memory == nullptr) continue;
      memory->loan.end();
      memory->bytes = 0;
    }
  }
  bytes_ = 0;
}

Status Slots::read(const Stage& stage, std::span<const tenon_tensor>& inputs) {
  size_t count = inputs.size();
  for (const uint32_t slot : stage.reads) {
    if (slots_[slot].tensor.dtype == nullptr)
      return damaged("a stage reads what no stage has written");
    inputs_[count++] = slots_[slot].tensor;
  }
  inputs = inputs_.first(count);
  return {};
}

Status Slots::reserve(const Stage& stage, const tenon_plan& plan,
                      std::span<const tenon_buffer>& buffers) {
  for (size_t i = 0; i < plan.result_count; ++i) {
    Slot& slot = slots_[stage.writes[i]];
    used_ = std::max<size_t>(used_, stage.writes[i] + 1);
    Memory*& memory = slot.memories[slot.next];
    if (memory == nullptr) TENON_TRY(create(memory));
    const uint64_t bytes = plan.result_bytes[i];
    TENON_TRY(memory->loan.take(bytes));
    bytes_ += bytes - std::exchange(memory->bytes, bytes);
    buffers_[i] = {memory->loan.data(), bytes};
  }
  buffers = buffers_.first(plan.result_count);
  return {};
}

void Slots::write(const Stage& stage, const tenon_plan& plan) {
  for (size_t i = 0; i < plan.result_count; ++i) {
    Slot& slot = slots_[stage.writes[i]];
    const tenon_tensor& result = plan.results[i];
    int64_t* shape = shapes_.data() + stage.writes[i] * rank_;
    for (size_t axis = 0; axis < result.rank; ++axis) shape[axis] = result.shape[axis];
    slot.tensor = {result.dtype, result.rank, shape, buffers_[i].data};
    slot.next ^= 1;
  }
}

uint64_t Slots::other_bytes(const Stage& stage) const {
  uint64_t counted = 0;
  for (const uint32_t i : stage.reads) counted += slots_[i].memories[slots_[i].next ^ 1]->bytes;
  for (const uint32_t i : stage.writes) {
    if (const Memory* replaced = slots_[i].memories[slots_[i].next]) counted += replaced->bytes;
  }
  return bytes_ - std::min(bytes_, counted);
}

}  // namespace tenon::runtime
