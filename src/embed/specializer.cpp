#include "embed/specializer.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "driver/pipeline.h"
#include "graph/stages.h"
#include "import/onnx/syntax.h"
#include "import/onnx/wire.h"
#include "runtime/loader/module.h"
#include "support/cancellation.h"

namespace tenon {
namespace {

// Each round measures more, unless a loop needs other code in each of its turns.
constexpr size_t kMostRoundsOfACall = 64;

// Before this version of ONNX's format, every initializer had to be listed as an input.
constexpr int64_t kFirstVersionWithDefaults = 4;

std::set<std::string> inputs_with_defaults(const ProgramSource& program) {
  if (!can_specialize(program.contents)) return {};
  const SourceFile file = {program.file_name, program.contents, false};
  int64_t version = 0;
  onnx::wire::reading(file, [&] {
    onnx::wire::for_each_field(file.contents, [&](const onnx::wire::Field& field) {
      if (field.number == onnx::wire::Model::IrVersion) version = field.integer();
    });
  });
  if (version < kFirstVersionWithDefaults) return {};
  const onnx::syntax::Model model = onnx::syntax::read_model(file);
  std::set<std::string_view> initialized;
  for (const auto& tensor : model.graph.initializers) initialized.insert(tensor.name);
  std::set<std::string> names;
  for (const auto& input : model.graph.inputs) {
    if (initialized.contains(input.name)) names.emplace(input.name);
  }
  return names;
}

// A hash of what decides which calls it takes. It is the same in every edition.
size_t guard_of(graph::Specialization stages) {
  std::string text = stages.back().name;
  for (const graph::Entry& stage : stages) {
    std::map<Symbol, Dim> numbered;
    for (const auto& [symbol, name, input, axis] : stage.sizes) {
      numbered.emplace(symbol, Symbol{Symbol::Size, static_cast<uint32_t>(numbered.size())});
      text += fmt::format(" {}={}.{}", name, input, axis.value_or(-1));
    }
    const auto add = [&](const Dim& dim) {
      text +=
          ' ' + to_string(dim.substitute([&](Symbol symbol) {
            return numbered.contains(symbol) ? std::optional(numbered.at(symbol)) : std::nullopt;
          }));
    };
    for (const graph::Port& input : stage.inputs) {
      text += ';';
      std::ranges::for_each(input.shape, add);
    }
    text += '\n';
    for (const graph::EntryCheck& check : stage.checks) add(check.nonnegative);
  }
  return std::hash<std::string>()(text);
}

std::set<size_t> guards_of(const graph::Module& module) {
  std::set<size_t> guards;
  for (const auto& function : graph::specializations(module))
    std::ranges::transform(function, std::inserter(guards, guards.end()), guard_of);
  return guards;
}

std::string_view main_function_of(const ProgramSource& program) {
  return program.function_name.empty() ? std::string_view("main") : program.function_name;
}

}  // namespace

uint64_t Usage::now() {
  static std::atomic<uint64_t> clock = 0;
  return ++clock;
}

Specializer::Specializer(std::vector<ProgramSource> programs, CompileOptions options)
    : programs_(std::move(programs)), options_(std::move(options)) {}

const std::vector<std::set<std::string>>& Specializer::defaults() const {
  while (defaults_.size() < programs_.size())
    defaults_.push_back(inputs_with_defaults(programs_[defaults_.size()]));
  return defaults_;
}

bool Specializer::has_default(const std::string& function, const std::string& input) const {
  const auto program = std::ranges::find(programs_, function, main_function_of);
  return program != programs_.end() && defaults()[program - programs_.begin()].contains(input);
}

bool Specializer::has_defaults() const {
  return !std::ranges::all_of(defaults(), [](const auto& names) { return names.empty(); });
}

// The name may go on with the inputs that it overrides.
size_t Specializer::find_program(const std::string& function) const {
  for (std::string_view name = function;; name = name.substr(0, name.rfind('+'))) {
    const auto program = std::ranges::find(programs_, name, main_function_of);
    if (program != programs_.end()) return program - programs_.begin();
    TENON_ASSERT(name.find('+') != name.npos);
  }
}

std::vector<ProgramSource> Specializer::with_examples(const std::vector<Example>& examples) const {
  std::vector<ProgramSource> programs = programs_;
  for (const Example& example : examples)
    programs[example.program].examples.push_back(example.call);
  return programs;
}

graph::Module Specializer::read(std::vector<ProgramSource> programs) const {
  return interruptibly([programs = std::move(programs), options = options_]() mutable {
    return read_programs(std::move(programs), options);
  });
}

bool Specializer::publish(std::vector<Example> examples,
                          const std::function<void(Edition)>& install) {
  if (guards_.empty()) guards_ = guards_of(read(programs()));
  Edition edition = {with_examples(examples)};
  edition.module = read(edition.programs);
  std::set<size_t> guards = guards_of(edition.module), brought;
  std::ranges::set_difference(guards, guards_, std::inserter(brought, brought.end()));
  if (brought.empty()) return false;
  examples.back().guards.merge(brought);

  for (const auto& function : graph::specializations(edition.module)) {
    std::vector<Usage::Stamp>& stamps = edition.usage.stamps_.emplace_back();
    for (const graph::Specialization stages : function) {
      const auto owner = std::ranges::find_if(examples, [guard = guard_of(stages)](auto& example) {
        return example.guards.contains(guard);
      });
      stamps.push_back(owner != examples.end() ? owner->last_use : nullptr);
    }
  }
  install(std::move(edition));
  examples_ = std::move(examples);
  guards_ = std::move(guards);
  return true;
}

void Specializer::serve(const std::function<void()>& attempt,
                        const std::function<void(Edition)>& install) {
  std::vector<ExampleCall> tried;
  for (size_t rounds = 0; rounds < kMostRoundsOfACall; ++rounds) {
    try {
      return attempt();
    } catch (const UnexpectedCall& refusal) {
      Example example = {find_program(refusal.function), refusal.example, keeps_new_examples_};
      example.last_use = std::make_shared<std::atomic<uint64_t>>(Usage::now());
      std::vector<Example> examples = examples_;
      if (!tried.empty() && examples.back().program == example.program &&
          examples.back().call.shapes == example.call.shapes) {
        example.call.sizes.merge(examples.back().call.sizes);
        example.guards = std::move(examples.back().guards);
        examples.pop_back();
      }
      if (!example.is_kept &&
          std::ranges::count(examples, false, &Example::is_kept) >= kMostExamples) {
        examples.erase(std::ranges::min_element(examples, {}, [](const Example& each) {
          return std::pair(each.is_kept, each.last_use->load());
        }));
      }
      const bool is_new = std::ranges::count(tried, example.call) == 0;
      tried.push_back(example.call);
      examples.push_back(std::move(example));
      if (!is_new || !publish(std::move(examples), install)) throw Error(refusal.reason);
    }
  }
  fail({}, "the call still needs other code after {} specializations", kMostRoundsOfACall);
}

std::vector<std::pair<size_t, size_t>> match_globals(const std::vector<std::string_view>& earlier,
                                                     const std::vector<std::string_view>& later) {
  std::multimap<std::string_view, size_t> unmatched;
  for (size_t i = 0; i < earlier.size(); ++i) unmatched.emplace(earlier[i], i);
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t i = 0; i < later.size(); ++i) {
    const auto [first, end] = unmatched.equal_range(later[i]);
    if (first != end) pairs.emplace_back(unmatched.extract(first).mapped(), i);
  }
  return pairs;
}

bool can_specialize(std::string_view program) { return onnx::syntax::is_model(program); }

bool assumes_anything(const graph::Module& module) {
  return std::ranges::any_of(module.entries, [](const graph::Entry& entry) {
    return entry.assumes_shapes ||
           std::ranges::any_of(entry.checks, &graph::EntryCheck::is_assumption);
  });
}

bool assumes_anything(const tenon_module& module) {
  for (const schema::Function* function : *module.variant().functions()) {
    const auto& checks = *function->checks();
    if (function->assumes_shapes() ||
        std::any_of(checks.begin(), checks.end(), std::mem_fn(&schema::Check::is_assumption)))
      return true;
  }
  return false;
}

}  // namespace tenon
