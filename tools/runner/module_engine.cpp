#include "tools/runner/module_engine.h"

#include <algorithm>

#include <fmt/ranges.h>
#include "embed/unexpected_call.h"
#include "support/shape.h"
#include "tools/data/files.h"

namespace tenon::tools {
namespace {

ElementType element_type(const char* dtype) { return parse_element_type(dtype).value(); }

std::vector<Signature::Port> ports_of(const tenon_port_info* ports, size_t count) {
  std::vector<Signature::Port> result;
  for (const tenon_port_info& port : std::span(ports, count)) {
    result.push_back(
        {element_type(port.dtype), fmt::format("{}: {}", port.name, port.type), port.name});
  }
  return result;
}

class ModuleCall final : public Call {
 public:
  ModuleCall(tenon_context& context, size_t function, const tenon_function_info& info,
             std::vector<Tensor> inputs, bool repeatable, uint64_t room)
      : context_(context), function_(function), inputs_(std::move(inputs)) {
    dtypes_.reserve(inputs_.size());
    for (Tensor& input : inputs_) {
      if (repeatable) {  // released pages all read from one, which would flatter a timing
        require_memory(input.bytes().size(), "copying an input");
        input = Tensor(input);
      }
      tensors_.push_back({dtypes_.emplace_back(to_string(input.element())).c_str(),
                          input.shape().size(), input.shape().data(), input.bytes().data(),
                          /*donate=*/true});
    }
    const tenon_plan* plan = nullptr;
    check(throw_if_unexpected(
        tenon_context_plan(&context, function, tensors_.data(), tensors_.size(), &plan), context,
        info, tensors_));
    // The runtime takes the inputs to be resident, but their zero pages are not yet.
    if (plan->peak_bytes > room) {
      throw Error(fmt::format("out of memory: {} is needed, and this machine has {} available",
                              format_bytes(plan->peak_bytes), format_bytes(room)));
    }

    results_.resize(plan->result_count);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const int result = info.inputs[i].donated_to;
      if (result < 0) continue;
      results_[result] = &inputs_[i];
      if (!repeatable) continue;
      require_memory(inputs_[i].bytes().size(), "keeping a donated input");
      originals_.emplace_back(&inputs_[i], inputs_[i]);
    }
    fresh_results_.reserve(results_.size());
    for (size_t i = 0; i < results_.size(); ++i) {
      const tenon_tensor& planned = plan->results[i];
      if (results_[i] == nullptr) {
        results_[i] = &fresh_results_.emplace_back(
            element_type(planned.dtype), std::vector(planned.shape, planned.shape + planned.rank));
      }
      buffers_.push_back({results_[i]->bytes().data(), results_[i]->bytes().size()});
    }
  }

  void run() override {
    check(tenon_context_call(&context_, function_, tensors_.data(), tensors_.size(),
                             buffers_.data(), buffers_.size()));
  }

  void rewind() override {
    for (const auto& [input, original] : originals_) {
      std::ranges::copy(original.bytes(), input->bytes().begin());
    }
  }

  std::vector<Tensor> take_results() override {
    std::vector<Tensor> results;
    for (Tensor* result : results_) results.push_back(std::move(*result));
    return results;
  }

 private:
  tenon_context& context_;
  size_t function_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> fresh_results_;
  std::vector<Tensor*> results_;  // each a fresh one or a donated input
  std::vector<std::pair<Tensor*, Tensor>> originals_;

  std::vector<std::string> dtypes_;
  std::vector<tenon_tensor> tensors_;
  std::vector<tenon_buffer> buffers_;
};

class ModuleEngine final : public Engine {
 public:
  ModuleEngine(Owned<tenon_module> module, std::optional<uint64_t> seed)
      : context_(create_context(*module)),
        info_(*tenon_module_get_info(module.get())),
        room_(info_.weights_bytes + info_.globals_bytes + tenon_memory_available()) {
    if (seed) tenon_context_set_seed(context_.get(), *seed);
  }

  std::vector<Signature> functions() const override {
    std::vector<Signature> signatures;
    for (const tenon_function_info& function : std::span(info_.functions, info_.function_count)) {
      signatures.push_back({function.name, ports_of(function.inputs, function.input_count),
                            ports_of(function.results, function.result_count)});
    }
    return signatures;
  }

  std::string variant_name() const override { return info_.variants[info_.selected_variant].name; }
  int threads() const override { return info_.threads; }
  bool is_first_rank() const override { return info_.rank == 0; }

  bool agree(bool choice) const override {
    if (info_.rank_count == 1) return choice;
    bool first = false;
    tenon_dl_tensor own, agreed;
    const tenon_tensor flag = {.dtype = "i1", .data = &choice};
    check(tenon_to_dlpack(&flag, &own));
    (agreed = own).data = &first;
    const std::string all = fmt::format("{}", fmt::join(axis_range(0, info_.rank_count), " "));
    const tenon_value arguments[] = {{.kind = TENON_TENSOR, .tensor = &own},
                                     {.kind = TENON_RESULT_TENSOR, .tensor = &agreed},
                                     {.kind = TENON_STRING, .string = all.c_str()}};
    tenon_value ignored;
    check(tenon_call_function("tenon.collective.broadcast", arguments, 3, &ignored));
    return first;
  }

  std::unique_ptr<Call> prepare(size_t function, std::vector<Tensor> inputs,
                                bool repeatable) override {
    return std::make_unique<ModuleCall>(*context_, function, info_.functions[function],
                                        std::move(inputs), repeatable, room_);
  }

 private:
  Owned<tenon_context> context_;  // it keeps the module alive
  const tenon_module_info& info_;
  uint64_t room_;  // the largest peak that fits, as it was before any input was read
};

}  // namespace

std::unique_ptr<Engine> make_module_engine(Owned<tenon_module> module,
                                           std::optional<uint64_t> seed) {
  return std::make_unique<ModuleEngine>(std::move(module), seed);
}

Owned<tenon_context> create_context(const tenon_module& module) {
  tenon_context* context = nullptr;
  check(tenon_context_create(&module, &context));
  return Owned<tenon_context>(context);
}

}  // namespace tenon::tools
