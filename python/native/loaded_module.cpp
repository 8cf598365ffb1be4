#include "loaded_module.h"

#include "embed/cache_settings.h"
#include "embed/compiler_memory.h"
#include "embed/interruption.h"
#include "embed/weight_lender.h"
#include "result_memory.h"
#include "runtime/call/context.h"
#include "signals.h"
#include "support/cancellation.h"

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

std::vector<Signature> signatures_of(const tenon_module& module) {
  std::vector<Signature> signatures;
  for (const auto& function : std::span(module.info().functions, module.info().function_count)) {
    signatures.push_back({function.name, ports_of({function.inputs, function.input_count}),
                          ports_of({function.results, function.result_count})});
  }
  return signatures;
}

std::vector<std::string_view> names_of_globals(const runtime::Module& module) {
  std::vector<std::string_view> names;
  for (const schema::Global* global : *module.file().description().globals())
    names.emplace_back(global->name()->c_str());
  return names;
}

void carry_globals(tenon_context& earlier, tenon_context& later) {
  for (const auto [from, to] :
       match_globals(names_of_globals(earlier.module()), names_of_globals(later.module()))) {
    std::span<std::byte> value, place;
    check(earlier.find_global(from, value).release());
    check(later.find_global(to, place).release());
    TENON_ASSERT(value.size() == place.size());
    std::ranges::copy(value, place.begin());
  }
}

}  // namespace

tenon_load_options LoadSettings::for_runtime(const tenon_weights* weights,
                                             tenon_progress progress) const {
  tenon_load_options all = options;
  all.weights = weights;
  all.variant = variant ? variant->c_str() : nullptr;
  all.max_isa = max_isa.c_str();
  all.cpus = cpus ? cpus->c_str() : nullptr;
  all.progress = progress;
  return all;
}

LoadedModule::LoadedModule(Owned<tenon_module> module, LoadSettings settings)
    : settings_(std::move(settings)),
      edition_(std::make_shared<Edition>(Edition{std::move(module)})) {
  publish(signatures_of(*get()));
}

LoadedModule::Context LoadedModule::new_context(const tenon_module& module) const {
  tenon_context* context = nullptr;
  check(tenon_context_create(&module, &context));
  context->promise_calls_as_planned();
  if (settings_.seed) tenon_context_set_seed(context, *settings_.seed);
  return Context(context);
}

// Without a seed, each context may as well count its random numbers from a start of its own.
bool LoadedModule::has_shared_state() const {
  if (info().globals_bytes == 0) return false;
  const auto is_random = [](std::string_view name) { return name == abi::kRandomCounter; };
  return settings_.seed || !std::ranges::all_of(names_of_globals(*get()), is_random);
}

// The use of a context of the current edition, for one call. It begins and ends with the GIL held.
class LoadedModule::Lease {
 public:
  explicit Lease(LoadedModule& owner) {
    if (owner.has_shared_state()) guard_.emplace(owner.call_lock_);
    edition_ = owner.edition_;
    if (guard_) {
      if (!edition_->state) edition_->state = owner.new_context(module());
    } else if (edition_->idle_contexts.empty()) {
      context_ = owner.new_context(module());
    } else {
      context_ = std::move(edition_->idle_contexts.back());
      edition_->idle_contexts.pop_back();
    }
  }
  ~Lease() {
    if (context_) edition_->idle_contexts.push_back(std::move(context_));
  }

  const tenon_module& module() const { return *edition_->module; }
  tenon_context* context() const { return (guard_ ? edition_->state : context_).get(); }

 private:
  std::optional<CallLock::Guard> guard_;
  std::shared_ptr<Edition> edition_;
  Context context_;
};

void LoadedModule::run(CallSite& site, std::span<const Array> inputs,
                       std::span<std::optional<Array>> results) {
  const Signature& signature = site.signature;
  std::vector<tenon_tensor> tensors(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    int donated_to = signature.inputs[i].donated_to;
    tensors[i] = inputs[i].tensor();
    tensors[i].donate = donated_to >= 0 && results[donated_to].has_value();
  }

  const Lease lease(*this);
  const size_t function = locate(site, inputs);
  tenon_context* context = lease.context();
  const Interruption interruption(context, signal_poll());
  const tenon_plan* plan = nullptr;
  {
    std::optional<nb::gil_scoped_release> release;
    if (tenon_module_function_has_stages(&lease.module(), function)) release.emplace();
    tenon_status* status =
        tenon_context_plan(context, function, tensors.data(), tensors.size(), &plan);
    if (status != nullptr && !interruption.thrown())
      status =
          throw_if_unexpected(status, *context, lease.module().info().functions[function], tensors);
    interruption.check(status);
  }
  note_use(function, context->chosen(function));
  std::vector<tenon_buffer> buffers(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const tenon_tensor& planned = plan->results[i];
    if (!results[i]) {
      // The signature's may be a placeholder.
      const Dtype* dtype = signature.results[i].dtype;
      if (std::string_view(planned.dtype) != dtype->name) dtype = &dtype_named(planned.dtype);
      results[i] = allocate_result(*dtype, {planned.shape, planned.rank}, plan->result_bytes[i]);
    }
    buffers[i] = {results[i]->data(), results[i]->bytes()};
  }

  nb::gil_scoped_release release;
  interruption.check(tenon_context_call(context, function, tensors.data(), tensors.size(),
                                        buffers.data(), buffers.size()));
}

void LoadedModule::compile_on_demand(std::vector<ProgramSource> programs, CompileOptions options,
                                     const tenon_weights& weights) {
  use_the_users_cache(options);
  adopt(std::move(programs), std::move(options), assumes_anything(*get()));
  if (specializer()) lender_ = std::make_shared<WeightLender>(handle(), weights);
}

nb::dict LoadedModule::kept_weights() const {
  nb::dict arrays;
  if (!lender_) return arrays;
  lender_->for_each_kept([&](const AvailableWeight& weight, std::span<const std::byte> contents) {
    const Array array = Array::uninitialized(dtype_named(weight.dtype), weight.shape);
    std::ranges::copy(contents, array.data());
    arrays[to_python(weight.name)] = array.object();
  });
  return arrays;
}

void LoadedModule::install(Specializer::Edition next) {
  next.module = {};
  CompileOptions options = specializer()->options();
  options.holds_infinity = std::bind_front(&WeightLender::holds_infinity, lender_);
  const std::string image =
      interruptibly([programs = std::move(next.programs), options = std::move(options)]() mutable {
        return compile(std::move(programs), options);
      });
  auto lender =
      std::make_shared<WeightLender>(lender_->load(image, settings_.for_runtime(nullptr, {})));
  auto edition = std::make_shared<Edition>(Edition{lender->module()});
  {
    const nb::gil_scoped_acquire acquire;
    std::vector<Signature> signatures = signatures_of(*edition->module);
    const CallLock::Guard guard(call_lock_);
    if (edition_->state) {
      edition->state = new_context(*edition->module);
      carry_globals(*edition_->state, *edition->state);
    }
    edition_ = std::move(edition);
    lender_ = std::move(lender);
    publish(std::move(signatures), std::move(next.usage));
  }
  shed_compiler_memory();
}

void LoadedModule::for_each_global(const std::function<void(size_t, std::span<std::byte>)>& visit) {
  const Lease lease(*this);
  for (size_t i = 0; i < lease.module().file().description().globals()->size(); ++i) {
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
