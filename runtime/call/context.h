// One caller's state: the plans, the arena and the globals.
#pragma once

#include "runtime/call/globals.h"
#include "runtime/call/plan.h"
#include "runtime/call/ports.h"
#include "runtime/call/stages.h"

namespace tenon::runtime {

class Context {
 public:
  // The module must outlive this.
  explicit Context(const Module& module, Ports::Alignment alignment = Ports::ToElement)
      : module_(module),
        alignment_(alignment),
        team_(module.team()),
        globals_(module),
        ports_(module.fence(), alignment) {}

  ~Context();

  // 0 means the module's number of threads.
  Status initialize(int threads = 0);

  const Module& module() const { return module_; }
  int threads() const { return team_.threads; }

  void set_interrupt(tenon_interrupt interrupt) { interrupt_ = interrupt; }
  void set_seed(uint64_t seed) { globals_.seed(seed); }
  void set_crew(Crew* crew) { team_.crew = crew; }
  // For a module that was loaded with a lent set: by number, where each weight is, in its layout.
  void set_weights(const std::byte* const* addresses) { lent_weights_ = addresses; }

  Status plan(size_t function, std::span<const tenon_tensor> inputs, const tenon_plan*& summary);
  Status plan(size_t function, std::span<const int64_t> symbols, const tenon_plan*& summary);
  Status call(size_t function, std::span<const tenon_tensor> inputs,
              std::span<const tenon_buffer> results);

  Status find_global(size_t global, std::span<std::byte>& bytes);
  bool find_memory_item(size_t function, size_t index, tenon_memory_item& item) const;

 private:
  Status initialize_plans();
  void forget_absent_user();
  // What every plan and call does, around its own `work`.
  Status occupy(size_t function, const auto& work);
  // Replaces the inputs with those of the function's last stage.
  Status run_earlier_stages(size_t function, std::span<const tenon_tensor>& inputs);
  Status check_room(const Plan& plan);

  // These number functions as the variant does, stages included.
  Status plan_within_limit(size_t function, std::span<const tenon_tensor> inputs);
  Status call_one(size_t function, std::span<const tenon_tensor> inputs,
                  std::span<const tenon_buffer> results);
  void* locate(const Plan& plan, const schema::Buffer& buffer) const;
  void poison_arena(const Plan& plan);
  Status run_with_other_ranks(size_t function, std::span<const tenon_tensor> inputs);
  Status run(size_t function);

  const Module& module_;
  const Ports::Alignment alignment_;
  Team team_;
  const std::byte* const* lent_weights_ = nullptr;
  tenon_interrupt interrupt_{};
  Globals globals_;
  // Of the process in which a thread is using it, or 0.
  std::atomic<uint32_t> users_generation_ = 0;
  uint64_t calls_ = 0;
  uint64_t history_ = 0;  // with several ranks, a hash of the calls that led to the globals

  Heap heap_;
  std::span<Plan> plans_;
  Slab arena_;  // with the scratch; all functions use the one
  Ports ports_;
  StageInputs stage_inputs_;
  std::span<void*> buffer_table_;
  std::span<void*> scratch_;  // by thread

  uint64_t approved_bytes_ = 0;  // the largest peak that the machine was found to have room for
};

}  // namespace tenon::runtime

struct tenon_context : tenon::runtime::Context {
  using Context::Context;
};
