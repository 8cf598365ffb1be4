#include "torch_function.h"

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "../loaded_module.h"
#include "../overlaps.h"
#include "../signals.h"
#include "embed/interruption.h"
#include "lent_weights.h"
#include "runtime/base/byte_count.h"
#include "runtime/call/context.h"

namespace tenon::python {
namespace {

// Its arguments are some numbers and then tensors. Each tensor is one of the module's inputs, or a
// source of its weights. The module's last results are the new values of the inputs that it
// updates.
class TorchFunction {
 public:
  TorchFunction(std::shared_ptr<LoadedModule> module, const std::vector<std::string>& names,
                std::vector<AxisOrder> orders, std::vector<AxisOrder> result_orders,
                const std::vector<bool>& are_internal, bool has_own_threads, bool is_frozen);

  // The results, or None if the `unpackable` arguments should not be weights.
  nb::object call(const nb::args& arguments);
  const std::vector<size_t>& unpackable() const { return weights_.unpackable(); }

 private:
  class Call;
  struct Result {
    AxisOrder order;
    const TorchDtype* dtype;
    TorchTensor::Memory memory;
  };
  using Context = std::unique_ptr<tenon_context>;

  const tenon_function_info& signature() const { return module_->info().functions[0]; }
  Context take_context(int threads);

  std::shared_ptr<LoadedModule> module_;
  std::vector<AxisOrder> orders_;  // of the tensors
  size_t total_rank_ = 0;
  size_t number_count_ = 0;
  std::vector<size_t> inputs_;     // the tensor for each input after the numbers
  std::vector<size_t> updated_;    // the tensor for each result after the `results_`
  std::vector<bool> are_updated_;  // by tensor
  std::vector<Result> results_;
  bool plan_runs_code_;
  TorchThreads threads_;
  LentWeights weights_;
  std::vector<Context> idle_contexts_;  // guarded by the GIL
};

TorchFunction::TorchFunction(std::shared_ptr<LoadedModule> module,
                             const std::vector<std::string>& names, std::vector<AxisOrder> orders,
                             std::vector<AxisOrder> result_orders,
                             const std::vector<bool>& are_internal, bool has_own_threads,
                             bool is_frozen)
    : module_(std::move(module)),
      orders_(std::move(orders)),
      updated_(signature().result_count - result_orders.size()),
      are_updated_(names.size()),
      plan_runs_code_(tenon_module_function_has_stages(module_->get(), 0)),
      threads_(module_->get()->team(), has_own_threads),
      weights_(*module_->get(), names, is_frozen) {
  for (const AxisOrder& order : orders_) total_rank_ += order.size();
  std::unordered_map<std::string_view, size_t> tensors;
  for (const std::string& name : names) tensors.emplace(name, tensors.size());
  for (const tenon_port_info& input : std::span(signature().inputs, signature().input_count)) {
    if (!tensors.contains(input.name)) {
      ++number_count_;
      continue;
    }
    inputs_.push_back(tensors.at(input.name));
    if (input.donated_to >= 0)
      updated_.at(input.donated_to - result_orders.size()) = inputs_.back();
  }
  for (const size_t i : updated_) are_updated_[i] = true;
  for (size_t i = 0; i < result_orders.size(); ++i) {
    results_.push_back({std::move(result_orders[i]),
                        &torch_dtype_named(signature().results[i].dtype),
                        are_internal.at(i) ? TorchTensor::Recycled : TorchTensor::Resizable});
  }
}

TorchFunction::Context TorchFunction::take_context(int threads) {
  while (!idle_contexts_.empty()) {
    Context context = std::move(idle_contexts_.back());
    idle_contexts_.pop_back();
    if (context->threads() == threads) return context;
  }
  // A mapped checkpoint may put each parameter at an odd address. PyTorch's own code reads them
  // there, and so can ours on any processor that PyTorch runs on.
  auto context = std::make_unique<tenon_context>(*module_->get(), runtime::Ports::AnyAlignment);
  check(context->initialize(threads).release());
  context->promise_calls_as_planned();
  return context;
}

// It begins and ends with the GIL held.
class TorchFunction::Call {
 public:
  Call(TorchFunction& function, const nb::args& arguments)
      : function_(function), numbers_(function.number_count_), sizes_(function.total_rank_) {
    inputs_.reserve(function.signature().input_count);
    for (size_t i = 0; i < numbers_.size(); ++i) read_number(i, arguments[i]);
    tensors_.reserve(function.orders_.size());
    for (size_t i = numbers_.size(); i < arguments.size(); ++i) read_tensor(arguments[i]);
    if (!function.updated_.empty()) separate_updated_tensors();
    for (const size_t i : function.inputs_) inputs_.push_back(tensors_[i].dense);
    context_ = function.take_context(function.threads_.count());
  }
  Call(const Call&) = delete;
  ~Call() { function_.idle_contexts_.push_back(std::move(context_)); }

  nb::object run() {
    LentWeights& weights = function_.weights_;
    if (!weights.find(tensors_, loan_) || !run_unless_stale()) {
      loan_ = {};
      if (!weights.refresh(tensors_, function_.threads_, loan_)) return nb::none();
      run_unless_stale();
    }
    for (const size_t i : function_.updated_) {
      if (tensors_[i].copy) TorchTensor::from(tensors_[i].given).copy_from(tensors_[i].copy);
    }
    nb::list results;
    for (const TorchTensor& result : results_) results.append(result.to_python());
    return results;
  }

 private:
  union Number {
    int64_t integer;
    double real;
    bool truth;
  };

  void read_number(size_t i, nb::handle value) {
    const std::string_view dtype = function_.signature().inputs[i].dtype;
    if (dtype == "f64") {
      numbers_[i].real = static_cast<double>(nb::float_(value));
    } else if (dtype == "i1") {
      numbers_[i].truth = static_cast<bool>(nb::bool_(value));
    } else {
      numbers_[i].integer = nb::cast<int64_t>(nb::int_(value));
    }
    inputs_.push_back({.dtype = function_.signature().inputs[i].dtype, .data = &numbers_[i]});
  }

  void read_tensor(nb::handle value) {
    const size_t i = tensors_.size();
    const AxisOrder& order = function_.orders_[i];
    const TorchTensor given = TorchTensor::from(value);
    const std::span<const int64_t> sizes = given.sizes();
    if (sizes.size() != order.size())
      fail({}, "tensor {} has {} axes, expected {}", i, sizes.size(), order.size());
    const std::span stored(sizes_.data() + used_sizes_, order.size());
    used_sizes_ += order.size();
    std::ranges::transform(order, stored.begin(), [&](size_t axis) { return sizes[axis]; });

    const runtime::Dtype& dtype = *given.dtype().ours;
    const bool is_updated = function_.are_updated_[i];
    std::byte* data = is_updated ? given.mutable_data() : given.data();
    tensors_.push_back({.given = value,
                        .dense = {dtype.name, stored.size(), stored.data(), data, is_updated},
                        .size = runtime::tensor_bytes(dtype.bytes(), stored)});
    if (tensors_[i].size > 0 && data == nullptr && !nb::cast<bool>(value.attr("_is_zerotensor")()))
      fail({}, "tensor {} has elements, but its storage has been freed", i);
    if (tensors_[i].size > 0 && !given.is_dense(order)) replace_with_copy(i);
  }

  void replace_with_copy(size_t i) {
    TorchArgument& tensor = tensors_[i];
    const TorchTensor given = TorchTensor::from(tensor.given);
    tensor.copy = TorchTensor::uninitialized(given.dtype(), {tensor.dense.shape, tensor.dense.rank},
                                             function_.orders_[i], TorchTensor::Recycled);
    tensor.copy.copy_from(given);
    tensor.dense.data = tensor.copy.data();
  }

  // The others keep their old values until the call is over.
  void separate_updated_tensors() {
    const std::vector<bool> overlaps = find_overlaps(tensors_, &TorchArgument::bytes);
    for (const size_t i : function_.updated_) {
      if (overlaps[i]) replace_with_copy(i);
    }
  }

  bool run_unless_stale() {
    context_->set_weights(loan_.addresses.data());
    const Interruption interruption(context_.get(), signal_poll());
    const tenon_plan* plan = nullptr;
    const auto make_plan = [&] { interruption.check(context_->plan(0, inputs_, plan).release()); };
    if (!function_.plan_runs_code_) {
      make_plan();
    } else if (!run_on_threads(runtime::kTooLarge, make_plan)) {
      return false;
    }
    const std::vector<tenon_buffer> buffers = allocate_results(*plan);
    return run_on_threads(plan->peak_bytes, [&] {
      interruption.check(context_->call(0, inputs_, buffers).release());
    });
  }

  // False, with nothing done, if a packed parameter may have changed.
  bool run_on_threads(uint64_t bytes, runtime::FunctionRef<void()> work) {
    bool is_current = true;
    const auto check_and_work = [&](const runtime::Team& team) {
      is_current = are_surely_unchanged(loan_.unchecked, team);
      context_->set_crew(team.crew);
      if (is_current) work();
    };
    {
      const nb::gil_scoped_release release;
      TorchThreads& threads = function_.threads_;
      bytes == runtime::kTooLarge ? threads.run(context_->threads(), check_and_work)
                                  : threads.run_call(context_->threads(), bytes, check_and_work);
    }
    context_->set_crew(nullptr);
    loan_.unchecked.clear();
    return is_current;
  }

  std::vector<tenon_buffer> allocate_results(const tenon_plan& plan) {
    std::vector<tenon_buffer> buffers;
    buffers.reserve(plan.result_count);
    results_.clear();
    results_.reserve(function_.results_.size());
    for (const auto& [order, dtype, memory] : function_.results_) {
      const size_t i = results_.size();
      results_.push_back(TorchTensor::uninitialized(
          *dtype, {plan.results[i].shape, plan.results[i].rank}, order, memory));
      buffers.push_back({results_[i].data(), plan.result_bytes[i]});
    }
    for (const size_t i : function_.updated_)
      buffers.push_back({tensors_[i].dense.data, tensors_[i].size});
    return buffers;
  }

  TorchFunction& function_;
  std::vector<Number> numbers_;
  std::vector<int64_t> sizes_;  // of the tensors, end to end
  size_t used_sizes_ = 0;
  std::vector<TorchArgument> tensors_;
  std::vector<tenon_tensor> inputs_;
  std::vector<TorchTensor> results_;
  LentWeights::Loan loan_;
  Context context_;
};

nb::object TorchFunction::call(const nb::args& arguments) {
  if (const size_t count = number_count_ + orders_.size(); arguments.size() != count)
    fail({}, "a compiled part was given {} arguments, expected {}", arguments.size(), count);
  return Call(*this, arguments).run();
}

// Of a dense tensor.
std::span<const std::byte> bytes_of(nb::handle value) {
  const TorchTensor tensor = TorchTensor::from(value);
  return {tensor.data(), runtime::tensor_bytes(tensor.dtype().ours->bytes(), tensor.sizes())};
}

std::vector<bool> are_trackable(const nb::list& tensors) {
  MemoryMap map;
  std::vector<bool> answers;
  for (const nb::handle x : tensors) answers.push_back(TrackedPages::can_track(bytes_of(x), map));
  return answers;
}

}  // namespace

void define_torch_function(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<TorchFunction>(module, "TorchFunction")
      .def(nb::init<std::shared_ptr<LoadedModule>, const std::vector<std::string>&,
                    std::vector<AxisOrder>, std::vector<AxisOrder>, const std::vector<bool>&, bool,
                    bool>(),
           "module"_a, "names"_a, "orders"_a, "result_orders"_a, "are_internal"_a,
           "has_own_threads"_a, "is_frozen"_a)
      .def("__call__", &TorchFunction::call)
      .def_prop_ro("unpackable", &TorchFunction::unpackable);
  module.def("is_packed", [](nb::handle x) { return Parameter::is_packed(bytes_of(x)); });
  module.def("room_for_packing", room_for_packing);
  module.def("are_trackable", are_trackable);
}

}  // namespace tenon::python
