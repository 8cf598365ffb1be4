#include "tools/profile/limits.h"

#include <algorithm>

#include "driver/pipeline.h"
#include "profile/probes.h"
#include "tools/compiler/toolchain.h"
#include "tools/runner/timing.h"

namespace tenon::tools {
namespace {

constexpr double kFewestBytes = 16 << 10, kMostBytes = 512 << 20;  // the latter is beyond any cache
constexpr double kMillisecondsOfProbe = 80;
constexpr size_t kFewestProbeCalls = 3;

double best_rate(profile::Probe probe, const Options& options) {
  const auto engine =
      load_engine(compile_module(std::move(probe.module), compile_options(options)), options);
  std::vector<Tensor> inputs;
  inputs.emplace_back(kF32, probe.shape);
  const auto call = engine->prepare(0, std::move(inputs), true);
  double best = 0;
  const Stopwatch total;
  for (size_t calls = 0; calls < kFewestProbeCalls || total.milliseconds() < kMillisecondsOfProbe;
       ++calls)
    best = std::max(best, probe.amount / time_once(*call) * 1e3);
  return best;
}

}  // namespace

Limits measure_limits(const Options& options, const Target& target, int threads,
                      double weight_bytes, double other_bytes,
                      const std::map<std::string_view, plan::Factors>& narrow) {
  const Options plain = {.targets = options.targets,
                         .backend = options.backend,
                         .threads = options.threads,
                         .cpus = options.cpus,
                         .max_isa = options.max_isa};
  const auto read_rate = [&](double bytes) {
    return best_rate(profile::read_probe(std::clamp(bytes, kFewestBytes, kMostBytes), threads),
                     plain);
  };
  Limits limits = {best_rate(profile::multiply_add_probe(target, threads), plain),
                   read_rate(weight_bytes), read_rate(other_bytes)};
  for (const auto& [name, factors] : narrow)
    limits.narrow_flops[name] = best_rate(profile::word_dot_probe(target, factors, threads), plain);
  return limits;
}

}  // namespace tenon::tools
