#include "loaded_module.h"

#include "result_memory.h"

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

// The use of a context, for one call. It begins and ends with the GIL held.
class LoadedModule::Lease {
 public:
  explicit Lease(LoadedModule& owner) : owner_(owner), turn_(owner.state_mutex_, std::defer_lock) {
    if (owner.info().globals_bytes > 0) take_turn();
    if (owner.idle_contexts_.empty()) {
      tenon_context* context = nullptr;
      check(tenon_context_create(owner.module_.get(), &context));
      context_.reset(context);
    } else {
      context_ = std::move(owner.idle_contexts_.back());
      owner.idle_contexts_.pop_back();
    }
  }
  ~Lease() {
    owner_.idle_contexts_.push_back(std::move(context_));
    if (turn_) owner_.state_holder_ = {};
  }

  tenon_context* context() const { return context_.get(); }

 private:
  void take_turn() {
    if (owner_.state_holder_ == std::this_thread::get_id()) {
      fail({}, "a module with state or side effects cannot be called by its own host function");
    }
    if (!turn_.try_lock()) {
      nb::gil_scoped_release release;
      turn_.lock();
    }
    owner_.state_holder_ = std::this_thread::get_id();
  }

  LoadedModule& owner_;
  std::unique_lock<std::mutex> turn_;
  Context context_;
};

class LoadedModule::Entry final : public Function {
 public:
  Entry(std::shared_ptr<LoadedModule> owner, size_t index)
      : Function(signature_of(owner->info().functions[index])),
        owner_(std::move(owner)),
        index_(index),
        result_memory_(signature().results.size()) {}

 private:
  void run(std::span<const Array> inputs, std::span<std::optional<Array>> results) override {
    std::vector<tenon_tensor> tensors(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      int donated_to = signature().inputs[i].donated_to;
      tensors[i] = inputs[i].tensor();
      tensors[i].donate = donated_to >= 0 && results[donated_to].has_value();
    }

    Lease lease(*owner_);
    const tenon_plan* plan = nullptr;
    check(tenon_context_plan(lease.context(), index_, tensors.data(), tensors.size(), &plan));
    std::vector<tenon_buffer> buffers(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const tenon_tensor& planned = plan->results[i];
      if (!results[i]) {
        results[i] = result_memory_[i].allocate(
            *signature().results[i].dtype, {planned.shape, planned.rank}, plan->result_bytes[i]);
      }
      buffers[i] = {results[i]->data(), results[i]->bytes()};
    }

    nb::gil_scoped_release release;
    check(tenon_context_call(lease.context(), index_, tensors.data(), tensors.size(),
                             buffers.data(), buffers.size()));
  }

  std::shared_ptr<LoadedModule> owner_;
  size_t index_;
  std::vector<ResultMemory> result_memory_;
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

}  // namespace tenon::python
