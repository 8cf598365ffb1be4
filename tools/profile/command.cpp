#include "tools/profile/command.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "driver/pipeline.h"
#include "embed/weights.h"
#include "profile/narrow_products.h"
#include "profile/sites.h"
#include "support/line_index.h"
#include "tools/compiler/toolchain.h"
#include "tools/data/files.h"
#include "tools/profile/limits.h"
#include "tools/profile/recorder.h"
#include "tools/runner/script.h"
#include "tools/runner/timing.h"

namespace tenon::tools {
namespace {

constexpr size_t kFewestCalls = 3, kMostCalls = 101;

// A program that was compiled with marks, and what explains them.
struct MarkedProgram {
  MarkedProgram(std::vector<ProgramSource> sources, const Options& options,
                const tenon_weights& weights) {
    CompileOptions how = compile_options(options, &weights);
    how.allow_stubs = true;
    fit_to_this_machine(how, &weights);
    const std::vector<Target> targets = targets_of(how);
    if (targets.size() > 1) throw UsageError("a profile is of one target");
    target = targets[0];
    module = read_programs(std::move(sources), how);
    plans = optimize_module(module, how);
    sites = profile::mark_sites(module);
    std::vector variants = {lower_and_prove(module, plans, target)};
    profile::find_kernels(variants[0].lowered, sites);
    generate_code(variants[0]);
    file = write_module(module, variants);
  }

  // Sizes as these inputs make them. Each stage of a function has its own symbols for them.
  profile::Measure measure_for(const std::string& function,
                               const std::vector<Tensor>& inputs) const {
    std::map<Symbol, int64_t> known;
    for (const graph::Entry& entry : module.entries) {
      if (entry.name != function) continue;
      for (const auto& [symbol, name, input, axis] : entry.sizes) {
        if (input >= std::ssize(inputs) || axis.value_or(-1) >= std::ssize(inputs[input].shape()) ||
            (!axis && inputs[input].size() != 1))
          continue;
        known[symbol] = axis ? inputs[input].shape()[*axis] : inputs[input].at(0).to_int();
      }
    }
    return [known](const Dim& size) -> double {
      if (!std::ranges::all_of(size.symbols(), [&](Symbol each) { return known.contains(each); }))
        return NAN;
      return static_cast<double>(size.evaluate([&](Symbol each) { return known.at(each); }));
    };
  }

  Target target;
  graph::Module module;
  std::vector<optimize::MemoryPlan> plans;
  std::vector<profile::Site> sites;
  std::string file;
};

// The call of median length, and how many there were.
std::pair<Recording, size_t> record_typical_call(const Engine& engine, Recorder& recorder,
                                                 Call& call, double seconds) {
  call.run();  // it faults in the arena, and starts the threads
  std::multimap<double, Recording> by_length;
  const Stopwatch total;
  while (by_length.size() < kFewestCalls ||
         (by_length.size() < kMostCalls && engine.agree(total.milliseconds() < seconds * 1e3))) {
    const Stopwatch watch;
    Recording recording = recorder.record(call);
    by_length.emplace(watch.milliseconds(), std::move(recording));
  }
  return {std::move(std::next(by_length.begin(), std::ssize(by_length) / 2)->second),
          by_length.size()};
}

std::string describe_result(const graph::Function& function, const graph::Op& op,
                            const profile::Measure& measure) {
  if (op.results.empty()) return "";
  const graph::Type& type = function.type(op.results[0]);
  std::string text;
  for (const Dim& size : type.shape)
    text += std::isnan(measure(size)) ? "?x" : fmt::format("{:.0f}x", measure(size));
  return text + to_string(type.element);
}

// A product is named by its own place, and not by that of the last op fused with it.
Location place_of(const graph::Op& op) {
  if (!op.is<graph::Fusion>()) return op.location;
  const auto& members = op.regions[0].ops;
  const auto main = std::ranges::find_if(members, [](const graph::Op& member) {
    return member.is<graph::Dot, graph::Winograd, graph::WinogradGradient, graph::Attention,
                     graph::AttentionGradient, graph::Reduce>();
  });
  return main != members.end() ? main->location : op.location;
}

void add_kernels(Report& report, const MarkedProgram& program, const Recording& recording,
                 const profile::Measure& measure) {
  LineIndex lines;
  std::vector<std::string> locations(program.sites.size());
  std::map<std::string, std::pair<KernelTotal, double>>
      by_name;  // with the time of its slowest site
  for (size_t i = 0; i < program.sites.size(); ++i) {
    const auto& [id, op, is_return, name, plan] = program.sites[i];
    if (name.empty() || recording.launches[i] == 0) continue;
    const Location place = place_of(op);
    locations[i] = lines.users_name(place);
    const graph::Function& function = program.module.function(id);
    auto& [total, slowest] = by_name[name];
    if (recording.seconds[i] >= slowest) {
      slowest = recording.seconds[i];
      total = {name,           locations[i],  describe_result(function, op, measure),
               total.launches, total.seconds, total.work};
    }
    total.launches += recording.launches[i];
    total.seconds += recording.seconds[i];
    profile::Work work =
        profile::count_work(function, program.plans[static_cast<size_t>(id)], op, measure);
    if (plan && op.is<graph::Fusion>())
      profile::count_narrow_products(work, function, op, *plan, program.target, measure);
    total.work.add(work, recording.launches[i]);
  }
  for (auto& [name, kernel] : by_name) report.kernels.push_back(std::move(kernel.first));
  std::ranges::sort(report.kernels, std::greater(), &KernelTotal::seconds);

  std::map<std::string_view, size_t> numbers;
  for (const KernelTotal& kernel : report.kernels) numbers.emplace(kernel.name, numbers.size());
  const std::vector<double> arena =
      profile::trace_arena(program.plans, program.sites, recording.visits, measure);
  for (size_t i = 0; i < recording.visits.size(); ++i) {
    const uint32_t site = recording.visits[i];
    if (program.sites[site].name.empty()) continue;
    report.launches.push_back({numbers.at(program.sites[site].name), locations[site],
                               recording.starts[i], recording.starts[i + 1] - recording.starts[i],
                               arena[i]});
  }
}

// Weights come round once in a call. Other tensors are used soon after they are made.
Limits limits_for(const Report& report, const Options& options, const MarkedProgram& program) {
  double weights = 0, others = 0;
  for (const graph::WeightInfo& weight : program.module.weights)
    weights += static_cast<double>(weight.type.stored_bytes().offset());
  double read = 0;
  std::map<std::string_view, plan::Factors> narrow;
  for (const KernelTotal& kernel : report.kernels) {
    for (const auto& [name, part] : kernel.work.narrow) narrow.emplace(name, part.factors);
    if (std::isnan(kernel.work.bytes())) continue;
    read += kernel.work.weight_bytes;
    others = std::max(others, kernel.work.other_bytes / static_cast<double>(kernel.launches));
  }
  return measure_limits(options, program.target, report.threads, std::min(weights, read), others,
                        narrow);
}

void save(const Report& report, const Options& options) {
  std::vector<OutputFile> files;
  if (!options.trace_file.empty()) files.push_back({options.trace_file, to_trace(report)});
  if (!options.html_file.empty()) files.push_back({options.html_file, to_html(report)});
  write_files(files);
}

void check_usage(const Options& options) {
  if (options.backend == Backend::Reference)
    throw UsageError("the reference back end has no kernels to profile");
  if (!options.trace_file.empty() && options.trace_file == options.html_file)
    throw UsageError("--trace and --html name the same file");
}

// Of several functions the last is profiled, and those before it set up the globals.
ExitStatus profile_marked(const MarkedProgram& program, const Options& options,
                          const tenon_weights& weights, ScriptReader& scripts, bool may_repeat) {
  refuse_to_overwrite_inputs(options.trace_file);
  refuse_to_overwrite_inputs(options.html_file);
  Recorder recorder(program.sites.size());
  const std::unique_ptr<Engine> engine = load_engine(program.file, options, &weights);
  Report report = {.variant = engine->variant_name(), .threads = engine->threads()};

  Script script = scripts.read(*engine, may_repeat);
  report.function = engine->functions()[script.steps().back().function].name;
  const profile::Measure measure =
      program.measure_for(report.function, script.steps().back().inputs);
  Recording recording;
  const std::vector<Tensor> results = script.run(*engine, [&](Call& call) {
    std::tie(recording, report.calls) =
        record_typical_call(*engine, recorder, call, options.seconds);
  });
  if (!engine->is_first_rank()) return ExitStatus::Success;
  add_kernels(report, program, recording, measure);
  report.limits = limits_for(report, options, program);
  save(report, options);
  if (options.trace_file != "-" && options.html_file != "-") fmt::print("{}", to_text(report));
  return script.deliver(results);
}

ExitStatus profile_program(const Options& options) {
  check_usage(options);
  const Owned<tenon_weights> weights = open_weights(options.params);
  ScriptReader scripts(options);
  ExitStatus status = ExitStatus::Success;
  const auto attempt = [&](std::vector<ProgramSource> sources, bool may_repeat) {
    const MarkedProgram program(std::move(sources), options, *weights);
    status = profile_marked(program, options, *weights, scripts, may_repeat);
  };
  Toolchain().specializing(read_sources(options, weights.get()), options, *weights, attempt);
  return status;
}

}  // namespace

Command profile_command() {
  return {"profile", "Show where the time of a call goes, kernel by kernel",
          join(run_flags(true), {"--seconds", "--trace", "--html"}), profile_program};
}

}  // namespace tenon::tools
