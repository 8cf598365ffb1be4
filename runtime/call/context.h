// One caller's state: the plans, the arena and the globals.
#pragma once

#include "runtime/call/globals.h"
#include "runtime/call/plan.h"
#include "runtime/call/ports.h"
#include "runtime/call/refusal.h"
#include "runtime/call/slots.h"
#include "runtime/threads/watch.h"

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
  void set_seed(uint64_t seed);
  void set_crew(Crew* crew) { team_.crew = crew; }
  // For a module that was loaded with a lent set: by number, where each weight is, in its layout.
  void set_weights(const std::byte* const* addresses) { lent_weights_ = addresses; }
  // Promises that a call which follows a plan has its inputs, unchanged: none is checked again.
  void promise_calls_as_planned() { calls_as_planned_ = true; }

  Status plan(size_t function, std::span<const tenon_tensor> inputs, const tenon_plan*& summary);
  Status plan(size_t function, std::span<const int64_t> symbols, const tenon_plan*& summary);
  Status call(size_t function, std::span<const tenon_tensor> inputs,
              std::span<const tenon_buffer> results);
  // Which of the function's specializations its last plan or call took.
  size_t chosen(size_t function) const {
    return chosen_[function] - module_.functions().specializations[function].data();
  }
  const tenon_refusal* refusal() const { return refusal_.summary(); }

  Status find_global(size_t global, std::span<std::byte>& bytes);
  bool find_memory_item(size_t function, size_t index, tenon_memory_item& item) const;

 private:
  // What planning has done that the call need not do again.
  struct Paused {
    size_t function;
    const Specialization* specialization;  // null if there is nothing
    uint64_t fingerprint;
  };

  Status initialize_plans();
  void forget_absent_user();
  // What every plan and call does, around its own `work`.
  Status occupy(size_t function, const auto& work);
  Status check_room(const Plan& plan);
  void drop_paused_call();

  // Finds the first specialization that takes the call, and leaves its last stage planned. That
  // stage's inputs replace the call's.
  Status choose(size_t function, std::span<const tenon_tensor>& inputs, Watch& watch);
  Status resume(size_t function, std::span<const tenon_tensor>& inputs, bool& is_resumed);
  // Stops at the last stage, or at one whose plan is refused.
  Status run_earlier_stages(const Specialization& specialization,
                            std::span<const tenon_tensor>& inputs, Watch& watch, size_t& stage);
  Status plan_stage(const Specialization& specialization, size_t stage,
                    std::span<const tenon_tensor>& inputs);
  Status run_stage(const Specialization& specialization, size_t stage,
                   std::span<const tenon_tensor> inputs, std::span<const tenon_buffer> results,
                   Watch& watch);

  // These number functions as the variant does, stages included.
  void* locate(const Plan& plan, const schema::Buffer& buffer) const;
  void poison_arena(const Plan& plan);
  Status run_with_other_ranks(size_t function, std::span<const tenon_tensor> inputs, Watch& watch);
  Status run(size_t function, Watch& watch);

  const Module& module_;
  const Ports::Alignment alignment_;
  Team team_;
  const std::byte* const* lent_weights_ = nullptr;
  tenon_interrupt interrupt_{};
  bool calls_as_planned_ = false;
  Globals globals_;
  // Of the process in which a thread is using it, or 0.
  std::atomic<uint32_t> users_generation_ = 0;
  uint64_t calls_ = 0;
  uint64_t history_ = 0;  // with several ranks, a hash of the calls that led to the globals

  Heap heap_;
  std::span<Plan> plans_;
  uint64_t updates_ = 0;                     // of plans
  std::span<const Specialization*> chosen_;  // by function, for its latest plan
  Paused paused_{};
  Refusal refusal_;
  Slab arena_;  // with the scratch; all functions use the one
  Ports ports_;
  Slots slots_;
  std::span<void*> buffer_table_;
  std::span<void*> scratch_;  // by thread

  uint64_t approved_bytes_ = 0;  // the largest peak that the machine was found to have room for
};

}  // namespace tenon::runtime

struct tenon_context : tenon::runtime::Context {
  using Context::Context;
};
