// The tensors that the stages of one call hand on to each other.
#pragma once

#include <span>

#include "runtime/base/heap.h"
#include "runtime/call/plan.h"
#include "runtime/memory/spare_memory.h"

namespace tenon::runtime {

class Slots {
 public:
  Slots() = default;
  Slots(const Slots&) = delete;
  ~Slots();

  Status initialize(const Functions& functions, size_t most_ports, Heap& heap);

  // Empties them, for a call with these inputs.
  void start(std::span<const tenon_tensor> inputs);
  // Keeps them, for a call whose inputs may lie elsewhere now.
  void resume(std::span<const tenon_tensor> inputs);
  void end_loans();

  // Replaces the call's inputs with all that the stage takes.
  Status read(const Stage& stage, std::span<const tenon_tensor>& inputs);
  // Makes room for a planned stage's results, apart from what it reads. `write` hands them on.
  Status reserve(const Stage& stage, const tenon_plan& plan,
                 std::span<const tenon_buffer>& buffers);
  void write(const Stage& stage, const tenon_plan& plan);

  // Of the memory that they hold, what the stage's plan does not count.
  uint64_t other_bytes(const Stage& stage) const;

 private:
  struct Memory {
    Loan loan;
    uint64_t bytes = 0;
  };
  struct Slot {
    tenon_tensor tensor;              // without a dtype until it is written
    std::array<Memory*, 2> memories;  // a loop writes them in turn
    size_t next;                      // to be written
  };

  std::span<Slot> slots_;
  size_t used_ = 0;  // since they were emptied, none above these has been touched
  std::span<int64_t> shapes_;
  size_t rank_ = 0;
  uint64_t bytes_ = 0;
  std::span<tenon_tensor> inputs_;
  std::span<tenon_buffer> buffers_;
};

}  // namespace tenon::runtime
