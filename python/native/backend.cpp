#include "backend.h"

#include <algorithm>

#include "runtime/abi/overrides.h"
#include "signals.h"

namespace tenon::python {
namespace {

std::string_view base_name_of(const Signature& function) {
  const auto input_name = [&](size_t i) -> std::string_view { return function.inputs[i].name; };
  return abi::without_overrides({function.name, function.inputs.size()}, input_name).name;
}

[[noreturn]] void report_absent(const std::string& function, ExampleCall example) {
  const std::string reason = fmt::format("{} has no code for a call with these inputs", function);
  const char* note = "\nnote: give such a call among the examples of tenon.compile";
  throw UnexpectedCall(reason + note, reason, function, std::move(example));
}

}  // namespace

std::vector<std::unique_ptr<Function>> Backend::functions() {
  std::vector<std::unique_ptr<Function>> functions;
  for (const Signature& signature : signatures_) {
    const std::string_view base = base_name_of(signature);
    if (base == signature.name || std::ranges::count(signatures_, base, &Signature::name) == 0)
      functions.push_back(std::make_unique<Function>(shared_from_this(), signature));
  }
  return functions;
}

void Backend::publish(std::vector<Signature> signatures, Usage usage) {
  signatures_ = std::move(signatures);
  usage_ = std::move(usage);
  ++edition_;
}

size_t Backend::locate(CallSite& site, std::span<const Array> inputs) const {
  if (site.edition == edition_) return site.number;
  const auto found = std::ranges::find(signatures_, site.signature.name, &Signature::name);
  if (found == signatures_.end()) {  // it was dropped with its last example
    ExampleCall example;
    for (size_t i = 0; i < inputs.size(); ++i)
      example.shapes[site.signature.inputs[i].name].assign(inputs[i].shape().begin(),
                                                           inputs[i].shape().end());
    report_absent(site.signature.name, std::move(example));
  }
  site.edition = edition_;
  return site.number = found - signatures_.begin();
}

void Backend::adopt(std::vector<ProgramSource> programs, CompileOptions options,
                    bool assumes_anything) {
  specializer_ = std::make_unique<Specializer>(std::move(programs), std::move(options));
  if (!assumes_anything && !specializer_->has_defaults()) specializer_.reset();
}

void Backend::serve(const std::function<void()>& attempt) {
  const CallLock::Guard guard(edition_lock_);
  const PollScope polling(signal_poll());
  const nb::gil_scoped_release release;
  specializer_->serve(
      [&] {
        const nb::gil_scoped_acquire acquire;
        attempt();
      },
      [&](Specializer::Edition edition) { install(std::move(edition)); });
}

void Backend::call(CallSite& site, std::span<const Array> inputs,
                   std::span<std::optional<Array>> results) {
  try {
    return run(site, inputs, results);
  } catch (const UnexpectedCall&) {
    if (!specializer_) throw;
  }
  serve([&] { run(site, inputs, results); });  // another thread may have done the work by now
}

bool Backend::may_override(const std::string& function, const std::string& input) const {
  if (specializer_ && specializer_->has_default(function, input)) return true;
  return std::ranges::any_of(signatures_, [&](const Signature& other) {
    return other.name != function && base_name_of(other) == function &&
           std::ranges::count(other.inputs, input, &Signature::Port::name) > 0;
  });
}

Signature Backend::find_override(const Signature& base, const ExampleCall& example) {
  const auto is_given = [&](const Signature::Port& port) {
    return example.shapes.contains(port.name);
  };
  Signature signature;
  const auto find = [&] {
    const auto found = std::ranges::find_if(signatures_, [&](const Signature& other) {
      return base_name_of(other) == base.name && other.inputs.size() == example.shapes.size() &&
             std::ranges::all_of(other.inputs, is_given);
    });
    if (found == signatures_.end()) report_absent(base.name, example);
    signature = *found;
  };
  specializer_ ? serve(find) : find();
  return signature;
}

void Backend::rehearse(const nb::callable& calls) {
  if (specializer_) specializer_->keep_new_examples(true);
  calls();  // if it throws, nobody gets the module
  if (specializer_) specializer_->keep_new_examples(false);
  reset_state();
}

}  // namespace tenon::python
