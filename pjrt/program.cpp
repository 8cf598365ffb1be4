#include "pjrt/program.h"

#include <algorithm>

#include "embed/cache_settings.h"
#include "embed/host_functions.h"
#include "embed/interruption.h"
#include "embed/weights.h"
#include "import/mlir/reader.h"
#include "import/stablehlo/program.h"
#include "pjrt/abi.h"
#include "pjrt/plugin.h"

namespace tenon::pjrt {
namespace {

struct Interface {
  std::string name;
  std::vector<bool> takes_token, gives_token;
};

Interface read_interface(std::string_view stablehlo) {
  SourceFile source = {"jit", std::string(stablehlo)};
  const mlir::Module module = mlir::read(source);
  const mlir::Attribute* name = module.root().attributes.find("sym_name");
  const stablehlo::Program program(module);
  const mlir::Type& main =
      stablehlo::function_type(program.lookup("main", "func.func", module.root()));
  const auto find_tokens = [](const std::vector<const mlir::Type*>& types) {
    std::vector<bool> found;
    for (const mlir::Type* type : types) {
      if (type->kind == mlir::Type::Tuple) fail({}, "a program's main function has a tuple");
      found.push_back(type->kind == mlir::Type::Token);
    }
    return found;
  };
  return {name != nullptr ? name->text : source.name, find_tokens(main.members),
          find_tokens(main.results)};
}

Owned<tenon_module> compile_and_load(const std::string& name, std::string_view stablehlo) {
  CompileOptions options;
  for (const std::string& callee : registered_functions()) options.call_targets.push_back({callee});
  fit_to_this_machine(options, nullptr);
  use_the_users_cache(options);
  const std::string image = compile({{name, std::string(stablehlo), "main"}}, options);
  tenon_module* module = nullptr;
  check(tenon_module_load_memory(image.data(), image.size(), nullptr, &module));
  return Owned<tenon_module>(module);
}

// Unlike check(), this leaves a callback's exception as the text that it has in the status.
void require_success(tenon_status* status) {
  const Owned<tenon_status> owner(status);
  if (status == nullptr) return;
  const tenon_code code = tenon_status_code(status);
  throw Failure(code == TENON_OUT_OF_MEMORY ? Code::ResourceExhausted : Code::InvalidArgument,
                tenon_status_message(status));
}

// Returns false if Python is about to raise what stopped the call.
bool call_unless_interrupted(tenon_context* context, std::span<const tenon_tensor> inputs,
                             std::span<const tenon_buffer> results) {
  const Interruption interruption(context, interpreter().signal_poll());
  Owned<tenon_status> status(
      tenon_context_call(context, 0, inputs.data(), inputs.size(), results.data(), results.size()));
  if (interruption.thrown() && interpreter().raise_later(interruption.thrown(), true)) return false;
  try {
    rethrow_callee_exception(status.get());  // a handler may also run within a callback
  } catch (...) {
    if (interpreter().raise_later(std::current_exception(), false)) return false;
  }
  require_success(status.release());
  return true;
}

}  // namespace

// The use of a context, for one call.
class Program::Lease {
 public:
  explicit Lease(Program& owner) : owner_(owner) {
    std::unique_lock lock(owner.mutex_);
    if (owner.idle_contexts_.empty()) {
      lock.unlock();
      check(tenon_context_create(owner.module_.get(), &context));
    } else {
      context = owner.idle_contexts_.back().release();
      owner.idle_contexts_.pop_back();
    }
  }
  Lease(const Lease&) = delete;
  ~Lease() {
    const std::scoped_lock lock(owner_.mutex_);
    owner_.idle_contexts_.emplace_back(context);
  }

  tenon_context* context = nullptr;

 private:
  Program& owner_;
};

Program::Program(std::string_view stablehlo) {
  Interface interface = read_interface(stablehlo);
  name_ = std::move(interface.name);
  is_token_ = std::move(interface.takes_token);
  module_ = compile_and_load(name_, stablehlo);
  const tenon_port_info* port = info().functions[0].results;
  for (const bool is_token : interface.gives_token) {
    results_.push_back(
        is_token ? Result{kToken}
                 : Result{type_code(port->dtype), {port->shape, port->shape + port->rank}});
    if (std::ranges::count(results_.back().shape, -1) > 0)
      fail({}, "{} has symbolic sizes, which jit cannot run", name_);
    port += !is_token;
  }
}

void Program::call(std::span<Buffer* const> arguments, std::span<const int64_t> kept,
                   Buffer** results) {
  if (arguments.size() != is_token_.size())
    fail({}, "{} takes {} arrays, not {}", name_, is_token_.size(), arguments.size());
  const tenon_function_info& function = info().functions[0];
  std::vector<std::shared_ptr<Storage>> held, made(function.result_count);
  std::vector<tenon_tensor> inputs;
  std::vector<std::pair<Buffer*, size_t>> donors;
  held.reserve(arguments.size());
  inputs.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_token_[i]) continue;
    Buffer& argument = *arguments[i];
    if (function.inputs[inputs.size()].donated_to >= 0 && std::ranges::count(kept, i) == 0)
      donors.emplace_back(&argument, inputs.size());
    held.push_back(argument.storage());
    inputs.push_back({dtype_of(argument.type), argument.shape.size(), argument.shape.data(),
                      held.back()->data()});
  }

  const Lease lease(*this);
  const tenon_plan* plan = nullptr;
  require_success(tenon_context_plan(lease.context, 0, inputs.data(), inputs.size(), &plan));
  for (const auto& [donor, i] : donors) {
    donor->delete_storage();
    // A view, another argument or NumPy may still have the bytes, and then they stay as they are.
    inputs[i].donate = held[i].use_count() == 1 && !held[i]->is_borrowed();
    if (inputs[i].donate) made[function.inputs[i].donated_to] = held[i];
  }
  std::vector<tenon_buffer> buffers(made.size());
  for (size_t i = 0; i < made.size(); ++i) {
    if (!made[i]) made[i] = std::make_shared<Storage>(plan->result_bytes[i]);
    buffers[i] = {made[i]->data(), made[i]->bytes()};
  }
  if (!call_unless_interrupted(lease.context, inputs, buffers)) std::ranges::fill(made, nullptr);

  auto next = made.begin();
  for (const auto& [type, shape] : results_)
    *results++ =
        new Buffer(type, shape, type == kToken ? std::make_shared<Storage>(0) : std::move(*next++));
}

Program::Footprint Program::footprint() {
  const Lease lease(*this);
  const tenon_plan* plan = nullptr;
  check(tenon_context_plan_symbols(lease.context, 0, nullptr, 0, &plan));
  Footprint bytes = {.code = static_cast<int64_t>(info().file_bytes),
                     .temporary = static_cast<int64_t>(plan->arena_bytes + plan->scratch_bytes)};
  for (const uint64_t result : std::span(plan->result_bytes, plan->result_count))
    bytes.results += static_cast<int64_t>(result);
  for (const tenon_port_info& input :
       std::span(info().functions[0].inputs, info().functions[0].input_count)) {
    auto size = static_cast<int64_t>(tenon_dtype_bytes(input.dtype));
    for (const int64_t each : std::span(input.shape, input.rank)) size *= each;
    bytes.arguments += size;
    if (input.donated_to >= 0) bytes.donated += size;
  }
  return bytes;
}

}  // namespace tenon::pjrt
