#include "driver/kernel_runner.h"

#include <chrono>

#include "driver/pipeline.h"
#include "embed/interruption.h"
#include "kernel/emit/scheduled_kernel.h"
#include "support/large_stack.h"

namespace tenon::kernel {

Runner::Runner(const Plan& plan, int threads) {
  for (const StagePlan& stage : plan.stages) {
    if (stage.calls_host()) fail({}, "{} calls the host, so it cannot be run on trial", stage.name);
  }
  const std::string bytes = on_own_thread([plan] {
    return compile_module(module_around(make_kernel(plan, {.chooses_schedule = false})), {});
  });
  const tenon_load_options options = {.threads = threads};
  tenon_module* module = nullptr;
  check(tenon_module_load_memory(bytes.data(), bytes.size(), &options, &module));
  module_.reset(module);
  tenon_context* context = nullptr;
  check(tenon_context_create(module, &context));
  context_.reset(context);
}

double Runner::call(const std::vector<tenon::Tensor>& inputs, std::vector<tenon::Tensor>& results) {
  const tenon_function_info& function = tenon_module_get_info(module_.get())->functions[0];
  std::vector<tenon_tensor> tensors;
  for (const tenon::Tensor& input : inputs) {
    tensors.push_back({function.inputs[tensors.size()].dtype, input.shape().size(),
                       input.shape().data(), const_cast<std::byte*>(input.bytes().data())});
  }
  const tenon_plan* plan = nullptr;
  check(tenon_context_plan(context_.get(), 0, tensors.data(), tensors.size(), &plan));
  std::vector<tenon_buffer> buffers;
  for (const tenon_tensor& planned : std::span(plan->results, plan->result_count)) {
    if (results.size() == buffers.size()) {
      results.emplace_back(parse_element_type(planned.dtype).value(),
                           std::vector(planned.shape, planned.shape + planned.rank));
    }
    const std::span<std::byte> bytes = results[buffers.size()].bytes();
    buffers.push_back({bytes.data(), bytes.size()});
  }
  const Interruption interruption(context_.get(), current_poll());
  if (const Poll poll = current_poll()) poll();
  const auto start = std::chrono::steady_clock::now();
  interruption.check(tenon_context_call(context_.get(), 0, tensors.data(), tensors.size(),
                                        buffers.data(), buffers.size()));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace tenon::kernel
