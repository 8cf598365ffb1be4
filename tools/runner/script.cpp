#include "tools/runner/script.h"

#include <algorithm>

#include "reference/compare.h"
#include "runtime/weights/nearest_names.h"
#include "support/diagnostics.h"
#include "tools/data/files.h"
#include "tools/data/npy.h"
#include "tools/data/tensors.h"
#include "tools/data/value.h"
#include "tools/runner/programs.h"

namespace tenon::tools {
namespace {

using Ports = std::vector<Signature::Port>;

// More items than this in a message hide its point.
constexpr size_t kMaxListed = 32;

template <typename Item>
std::string list(const std::vector<Item>& items, std::string Item::* field) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), kMaxListed); ++i) {
    text += (i > 0 ? ", " : "") + items[i].*field;
  }
  return items.size() > kMaxListed ? text + ", ..." : text;
}

size_t find_function(const std::string& name, const std::vector<Signature>& functions) {
  const auto found = std::ranges::find(functions, name, &Signature::name);
  if (found != functions.end()) return found - functions.begin();
  throw Error(fmt::format("there is no function '{}'; --function can name: {}", name,
                          list(functions, &Signature::name)));
}

[[noreturn]] void wrong_count(const std::string& callee, std::string_view noun, const Ports& ports,
                              std::string_view flag, size_t given, std::string_view note = "") {
  const std::string listed =
      ports.empty() ? "" : " (" + list(ports, &Signature::Port::description) + ")";
  throw Error(fmt::format("{} has {} {}{}{}, and {} is given {} time{}{}", callee, ports.size(),
                          noun, ports.size() == 1 ? "" : "s", listed, flag, given,
                          given == 1 ? "" : "s", note));
}

std::string note_on_missing_weights(const Ports& inputs, const Options& options) {
  constexpr int kMostHints = 3;
  std::string note = "\nnote: an argument whose name is no key of the --params files is an input";
  const Owned<tenon_weights> weights = open_weights(options.params);
  int hints = 0;
  for (const Signature::Port& input :
       std::span(inputs).first(std::min(inputs.size(), kMaxListed))) {
    runtime::NearestNames nearest(
        std::string_view(input.description).substr(0, input.description.rfind(": ")));
    for (size_t i = 0; i < tenon_weights_count(weights.get()); ++i)
      nearest.consider(tenon_weights_info(weights.get(), i).name);
    if (nearest.has_close_one() && hints++ < kMostHints)
      note += fmt::format("\nnote: no weight is {}{}", input.description, nearest.note().view());
  }
  return note;
}

using ByPort = std::vector<std::optional<std::string>>;

// A value goes to the port that it names, as NAME=VALUE, or else to the first that is left. There
// are no more values than ports.
ByPort assign(const std::vector<std::string>& values, const Ports& ports, std::string_view flag) {
  ByPort assigned(ports.size());
  std::vector<std::string> unnamed;
  for (const std::string& value : values) {
    bool is_named = false;
    size_t port = 0;
    for (; port < ports.size(); ++port) {
      if (ports[port].name.empty() || !value.starts_with(ports[port].name + "=") ||
          (flag != "--output" && parse_element_type(ports[port].name)))
        continue;
      is_named = true;
      if (!assigned[port]) break;
    }
    if (port < ports.size()) {
      assigned[port] = value.substr(ports[port].name.size() + 1);
    } else if (is_named) {
      throw Error(fmt::format("{} names {} twice", flag, value.substr(0, value.find('='))));
    } else {
      unnamed.push_back(value);
    }
  }
  for (std::string& value : unnamed)
    *std::ranges::find(assigned, std::optional<std::string>()) = std::move(value);
  return assigned;
}

Tensor read_value(const ByPort& values, size_t i, const Ports& ports, std::string_view role) {
  try {
    Tensor tensor = parse_value(*values[i], ports[i].element);
    release_zero_pages(tensor);
    return tensor;
  } catch (const Error& error) {
    const bool may_be_named =
        values[i]->find('=') < values[i]->find('/') && std::isalpha(values[i]->front()) != 0;
    throw Error(fmt::format(
        "{} {}: {}{}", role, i, error.message(),
        may_be_named ? "\nnote: NAME=VALUE can name: " + list(ports, &Signature::Port::name) : ""));
  }
}

}  // namespace

std::vector<std::string_view> run_flags(bool can_compile) {
  std::vector<std::string_view> flags = {"--function", "--input",        "--output", "--expect",
                                         "--rtol",     "--atol",         "--params", "--threads",
                                         "--cpus",     "--max-isa",      "--loader", "--guard",
                                         "--backend",  "--memory-limit", "--plugin", "--seed"};
  if (can_compile)
    flags.insert(flags.end(), {"--target", "--strict", "--quantize", "--precision",
                               "--large-winograd", "--debug-info", "--dim", "--example"});
  return flags;
}

Script::Script(const Options& options, const std::vector<Signature>& functions)
    : options_(options) {
  std::vector<std::string> names = options.functions;
  if (names.empty()) names.push_back(functions.size() == 1 ? functions[0].name : "main");
  std::string callee;
  Ports inputs;
  Ports results;
  for (const std::string& name : names) {
    steps_.push_back({find_function(name, functions)});
    const Signature& signature = functions[steps_.back().function];
    callee += fmt::format("{}'{}'", callee.empty() ? "" : " then ", name);
    inputs.insert(inputs.end(), signature.inputs.begin(), signature.inputs.end());
    results.insert(results.end(), signature.results.begin(), signature.results.end());
  }

  if (options.inputs.size() != inputs.size()) {
    const bool may_lack_weight = !options.params.empty() && options.inputs.size() < inputs.size();
    wrong_count(callee, "input", inputs, "--input", options.inputs.size(),
                may_lack_weight ? note_on_missing_weights(inputs, options) : "");
  }
  if (options.outputs.size() > results.size()) {
    wrong_count(callee, "result", results, "--output", options.outputs.size());
  }
  // A result that nobody compared must not pass for a correct one.
  if (!options.expects.empty() && options.expects.size() != results.size()) {
    wrong_count(callee, "result", results, "--expect", options.expects.size());
  }

  outputs_ = assign(options.outputs, results, "--output");
  const ByPort given = assign(options.inputs, inputs, "--input");
  const ByPort expected = assign(options.expects, results, "--expect");
  size_t next = 0;
  for (Step& step : steps_) {
    while (step.inputs.size() < functions[step.function].inputs.size()) {
      step.inputs.push_back(read_value(given, next++, inputs, "input"));
    }
  }
  for (size_t i = 0; i < options.expects.size(); ++i) {
    expected_.push_back(read_value(expected, i, results, "expected result"));
  }
}

Script ScriptReader::read(const Engine& engine, bool may_repeat) {
  if (!may_repeat) return Script(options_, engine.functions());
  if (!original_) original_.emplace(options_, engine.functions());
  return *original_;
}

void Script::print(const std::vector<Tensor>& results) const {
  if (std::ranges::count(outputs_, std::optional<std::string>("-")) > 0) return;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!outputs_[i]) fmt::print("{}\n", format_value(results[i]));
  }
}

std::vector<Tensor> Script::run(Engine& engine, const std::function<void(Call&)>& repeat) {
  std::vector<Tensor> results;
  for (Step& step : steps_) {
    const bool is_repeated = repeat && &step == &steps_.back();
    const auto call = engine.prepare(step.function, std::move(step.inputs), is_repeated);
    is_repeated ? repeat(*call) : call->run();
    std::ranges::move(call->take_results(), std::back_inserter(results));
  }
  return results;
}

ExitStatus Script::deliver(const std::vector<Tensor>& results) const {
  std::vector<OutputFile> files;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!outputs_[i]) continue;
    const std::string& path = *outputs_[i];
    files.push_back(
        {path.substr(path.starts_with('@') ? 1 : 0), npy_header(results[i]), results[i].bytes()});
  }
  write_files(files);

  ExitStatus status = ExitStatus::Success;
  for (size_t i = 0; i < expected_.size(); ++i) {
    const reference::Tolerance usual = reference::default_tolerance(expected_[i].element());
    const reference::Tolerance tolerance = {options_.relative_tolerance.value_or(usual.relative),
                                            options_.absolute_tolerance.value_or(usual.absolute)};
    if (const auto difference = reference::first_difference(results[i], expected_[i], tolerance)) {
      fmt::print(stderr, "error: result {}: {}\n", i, *difference);
      status = ExitStatus::Failure;
    }
  }
  return status;
}

}  // namespace tenon::tools
