#include "tests/native/trials.h"

#include "codegen/llvm/llvm_backend.h"
#include "diff/fault.h"
#include "diff/isolation.h"
#include "driver/pipeline.h"
#include "driver/targets.h"
#include "graph/printer.h"
#include "loops/printer.h"
#include "tests/native/loaded_module.h"

namespace tenon::testing {
namespace {

// Only a hang comes near it.
constexpr std::chrono::minutes kProcessorTime{2};

// AVX-512's loops, with its 16 lanes, its register tiles and its VNNI, for the many machines that
// lack it.
const std::string kWideLoopsOnAvx2 = "x86-64-v4's loops on x86-64-v3";

std::string first_check(const graph::Module& module, const CompileOptions& options) {
  const std::string loops = compile_for_trial(module, options, Artifact::Loops);
  const size_t begin = loops.find("check (");
  return loops.substr(begin, loops.find('\n', begin) - begin);
}

std::optional<std::string> run_all(const std::string& bytes,
                                   std::span<const diff::Example> examples) {
  LoadedModule guarded(bytes, {.threads = 3, .guard = true});
  LoadedModule plain(bytes, {.threads = 1});
  for (const diff::Example& example : examples) {
    const std::vector<Tensor> results = guarded.call("main", example.inputs);
    if (auto difference = diff::find_difference(results, example.expected)) return difference;
    if (auto difference =
            diff::find_difference(plain.call("main", example.inputs), results, {0, 0})) {
      return "with one thread and no guard, " + *difference;
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_symptom(std::span<const diff::Example> examples,
                                        const CompileOptions& options, Checks checks) try {
  const std::string bytes = compile_for_trial(examples[0].module, options, Artifact::Module);
  const LoadedModule inspected(bytes, {.inspect_only = true});
  if (inspected.info().selected_variant >= 0) {
    if (auto symptom = run_all(bytes, examples)) return symptom;
  }
  const int64_t checked = inspected.info().variants[0].accesses_checked;
  if (checked == 0 || checks == Checks::Allowed) return std::nullopt;
  return fmt::format("{} accesses are not proved, first {}", checked,
                     first_check(examples[0].module, options));
} catch (const Error& refusal) {
  return refusal.what();
}

std::string describe_reduced(diff::Fault fault, const diff::Trial& trial) {
  diff::reduce(fault, trial);
  const diff::Example reduced = fault.recording.excerpt(fault.selection);
  std::string text = fmt::format("reduced, {}\n{}", fault.symptom, to_string(reduced.module));
  for (const graph::SizeBinding& size : reduced.module.entries[0].sizes) {
    text += fmt::format("{} = {}\n", size.name, reduced.inputs[size.input].at(0).to_int());
  }
  return text;
}

}  // namespace

std::string compile_for_trial(graph::Module module, const CompileOptions& options,
                              Artifact artifact) {
  if (options.targets[0] != kWideLoopsOnAvx2)
    return compile_module(std::move(module), options, artifact);
  const std::vector<optimize::MemoryPlan> plans = optimize_module(module, options);
  CompiledVariant variant =
      lower_and_prove(module, plans, resolve_targets({"x86-64-v4+avx512vnni"})[0]);
  if (artifact == Artifact::Loops) return loops::to_string(variant.lowered.program);
  variant.target = resolve_targets({"x86-64-v3"})[0];
  variant.image = codegen::compile_native(variant.lowered.program, variant.target);
  return write_module(module, {variant});
}

std::span<const std::string> targets() {
  static const std::string all[] = {"x86-64-v3", "x86-64-v4",     "portable",
                                    "x86-64-v2", "aarch64-linux", kWideLoopsOnAvx2};
  return all;
}

::testing::AssertionResult agrees_with_reference(std::span<const diff::Example> examples,
                                                 const std::string& target, CompileOptions options,
                                                 Checks checks) {
  options.targets = {target};
  const auto all_calls = [&](const diff::Example&) {
    return find_symptom(examples, options, checks);
  };
  const auto symptom = diff::isolate(all_calls, kProcessorTime)(examples[0]);
  if (!symptom) return ::testing::AssertionSuccess();

  auto failure = ::testing::AssertionFailure() << "on " << target << ", " << *symptom << "\n";
  const diff::Trial trial = diff::isolate(
      [&](const diff::Example& part) { return find_symptom({&part, 1}, options, checks); },
      kProcessorTime);
  for (const diff::Example& example : examples) {
    const diff::Recording recording(example.module, example.module.entries[0], example.inputs, {});
    if (const auto fault = diff::locate_fault(recording, trial)) {
      return failure << describe_reduced(*fault, trial);
    }
  }
  return failure << to_string(examples[0].module);
}

}  // namespace tenon::testing
