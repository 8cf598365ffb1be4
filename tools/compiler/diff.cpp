#include "tools/compiler/diff.h"

#include <filesystem>

#include "diff/fault.h"
#include "diff/isolation.h"
#include "driver/pipeline.h"
#include "embed/random_counters.h"
#include "embed/weights.h"
#include "export/stablehlo.h"
#include "graph/stages.h"
#include "tools/compiler/reference_engine.h"
#include "tools/compiler/toolchain.h"
#include "tools/data/files.h"
#include "tools/data/npy.h"
#include "tools/runner/script.h"

namespace tenon::tools {
namespace {

using Clock = std::chrono::steady_clock;
using Steps = std::vector<Script::Step>;

// A trial has hung once it has used this much processor time, and this many times the reference's.
constexpr std::chrono::minutes kTimeToCompile{5};
constexpr int kSlowestRun = 10;

class Investigation {
 public:
  Investigation(const Options& options, const ModuleCompiler& compiler)
      : options_(options),
        compiler_(compiler),
        weights_(open_weights(options.params)),
        compile_options_(compile_options(options, weights_.get())),
        module_(read_programs(read_sources(options, weights_.get()), compile_options_)),
        script_(options, signatures_of(module_.entries)) {
    refuse_to_overwrite_inputs(options.reduced_file);
    if (std::ranges::any_of(module_.entries, &graph::Entry::is_stage))
      throw Error("the program has sizes that depend on data, which tenon diff cannot follow");
    if (graph::specializations(module_).size() != module_.entries.size())
      throw Error("the program has specializations, which tenon diff cannot follow; use --dim");
    // As ordinary globals, which no context seeds, they start alike in every trial.
    for (const auto& [number, count] : first_random_counts(module_, options.seed))
      module_.globals[number] = {"draws", module_.globals[number].type, count};
  }

  ExitStatus run() {
    const diff::Example whole = {.module = module_, .expected = run_reference()};
    const auto all_steps = [&](const diff::Example& e) { return find_symptom(e, script_.steps()); };
    const std::optional<std::string> symptom = diff::isolate(all_steps, time_limit_)(whole);
    const ExitStatus delivered = script_.deliver(whole.expected);
    if (!symptom) {
      fmt::print(stderr, "The compiled code agrees with the reference.\n");
      return delivered;
    }

    std::optional<diff::Fault> fault = locate();
    if (!fault) {
      fail({}, "the compiled code disagrees with the reference, but no part of it does alone: {}",
           *symptom);
    }
    fmt::print(stderr, "{}\n", to_string(*fault));
    if (!options_.reduced_file.empty()) {
      diff::reduce(*fault, trial());
      save(fault->recording.excerpt(fault->selection));
    }
    return ExitStatus::Failure;
  }

 private:
  std::vector<Tensor> run_reference() {
    limit_heap(0);
    const Clock::time_point start = Clock::now();
    reference::Evaluator evaluator(module_, read_weights_from(weights_.get()));
    std::vector<Tensor> results;
    for (const Script::Step& step : script_.steps()) {
      std::ranges::move(evaluator.call(module_.entries[step.function], step.inputs),
                        std::back_inserter(results));
    }
    time_limit_ += kSlowestRun * std::chrono::ceil<std::chrono::seconds>(Clock::now() - start);
    return results;
  }

  // What is refused before the code runs, such as a call above the memory limit, stays an Error.
  std::optional<std::string> find_symptom(const diff::Example& example, const Steps& steps) const {
    const std::string bytes =
        compiler_ ? compiler_(example.module, compile_options_)
                  : compile_module(example.module, compile_options_, Artifact::Module);
    const std::unique_ptr<Engine> engine = load_engine(bytes, options_, weights_.get());
    std::vector<Tensor> results;
    for (const Script::Step& step : steps) {
      const std::unique_ptr<Call> call = engine->prepare(step.function, step.inputs, false);
      try {
        call->run();
      } catch (const Error& error) {
        return "the call fails: " + error.message();
      }
      std::ranges::move(call->take_results(), std::back_inserter(results));
    }
    return diff::find_difference(results, example.expected,
                                 {options_.relative_tolerance, options_.absolute_tolerance});
  }

  diff::Trial trial() const {
    return diff::isolate(
        [this](const diff::Example& part) { return find_symptom(part, {{0, part.inputs}}); },
        time_limit_);
  }

  // Each step starts from the globals that the reference left after the one before.
  std::optional<diff::Fault> locate() {
    for (const Script::Step& step : script_.steps()) {
      const graph::Entry& entry = module_.entries[step.function];
      const diff::Recording recording(module_, entry, step.inputs,
                                      read_weights_from(weights_.get()));
      if (auto fault = diff::locate_fault(recording, trial())) return fault;
      std::vector<Tensor> results = recording.contents(recording.block().results);
      for (size_t k = 0; k < entry.globals.size(); ++k) {
        module_.globals[entry.globals[k]].initial =
            std::make_shared<Tensor>(std::move(results[entry.results.size() + k]));
      }
    }
    return std::nullopt;
  }

  void save(const diff::Example& reduced) const {
    const std::string& path = options_.reduced_file;
    const auto [text, inputs] =
        exporter::to_stablehlo(reduced.module, reduced.module.entries[0], reduced.inputs,
                               read_weights_from(weights_.get()));
    std::vector<OutputFile> files = {{.path = path, .body = std::as_bytes(std::span(text))}};
    std::string command = "tenon diff " + path;
    for (const Tensor& input : inputs) {
      const std::string suffix = fmt::format("input{}.npy", files.size() - 1);
      files.push_back({std::filesystem::path(path).replace_extension(suffix), npy_header(input),
                       input.bytes()});
      command += " --input " + files.back().path;
    }
    write_files(files);

    CompileOptions without_weights = compile_options_;
    without_weights.weights.clear();
    if (trial()({read_programs({{path, text}}, without_weights), inputs, reduced.expected})) {
      fmt::print(stderr, "To see the fault in the reduced program, run:\n  {}\n", command);
    } else {
      fmt::print(stderr,
                 "warning: {} has the ops that show the fault, but does not show it with static "
                 "shapes and constant weights\n",
                 path);
    }
  }

  const Options& options_;
  const ModuleCompiler& compiler_;
  Owned<tenon_weights> weights_;
  CompileOptions compile_options_;
  graph::Module module_;
  Script script_;
  std::chrono::seconds time_limit_ = kTimeToCompile;
};

ExitStatus investigate(const Options& options, const ModuleCompiler& compiler) {
  if (options.backend == Backend::Reference) {
    throw UsageError("--backend is what the reference is compared with: native or portable");
  }
  if (options.reduced_file == "-") {
    throw UsageError("--reduce needs a file, since the inputs are saved beside it");
  }
  return Investigation(options, compiler).run();
}

}  // namespace

Command diff_command(const ModuleCompiler& compiler) {
  return {"diff", "Find the first op with which compiled code disagrees with the reference",
          join(run_flags(true), {"--reduce"}),
          [compiler](const Options& options) { return investigate(options, compiler); }};
}

}  // namespace tenon::tools
