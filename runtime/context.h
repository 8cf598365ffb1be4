// One caller's state: the plans, the arena and the globals.
#pragma once

#include "runtime/plan.h"
#include "runtime/ports.h"
#include "runtime/stages.h"

namespace tenon::runtime {

class Context {
 public:
  // The module must outlive this.
  explicit Context(const Module& module, Ports::Alignment alignment = Ports::ToElement)
      : module_(module), ports_(module.fence(), alignment) {}

  Status initialize();

  const Module& module() const { return module_; }

  Status plan(size_t function, std::span<const tenon_tensor> inputs, const tenon_plan*& summary);
  Status plan(size_t function, std::span<const int64_t> symbols, const tenon_plan*& summary);
  Status call(size_t function, std::span<const tenon_tensor> inputs,
              std::span<const tenon_buffer> results);

  bool find_memory_item(size_t function, size_t index, tenon_memory_item& item) const;

 private:
  Status initialize_globals();
  Status check_function(size_t function) const;
  // Replaces the inputs with those of the function's last stage.
  Status run_earlier_stages(size_t function, std::span<const tenon_tensor>& inputs);

  // These number functions as the variant does, stages included.
  Status plan_within_limit(size_t function, std::span<const tenon_tensor> inputs);
  Status call_one(size_t function, std::span<const tenon_tensor> inputs,
                  std::span<const tenon_buffer> results);
  void* locate(const Plan& plan, const schema::Buffer& buffer) const;
  void poison_arena(const Plan& plan);
  Status run(size_t function);

  const Module& module_;
  Heap heap_;
  std::span<Plan> plans_;
  std::span<uint64_t> global_bytes_;
  Slab globals_;
  Slab arena_;  // with the scratch; all functions use the one
  Ports ports_;
  StageInputs stage_inputs_;
  std::span<void*> buffer_table_;
  std::span<void*> scratch_;  // by thread

  uint64_t arena_bytes_ = 0;     // the most that any call has needed
  uint64_t approved_bytes_ = 0;  // the largest peak that the machine was found to have room for
};

}  // namespace tenon::runtime

struct tenon_context : tenon::runtime::Context {
  using Context::Context;
};
