#include <algorithm>
#include <numeric>

#include "tools/runner/commands.h"
#include "tools/runner/open.h"
#include "tools/runner/reports.h"
#include "tools/runner/script.h"
#include "tools/runner/timing.h"

namespace tenon::tools {
namespace {

// Enough for a median when calls are slow, and a bound on memory when they are fast.
constexpr size_t kMinCalls = 3;
constexpr size_t kMaxCalls = 1'000'000;

void measure(const Engine& engine, Call& call, double seconds, Timing& timing) {
  timing.first_call_ms = time_once(call);  // it faults in the arena, and starts the threads
  std::vector<double> times;
  const Stopwatch total;
  while (times.size() < kMinCalls ||
         (times.size() < kMaxCalls && engine.agree(total.milliseconds() < seconds * 1000))) {
    times.push_back(time_once(call));
  }
  std::ranges::sort(times);
  timing.calls = times.size();
  timing.median_ms = std::midpoint(times[(times.size() - 1) / 2], times[times.size() / 2]);
  timing.mean_ms = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  timing.min_ms = times.front();
  timing.max_ms = times.back();
}

std::string to_text(const Timing& timing) {
  return fmt::format(
      "{}: median {} (min {}, max {}) over {} calls\n{} on {} thread{}; loading took {}, the first "
      "call {}",
      timing.function, format_time(timing.median_ms), format_time(timing.min_ms),
      format_time(timing.max_ms), timing.calls, timing.variant, timing.threads,
      timing.threads == 1 ? "" : "s", format_time(timing.load_ms),
      format_time(timing.first_call_ms));
}

// Of several functions the last is timed, and those before it set up the globals.
ExitStatus bench(const Options& options, Engine& engine, Script& script, double load_ms) {
  Timing timing = {
      .variant = engine.variant_name(), .threads = engine.threads(), .load_ms = load_ms};
  const std::vector<Tensor> results =
      script.run(engine, [&](Call& call) { measure(engine, call, options.seconds, timing); });
  if (!engine.is_first_rank()) return ExitStatus::Success;
  timing.function = engine.functions()[script.steps().back().function].name;
  fmt::print("{}\n", options.json ? to_json(timing) : to_text(timing));
  return script.deliver(results);
}

}  // namespace

Command bench_command(const Compiler* compiler) {
  std::vector<std::string_view> flags = run_flags(compiler != nullptr);
  flags.insert(flags.end(), {"--seconds", "--json"});
  return {"bench", "Time repeated calls of a function", flags, [compiler](const Options& options) {
            return with_engine(options, compiler, std::bind_front(bench, std::cref(options)));
          }};
}

}  // namespace tenon::tools
