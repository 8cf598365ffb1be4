#include "runtime/context.h"

#include <algorithm>
#include <cstring>

#include "runtime/float_mode.h"
#include "runtime/launch.h"
#include "runtime/memory_bill.h"
#include "runtime/os/machine.h"
#include "runtime/thread_pool.h"
#include "runtime/validate.h"

namespace tenon::runtime {
namespace {

// A NaN in f16, bf16, f32 and f64, so that reading what was never written shows in the results.
constexpr int kPoison = 0xff;

uint64_t working_bytes(const tenon_plan& plan) { return plan.arena_bytes + plan.scratch_bytes; }

}  // namespace

Status Context::initialize() {
  TENON_TRY(heap_.allocate(module_.functions().count, plans_));
  size_t port_count = 0;
  size_t buffer_count = 0;
  for (size_t i = 0; i < plans_.size(); ++i) {
    TENON_TRY(plans_[i].initialize(module_, i, heap_));
    port_count = std::max(port_count, plans_[i].port_bytes().size());
    buffer_count = std::max<size_t>(buffer_count, plans_[i].function().buffers()->size());
  }
  if (!module_.is_runnable()) return {};
  TENON_TRY(ports_.initialize(port_count));
  if (plans_.size() > module_.info().function_count)
    TENON_TRY(stage_inputs_.initialize(port_count, heap_));
  TENON_TRY(heap_.allocate(buffer_count, buffer_table_));
  TENON_TRY(heap_.allocate(module_.info().threads, scratch_));
  return initialize_globals();
}

Status Context::initialize_globals() {
  const auto& globals = *module_.file().description().globals();
  TENON_TRY(heap_.allocate(globals.size(), global_bytes_));
  for (size_t i = 0; i < globals.size(); ++i) global_bytes_[i] = globals[i]->initial()->bytes();
  TENON_TRY(globals_.assign(global_bytes_, module_.fence()));
  for (size_t i = 0; i < globals.size(); ++i) {
    std::ranges::copy(module_.file().data(*globals[i]->initial()),
                      globals_.place(i, global_bytes_[i]));
  }
  return {};
}

Status Context::check_function(size_t function) const {
  if (function < module_.info().function_count) return {};
  return error(TENON_INVALID_ARGUMENT, "there is no function number {}: the module has {}",
               function, module_.info().function_count);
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

bool Context::find_memory_item(size_t function, size_t index, tenon_memory_item& item) const {
  return function < module_.info().function_count &&
         runtime::find_memory_item(module_, plans_[module_.functions().stages[function].last],
                                   index, item);
}

Status Context::plan(size_t function, std::span<const tenon_tensor> inputs,
                     const tenon_plan*& summary) {
  TENON_TRY(check_function(function));
  const auto [first, last] = module_.functions().stages[function];
  TENON_TRY(run_earlier_stages(function, inputs));
  if (first != last) stage_inputs_.keep_for(function, plans_[first]);
  TENON_TRY(plan_within_limit(last, inputs));
  const Plan& plan = plans_[last];
  // The caller is about to allocate the results, and the system would only object by killing it.
  if (module_.is_runnable() && plan.summary().peak_bytes > approved_bytes_) {
    const uint64_t growth = std::max(working_bytes(plan.summary()), arena_bytes_) - arena_bytes_;
    TENON_TRY(check_available(plan.fresh_result_bytes() + growth));
    approved_bytes_ = plan.summary().peak_bytes;
  }
  summary = &plan.summary();
  return {};
}

Status Context::plan(size_t function, std::span<const int64_t> symbols,
                     const tenon_plan*& summary) {
  TENON_TRY(check_function(function));
  Plan& plan = plans_[module_.functions().stages[function].last];
  TENON_TRY(plan.update(symbols));
  summary = &plan.summary();
  return {};
}

Status Context::call(size_t function, std::span<const tenon_tensor> inputs,
                     std::span<const tenon_buffer> results) {
  if (!module_.is_runnable()) {
    return error(TENON_UNSUPPORTED, "the module was loaded only to be inspected");
  }
  TENON_TRY(check_function(function));
  TENON_TRY(run_earlier_stages(function, inputs));
  return call_one(module_.functions().stages[function].last, inputs, results);
}

Status Context::call_one(size_t function, std::span<const tenon_tensor> inputs,
                         std::span<const tenon_buffer> results) {
  TENON_TRY(plan_within_limit(function, inputs));
  const Plan& plan = plans_[function];
  TENON_TRY(arena_.assign(plan.slot_bytes(), module_.fence()));
  arena_bytes_ = std::max(arena_bytes_, working_bytes(plan.summary()));
  if (module_.fence() == Fence::Page) poison_arena(plan);
  TENON_TRY(ports_.open(plan, inputs, results));
  TENON_TRY(run(function));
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
      return const_cast<std::byte*>(module_.weights().address(index));
    case schema::BufferKind::Global: return globals_.place(index, global_bytes_[index]);
    default: return arena_.place(index, plan.bytes_of(buffer));
  }
}

Status Context::run(size_t function) {
  const Plan& plan = plans_[function];
  const auto& buffers = *plan.function().buffers();
  for (size_t i = 0; i < buffers.size(); ++i) buffer_table_[i] = locate(plan, *buffers[i]);
  for (size_t thread = 0; thread < scratch_.size(); ++thread) {
    const size_t slot = plan.first_scratch_slot() + thread;
    scratch_[thread] = arena_.place(slot, plan.slot_bytes()[slot]);
  }

  HostState host(module_.code().host_calls());
  abi::Env env = {.buffers = buffer_table_.data(),
                  .sizes = plan.symbols(),
                  .imports = module_.code().imports(),
                  .host = &host};
  Workplace workplace = {module_.team(), scratch_};
  attach_thread_pool(env, workplace);
  const TeamMembership membership(module_.team());
  const DefaultFloatMode float_mode;
  const uint32_t status = module_.code().run(function, env, scratch_[0]);
  if (status == 0) return {};
  TENON_TRY(host.take_failure());
  const auto& failures = *module_.variant().failures();
  if (status > failures.size()) return damaged("its code reported a failure that it does not list");
  return {TENON_CHECK_FAILED, failures[status - 1]->c_str()};
}

}  // namespace tenon::runtime
