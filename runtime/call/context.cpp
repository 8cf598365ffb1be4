#include "runtime/call/context.h"

#include <algorithm>
#include <cstring>

#include "runtime/abi/float_mode.h"
#include "runtime/call/footprint.h"
#include "runtime/loader/validate.h"
#include "runtime/os/machine.h"
#include "runtime/os/process.h"
#include "runtime/threads/launch.h"
#include "runtime/threads/thread_pool.h"

namespace tenon::runtime {
namespace {

// A NaN in f16, bf16, f32 and f64, so that reading what was never written shows in the results.
constexpr int kPoison = 0xff;

// Counting takes a lock.
constexpr uint64_t kCallsCountedAtOnce = 32;

// A call whose globals cannot be put back may still finish in this time, and so leave them whole.
constexpr int64_t kGraceNanoseconds = 1'500'000'000;

}  // namespace

Context::~Context() {
  if (users_generation_ != 0) forget_absent_user();
}

Status Context::initialize(int threads) {
  if (threads > 0) team_.threads = threads;
  TENON_TRY(initialize_plans());
  return module_.is_runnable() ? globals_.initialize() : Status();
}

Status Context::initialize_plans() {
  TENON_TRY(heap_.allocate(module_.functions().count, plans_));
  size_t port_count = 0;
  size_t buffer_count = 0;
  for (size_t i = 0; i < plans_.size(); ++i) {
    TENON_TRY(plans_[i].initialize(module_, i, team_.threads, heap_));
    port_count = std::max(port_count, plans_[i].port_bytes().size());
    buffer_count = std::max<size_t>(buffer_count, plans_[i].function().buffers()->size());
  }
  if (!module_.is_runnable()) return {};
  TENON_TRY(ports_.initialize(port_count));
  if (plans_.size() > module_.info().function_count)
    TENON_TRY(stage_inputs_.initialize(port_count, heap_));
  TENON_TRY(heap_.allocate(buffer_count, buffer_table_));
  return heap_.allocate(team_.threads, scratch_);
}

// In the child of a fork. The thread that was using the context may have been halfway through
// changing any of this, so it is left as it lies.
void Context::forget_absent_user() {
  globals_.recover();
  new (&heap_) Heap;
  new (&arena_) Slab;
  new (&ports_) Ports(module_.fence(), alignment_);
  new (&stage_inputs_) StageInputs;
}

Status Context::occupy(size_t function, const auto& work) {
  if (function >= module_.info().function_count) {
    return error(TENON_INVALID_ARGUMENT, "there is no function number {}: the module has {}",
                 function, module_.info().function_count);
  }
  const uint32_t generation = process_generation();
  if (const uint32_t user = users_generation_.load(std::memory_order_relaxed); user != 0) {
    if (user == generation)
      return error(TENON_INVALID_ARGUMENT, "the context is already in a call");
    forget_absent_user();
    TENON_TRY(initialize_plans());
  }
  // A fork stops this thread as a signal would. Between threads, the order is the caller's to keep.
  users_generation_.store(generation, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  Status status = work();
  arena_.end_loan();
  ports_.end_loan();
  stage_inputs_.end_loans();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  users_generation_.store(0, std::memory_order_relaxed);
  return status;
}

Status Context::plan_within_limit(size_t function, std::span<const tenon_tensor> inputs) {
  TENON_TRY(plans_[function].update(inputs));
  return check_memory_limit(module_, plans_[function]);
}

Status Context::run_earlier_stages(size_t function, std::span<const tenon_tensor>& inputs) {
  const auto [first, last] = module_.functions().stages[function];
  if (first == last) return {};
  if (!module_.is_runnable()) {
    return error(TENON_UNSUPPORTED,
                 "the sizes of '{}' depend on data, so planning it takes a module that can run",
                 module_.info().functions[function].name);
  }
  TENON_TRY(plans_[first].update(inputs));
  if (!stage_inputs_.were_kept_for(function, inputs, plans_[first])) {
    stage_inputs_.start(inputs);
    for (size_t stage = first; stage < last; ++stage) {
      const std::span<const tenon_tensor> so_far = stage_inputs_.all();
      std::span<const tenon_buffer> results;
      TENON_TRY(plan_within_limit(stage, so_far));
      TENON_TRY(stage_inputs_.add_results(plans_[stage].summary(), results));
      TENON_TRY(call_one(stage, so_far, results));
    }
  }
  inputs = stage_inputs_.all();
  return {};
}

Status Context::find_global(size_t global, std::span<std::byte>& bytes) {
  return occupy(0, [&] { return globals_.find(global, bytes); });
}

bool Context::find_memory_item(size_t function, size_t index, tenon_memory_item& item) const {
  return function < module_.info().function_count &&
         runtime::find_memory_item(module_, plans_[module_.functions().stages[function].last],
                                   index, item);
}

// The caller is about to allocate the results, and the system would only object by killing it.
Status Context::check_room(const Plan& plan) {
  const tenon_plan& summary = plan.summary();
  if (!module_.is_runnable() || summary.peak_bytes <= approved_bytes_) return {};
  const uint64_t working = summary.arena_bytes + summary.scratch_bytes;
  const uint64_t growth = working - std::min(working, largest_spare_bytes());
  TENON_TRY(check_available(plan.fresh_result_bytes() + growth));
  approved_bytes_ = summary.peak_bytes;
  return {};
}

Status Context::plan(size_t function, std::span<const tenon_tensor> inputs,
                     const tenon_plan*& summary) {
  return occupy(function, [&]() -> Status {
    const auto [first, last] = module_.functions().stages[function];
    TENON_TRY(run_earlier_stages(function, inputs));
    arena_.end_loan();
    TENON_TRY(plan_within_limit(last, inputs));
    TENON_TRY(check_room(plans_[last]));
    if (first != last) stage_inputs_.keep_for(function, plans_[first]);
    summary = &plans_[last].summary();
    return {};
  });
}

Status Context::plan(size_t function, std::span<const int64_t> symbols,
                     const tenon_plan*& summary) {
  return occupy(function, [&]() -> Status {
    Plan& plan = plans_[module_.functions().stages[function].last];
    TENON_TRY(plan.update(symbols));
    summary = &plan.summary();
    return {};
  });
}

Status Context::call(size_t function, std::span<const tenon_tensor> inputs,
                     std::span<const tenon_buffer> results) {
  if (!module_.is_runnable()) {
    return error(TENON_UNSUPPORTED, "the module was loaded only to be inspected");
  }
  Status status = occupy(function, [&]() -> Status {
    TENON_TRY(run_earlier_stages(function, inputs));
    return call_one(module_.functions().stages[function].last, inputs, results);
  });
  if (++calls_ % kCallsCountedAtOnce == 0) count_calls(kCallsCountedAtOnce);
  return status;
}

Status Context::call_one(size_t function, std::span<const tenon_tensor> inputs,
                         std::span<const tenon_buffer> results) {
  if (module_.weights().are_lent() && lent_weights_ == nullptr)
    return error(TENON_INVALID_ARGUMENT, "the module takes its weights from each caller");
  TENON_TRY(plan_within_limit(function, inputs));
  const Plan& plan = plans_[function];
  TENON_TRY(arena_.borrow(plan.slot_bytes(), module_.fence()));
  if (module_.fence() == Fence::Page) poison_arena(plan);
  TENON_TRY(ports_.open(plan, inputs, results));
  TENON_TRY(module_.check_files());
  TENON_TRY(globals_.begin_update(plan.function()));
  Status status = module_.rank_identity().is_established() ? run_with_other_ranks(function, inputs)
                                                           : run(function);
  if (!status.failed()) status = module_.check_files();
  if (status.failed()) {
    globals_.abandon();
    return status;
  }
  globals_.commit();
  ports_.close(plan);
  return {};
}

void Context::poison_arena(const Plan& plan) {
  for (size_t slot = 0; slot < plan.slot_bytes().size(); ++slot) {
    const uint64_t bytes = plan.slot_bytes()[slot];
    std::memset(arena_.place(slot, bytes), kPoison, bytes);
  }
}

void* Context::locate(const Plan& plan, const schema::Buffer& buffer) const {
  const size_t index = buffer.index();
  switch (buffer.kind()) {
    case schema::BufferKind::Input: return ports_.address(index);
    case schema::BufferKind::Result: return ports_.address(plan.signature().input_count + index);
    case schema::BufferKind::Weight:
      return const_cast<std::byte*>(module_.weights().is_lent(index)
                                        ? lent_weights_[index]
                                        : module_.weights().address(index));
    case schema::BufferKind::Global: return globals_.address(index);
    default: return arena_.place(index, plan.bytes_of(buffer));
  }
}

Status Context::run_with_other_ranks(size_t function, std::span<const tenon_tensor> inputs) {
  const uint64_t hash = fingerprint(history_ + function, inputs, plans_[function]);
  TENON_TRY(module_.rank_identity().run_matched(function, hash, [&] { return run(function); }));
  if (module_.info().globals_bytes > 0) history_ = hash;
  return {};
}

Status Context::run(size_t function) {
  const Plan& plan = plans_[function];
  const auto& buffers = *plan.function().buffers();
  for (size_t i = 0; i < buffers.size(); ++i) buffer_table_[i] = locate(plan, *buffers[i]);
  for (size_t thread = 0; thread < scratch_.size(); ++thread) {
    const size_t slot = plan.first_scratch_slot() + thread;
    scratch_[thread] = arena_.place(slot, plan.slot_bytes()[slot]);
  }

  Watch watch(interrupt_, globals_.can_undo() ? 0 : kGraceNanoseconds);
  HostState host(module_.code().host_calls(), watch);
  abi::Env env = {.buffers = buffer_table_.data(),
                  .sizes = plan.symbols(),
                  .imports = module_.code().imports(),
                  .host = &host};
  Workplace workplace = {team_, scratch_, watch};
  attach_thread_pool(env, workplace);
  const TeamMembership membership(team_);
  const DefaultFloatMode float_mode;
  const uint32_t status = module_.code().run(function, env, scratch_[0]);
  if (status == 0) return {};
  TENON_TRY(host.take_failure());
  if (static_cast<int32_t>(status) == Watch::kStopped) {
    return error(TENON_CANCELLED, "the call of '{}' was interrupted", plan.signature().name);
  }
  const auto& failures = *module_.variant().failures();
  if (status > failures.size()) return damaged("its code reported a failure that it does not list");
  return {TENON_CHECK_FAILED, failures[status - 1]->c_str()};
}

}  // namespace tenon::runtime
