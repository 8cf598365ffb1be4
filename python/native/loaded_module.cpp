#include "loaded_module.h"

#include "embed/interruption.h"
#include "result_memory.h"
#include "runtime/call/context.h"
#include "signals.h"

namespace tenon::python {
namespace {

std::vector<Signature::Port> ports_of(std::span<const tenon_port_info> infos) {
  std::vector<Signature::Port> ports;
  ports.reserve(infos.size());
  for (const tenon_port_info& info : infos) {
    ports.push_back({info.name, info.type, &dtype_named(info.dtype), info.donated_to, info.format});
  }
  return ports;
}

Signature signature_of(const tenon_function_info& function) {
  return {function.name, ports_of({function.inputs, function.input_count}),
          ports_of({function.results, function.result_count})};
}

}  // namespace

LoadedModule::Context LoadedModule::new_context() const {
  tenon_context* context = nullptr;
  check(tenon_context_create(module_.get(), &context));
  context->promise_calls_as_planned();
  if (seed_) tenon_context_set_seed(context, *seed_);
  return Context(context);
}

// The use of a context, for one call. It begins and ends with the GIL held.
class LoadedModule::Lease {
 public:
  explicit Lease(LoadedModule& owner) : owner_(owner) {
    if (owner.info().globals_bytes > 0) {
      guard_.emplace(owner.call_lock_);
      if (!owner.state_) owner.state_ = owner.new_context();
    } else if (owner.idle_contexts_.empty()) {
      context_ = owner.new_context();
    } else {
      context_ = std::move(owner.idle_contexts_.back());
      owner.idle_contexts_.pop_back();
    }
  }
  ~Lease() {
    if (context_) owner_.idle_contexts_.push_back(std::move(context_));
  }

  tenon_context* context() const { return (guard_ ? owner_.state_ : context_).get(); }

 private:
  LoadedModule& owner_;
  std::optional<CallLock::Guard> guard_;
  Context context_;
};

class LoadedModule::Entry final : public Function {
 public:
  Entry(std::shared_ptr<LoadedModule> owner, size_t index)
      : Function(signature_of(owner->info().functions[index])),
        owner_(std::move(owner)),
        index_(index),
        plan_runs_code_(tenon_module_function_has_stages(owner_->get(), index)) {}

 private:
  void run(std::span<const Array> inputs, std::span<std::optional<Array>> results) override {
    std::vector<tenon_tensor> tensors(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      int donated_to = signature().inputs[i].donated_to;
      tensors[i] = inputs[i].tensor();
      tensors[i].donate = donated_to >= 0 && results[donated_to].has_value();
    }

    Lease lease(*owner_);
    const Interruption interruption(lease.context(), signal_poll());
    const tenon_plan* plan = nullptr;
    {
      std::optional<nb::gil_scoped_release> release;
      if (plan_runs_code_) release.emplace();
      interruption.check(
          tenon_context_plan(lease.context(), index_, tensors.data(), tensors.size(), &plan));
    }
    std::vector<tenon_buffer> buffers(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const tenon_tensor& planned = plan->results[i];
      if (!results[i]) {
        // The signature's may be a placeholder.
        const Dtype* dtype = signature().results[i].dtype;
        if (std::string_view(planned.dtype) != dtype->name) dtype = &dtype_named(planned.dtype);
        results[i] = allocate_result(*dtype, {planned.shape, planned.rank}, plan->result_bytes[i]);
      }
      buffers[i] = {results[i]->data(), results[i]->bytes()};
    }

    nb::gil_scoped_release release;
    interruption.check(tenon_context_call(lease.context(), index_, tensors.data(), tensors.size(),
                                          buffers.data(), buffers.size()));
  }

  std::shared_ptr<LoadedModule> owner_;
  size_t index_;
  bool plan_runs_code_;
};

std::shared_ptr<LoadedModule> LoadedModule::from_file(const char* path,
                                                      const tenon_load_options& options) {
  tenon_module* module = nullptr;
  check(tenon_module_load_file(path, &options, &module));
  return std::make_shared<LoadedModule>(module);
}

std::shared_ptr<LoadedModule> LoadedModule::from_memory(std::string_view bytes,
                                                        const tenon_load_options& options) {
  tenon_module* module = nullptr;
  check(tenon_module_load_memory(bytes.data(), bytes.size(), &options, &module));
  return std::make_shared<LoadedModule>(module);
}

std::vector<std::unique_ptr<Function>> LoadedModule::functions() {
  std::vector<std::unique_ptr<Function>> functions;
  for (size_t i = 0; i < info().function_count; ++i) {
    functions.push_back(std::make_unique<Entry>(shared_from_this(), i));
  }
  return functions;
}

void LoadedModule::for_each_global(const std::function<void(size_t, std::span<std::byte>)>& visit) {
  const Lease lease(*this);
  for (size_t i = 0; i < module_->file().description().globals()->size(); ++i) {
    std::span<std::byte> bytes;
    check(lease.context()->find_global(i, bytes).release());
    visit(i, bytes);
  }
}

std::vector<nb::bytes> LoadedModule::globals() {
  std::vector<nb::bytes> contents;
  for_each_global([&](size_t, auto bytes) { contents.emplace_back(bytes.data(), bytes.size()); });
  return contents;
}

void LoadedModule::set_globals(const std::vector<nb::bytes>& contents) {
  for_each_global([&](size_t i, auto bytes) { copy_exactly(contents.at(i), bytes); });
}

}  // namespace tenon::python
