#include "runtime/call/context.h"

#include <algorithm>
#include <cstring>

#include "runtime/abi/float_mode.h"
#include "runtime/base/byte_count.h"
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

// Of the shapes, and of the elements of those inputs that `matters` picks.
uint64_t fingerprint(uint64_t seed, std::span<const tenon_tensor> inputs, const auto& matters) {
  std::array<uint64_t, 3> parts = {seed};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [dtype, rank, shape, data, donate] = inputs[i];
    const uint64_t element_bytes = data != nullptr && matters(i) ? tenon_dtype_bytes(dtype) : 0;
    const uint64_t bytes = element_bytes > 0 ? tensor_bytes(element_bytes, {shape, rank}) : 0;
    parts[1] = checksum(std::as_bytes(std::span(shape, rank)));
    parts[2] = checksum({static_cast<const std::byte*>(data), bytes});
    parts[0] = checksum(std::as_bytes(std::span(parts)));
  }
  return parts[0];
}

uint64_t fingerprint(const Specialization& chosen, std::span<const tenon_tensor> inputs) {
  return fingerprint(0, inputs.first(chosen.decides_sizes.size()),
                     [&](size_t i) { return chosen.decides_sizes[i]; });
}

Status interrupted(const Plan& plan) {
  return error(TENON_CANCELLED, "the call of '{}' was interrupted", plan.signature().name);
}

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
  TENON_TRY(heap_.allocate(module_.info().function_count, chosen_));
  for (size_t i = 0; i < chosen_.size(); ++i)
    chosen_[i] = module_.functions().specializations[i].data();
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
    TENON_TRY(slots_.initialize(module_.functions(), port_count, heap_));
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
  new (&slots_) Slots;
  new (&refusal_) Refusal;
  paused_ = {};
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
  refusal_.clear();
  Status status = work();
  arena_.end_loan();
  ports_.end_loan();
  if (paused_.specialization == nullptr) drop_paused_call();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  users_generation_.store(0, std::memory_order_relaxed);
  return status;
}

void Context::drop_paused_call() {
  paused_ = {};
  slots_.end_loans();
  globals_.abandon();
}

void Context::set_seed(uint64_t seed) {
  if (paused_.specialization != nullptr && users_generation_ == 0) drop_paused_call();
  globals_.seed(seed);
}

Status Context::plan_stage(const Specialization& specialization, size_t stage,
                           std::span<const tenon_tensor>& inputs) {
  const Stage& links = specialization.stages[stage];
  if (!links.reads.empty()) TENON_TRY(slots_.read(links, inputs));
  Plan& plan = plans_[specialization.first + stage];
  TENON_TRY(plan.update(inputs, ++updates_));
  if (plan.is_refused() || module_.memory_limit() == 0) return {};
  return check_memory_limit(module_, plan, stage > 0 ? slots_.other_bytes(links) : 0);
}

Status Context::run_earlier_stages(const Specialization& specialization,
                                   std::span<const tenon_tensor>& inputs, Watch& watch,
                                   size_t& stage) {
  const std::span<const tenon_tensor> given = inputs;
  for (bool is_first = true;; is_first = false) {
    TENON_TRY(plan_stage(specialization, stage, inputs = given));
    const Plan& plan = plans_[specialization.first + stage];
    const Stage& links = specialization.stages[stage];
    if (plan.is_refused() || links.next.empty()) return {};
    if (!module_.is_runnable()) {
      return error(TENON_UNSUPPORTED,
                   "the sizes of '{}' depend on data, so planning it takes a module that can run",
                   plan.signature().name);
    }
    if (is_first) slots_.start(given);
    std::span<const tenon_buffer> results;
    TENON_TRY(slots_.reserve(links, plan.summary(), results));
    TENON_TRY(run_stage(specialization, stage, inputs, results, watch));
    slots_.write(links, plan.summary());
    const bool is_true = links.next.size() > 1 && *static_cast<uint8_t*>(results[0].data) != 0;
    const size_t next = links.next[is_true ? 1 : 0];
    if (next <= stage && watch.poll() != 0) return interrupted(plan);
    stage = next;
  }
}

Status Context::choose(size_t function, std::span<const tenon_tensor>& inputs, Watch& watch) {
  const std::span<const Specialization> all = module_.functions().specializations[function];
  const std::span<const tenon_tensor> given = inputs;
  const uint64_t start = updates_;
  const Plan* furthest = nullptr;
  uint64_t most_stages = 0;
  for (const Specialization& specialization : all) {
    drop_paused_call();
    const uint64_t before = updates_;
    size_t stage = 0;
    TENON_TRY(run_earlier_stages(specialization, inputs = given, watch, stage));
    const Plan& plan = plans_[specialization.first + stage];
    if (!plan.is_refused()) {
      chosen_[function] = &specialization;
      return {};
    }
    if (updates_ - before <= most_stages) continue;
    most_stages = updates_ - before;
    furthest = &plan;
  }
  const auto plans = plans_.subspan(all[0].first, all.back().last + 1 - all[0].first);
  return refusal_.explain(*furthest, plans, start, given);
}

// Planning a call runs its earlier stages. If what they read is unchanged, it need not again.
Status Context::resume(size_t function, std::span<const tenon_tensor>& inputs, bool& is_resumed) {
  const Paused paused = std::exchange(paused_, {});
  if (paused.specialization == nullptr || paused.function != function) return {};
  const Specialization& specialization = *paused.specialization;
  const size_t last = specialization.stages.size() - 1;
  if (!calls_as_planned_) {
    Plan& first = plans_[specialization.first];
    if (first.update(inputs, ++updates_).failed() || first.is_refused()) return {};
    if (paused.fingerprint != fingerprint(specialization, inputs)) return {};
  } else if (last == 0) {
    is_resumed = true;
    return {};
  }
  if (last > 0) slots_.resume(inputs);
  std::span<const tenon_tensor> all = inputs;
  TENON_TRY(plan_stage(specialization, last, all));
  is_resumed = !plans_[specialization.last].is_refused();
  if (is_resumed) inputs = all;
  return {};
}

Status Context::find_global(size_t global, std::span<std::byte>& bytes) {
  return occupy(0, [&] {
    drop_paused_call();
    return globals_.find(global, bytes);
  });
}

bool Context::find_memory_item(size_t function, size_t index, tenon_memory_item& item) const {
  return function < module_.info().function_count &&
         runtime::find_memory_item(module_, plans_[chosen_[function]->last], index, item);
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
    Watch watch(interrupt_);
    bool is_resumed = false;
    if (calls_as_planned_) paused_ = {};
    TENON_TRY(resume(function, inputs, is_resumed));
    if (!is_resumed) TENON_TRY(choose(function, inputs, watch));
    arena_.end_loan();
    const Specialization& chosen = *chosen_[function];
    TENON_TRY(check_room(plans_[chosen.last]));
    if (chosen.follows_stages || calls_as_planned_)
      paused_ = {function, &chosen, calls_as_planned_ ? 0 : fingerprint(chosen, inputs)};
    summary = &plans_[chosen.last].summary();
    return {};
  });
}

Status Context::plan(size_t function, std::span<const int64_t> symbols,
                     const tenon_plan*& summary) {
  return occupy(function, [&]() -> Status {
    chosen_[function] = module_.functions().specializations[function].data();
    paused_ = {};
    Plan& plan = plans_[chosen_[function]->last];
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
    Watch watch(interrupt_);
    bool is_resumed = false;
    TENON_TRY(resume(function, inputs, is_resumed));
    if (!is_resumed) TENON_TRY(choose(function, inputs, watch));
    const Specialization& chosen = *chosen_[function];
    TENON_TRY(run_stage(chosen, chosen.stages.size() - 1, inputs, results, watch));
    globals_.commit();
    return {};
  });
  if (++calls_ % kCallsCountedAtOnce == 0) count_calls(kCallsCountedAtOnce);
  return status;
}

Status Context::run_stage(const Specialization& specialization, size_t stage,
                          std::span<const tenon_tensor> inputs,
                          std::span<const tenon_buffer> results, Watch& watch) {
  if (module_.weights().are_lent() && lent_weights_ == nullptr)
    return error(TENON_INVALID_ARGUMENT, "the module takes its weights from each caller");
  const size_t function = specialization.first + stage;
  const Plan& plan = plans_[function];
  TENON_TRY(arena_.borrow(plan.slot_bytes(), module_.fence()));
  if (module_.fence() == Fence::Page) poison_arena(plan);
  TENON_TRY(ports_.open(plan, inputs, results));
  // Lost weights stay lost, so the stages between the first and the last need not ask.
  if (stage == 0) TENON_TRY(module_.check_files());
  TENON_TRY(globals_.prepare(plan.function(), specialization));
  watch.set_grace(globals_.can_undo() ? 0 : kGraceNanoseconds);
  TENON_TRY(module_.rank_identity().is_established() ? run_with_other_ranks(function, inputs, watch)
                                                     : run(function, watch));
  if (function == specialization.last) TENON_TRY(module_.check_files());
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

Status Context::run_with_other_ranks(size_t function, std::span<const tenon_tensor> inputs,
                                     Watch& watch) {
  const uint64_t hash = fingerprint(history_ + function, inputs, [](size_t) { return true; });
  TENON_TRY(
      module_.rank_identity().run_matched(function, hash, [&] { return run(function, watch); }));
  if (module_.info().globals_bytes > 0) history_ = hash;
  return {};
}

Status Context::run(size_t function, Watch& watch) {
  const Plan& plan = plans_[function];
  const auto& buffers = *plan.function().buffers();
  for (size_t i = 0; i < buffers.size(); ++i) buffer_table_[i] = locate(plan, *buffers[i]);
  for (size_t thread = 0; thread < scratch_.size(); ++thread) {
    const size_t slot = plan.first_scratch_slot() + thread;
    scratch_[thread] = arena_.place(slot, plan.slot_bytes()[slot]);
  }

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
  if (static_cast<int32_t>(status) == Watch::kStopped) return interrupted(plan);
  const auto& failures = *module_.variant().failures();
  if (status > failures.size()) return damaged("its code reported a failure that it does not list");
  return {TENON_CHECK_FAILED, failures[status - 1]->c_str()};
}

}  // namespace tenon::runtime
