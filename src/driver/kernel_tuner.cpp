// Searches the automatic schedule's choices by measurement. Machines drift, so a candidate is only
// ever timed in turns with the best so far, and judged by the ratio.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <random>

#include "driver/kernel_runner.h"
#include "driver/targets.h"
#include "kernel/emit/signature.h"
#include "kernel/places.h"
#include "kernel/schedule/automatic.h"
#include "kernel/schedule/steps.h"
#include "kernel/temporary_symbols.h"
#include "support/large_stack.h"

namespace tenon::kernel {
namespace {

// One turn calls for at least this long.
constexpr double kTurnSeconds = 0.004;
// After so many turns, a candidate goes on only if its median ratio is below the limit.
struct Hurdle {
  size_t turns;
  double limit;
};
constexpr auto kHurdles = std::to_array<Hurdle>({{1, 1.6}, {3, 1.06}, {7, 1.0}, {21, 0.99}});
// This many draws in a row that are nothing new mean that the space is used up.
constexpr int kMostRepeats = 2000;

// Floats are near 1, so that none is subnormal or overflows; integers are 0 or 1, since they may
// index.
std::vector<tenon::Tensor> make_inputs(const Plan& plan, const Substitution& sizes,
                                       std::mt19937_64& random) {
  std::vector<tenon::Tensor> inputs;
  for (const Expr& input : plan.inputs) {
    const Storage stored = storage_of(input->array ? input->array->type : input->type);
    if (!input->array) {
      inputs.emplace_back(Scalar::from_int(stored.element, sizes.at(input->free[0]).offset()));
      continue;
    }
    std::vector<int64_t> shape = static_shape(substitute(input->array->shape, sizes)).value();
    if (stored.words > 1) shape.push_back(stored.words);
    tenon::Tensor& tensor = inputs.emplace_back(stored.element, shape);
    if (input->array->type.is_signed() && input->array->type.bits == 1) continue;  // it has no 1
    for (int64_t k = 0; k < tensor.size(); k += stored.words) {
      tensor.set(
          k, Scalar::from_double(stored.element, std::uniform_real_distribution(0.5, 1.5)(random)));
    }
  }
  return inputs;
}

class Tuner {
 public:
  Tuner(const Plan& plan, const TuneOptions& options)
      : plan_(plan),
        options_(options),
        random_(options.seed),
        sizes_(fix_sizes(plan, options.sizes)),
        inputs_(make_inputs(plan, sizes_, random_)) {}

  Plan run() {
    Candidate best = draw({});
    seen_.insert(best.plan.steps);
    Runner champion(best.plan, options_.threads);
    champion.call(inputs_, results_);
    best_seconds_ = turn(champion);
    for (int repeats = 0; report(), repeats < kMostRepeats && !is_late(); ++repeats) {
      Candidate candidate = draw(mutated(best.choices, repeats));
      if (!seen_.insert(candidate.plan.steps).second) continue;
      repeats = 0;
      Runner challenger(candidate.plan, options_.threads);
      if (!beats(challenger, champion)) continue;
      best = std::move(candidate);
      champion = std::move(challenger);
    }
    best.symbols->keep();
    return best.plan;
  }

 private:
  struct Candidate {
    Choices choices;
    Plan plan;
    std::unique_ptr<TemporarySymbols> symbols = std::make_unique<TemporarySymbols>();
  };

  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  bool is_late() const { return elapsed() >= options_.seconds; }
  void report() const {
    if (options_.progress)
      options_.progress(elapsed(), static_cast<int>(seen_.size()), best_seconds_);
  }

  Candidate draw(const std::map<std::string, size_t>& taken) const {
    Candidate drawn = {{.taken = taken, .sizes = sizes_}};
    run_on_large_stack([&] {
      drawn.symbols->collect(
          [&] { drawn.plan = schedule_automatically(plan_, target_, drawn.choices); });
    });
    return drawn;
  }

  // Mostly one change; more as the neighbours run out.
  std::map<std::string, size_t> mutated(const Choices& from, int repeats) {
    std::map<std::string, size_t> taken = from.taken;
    if (from.offered.empty()) return taken;
    for (int changes = 1 + std::geometric_distribution(0.55)(random_) + repeats / 4;
         changes-- > 0;) {
      const auto& [name, count] = *std::next(
          from.offered.begin(), static_cast<std::ptrdiff_t>(random_() % from.offered.size()));
      taken[name] = (taken[name] + 1 + random_() % (count - 1)) % count;
    }
    return taken;
  }

  double turn(Runner& runner) {
    double least = INFINITY;
    for (const double end = elapsed() + kTurnSeconds; least == INFINITY || elapsed() < end;)
      least = std::min(least, runner.call(inputs_, results_));
    return least;
  }

  bool beats(Runner& challenger, Runner& champion) {
    challenger.call(inputs_, results_);
    std::vector<double> ratios;
    for (const Hurdle& hurdle : kHurdles) {
      while (ratios.size() < hurdle.turns) {
        if (is_late()) return false;
        const double own = turn(challenger);
        const double other = turn(champion);
        best_seconds_ = std::min({best_seconds_, own, other});
        ratios.push_back(own / other);
      }
      std::ranges::sort(ratios);
      if (ratios[ratios.size() / 2] >= hurdle.limit) return false;
    }
    return true;
  }

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const Plan& plan_;
  const TuneOptions& options_;
  const Target target_ = resolve_targets({}, "")[0];
  std::mt19937_64 random_;
  Substitution sizes_;
  std::vector<tenon::Tensor> inputs_, results_;
  std::set<std::vector<Step>> seen_;
  double best_seconds_ = 0;
};

}  // namespace

Schedule tune(const Schedule& schedule, const TuneOptions& options, const Where& where) {
  return located(where, [&] {
    if (!std::isfinite(options.seconds) || options.seconds < 0)
      fail({}, "the time to tune for is {} seconds", options.seconds);
    const Plan plain = on_large_stack([&] { return without_loop_steps(schedule.state()); });
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): its state changes
    Schedule tuned = schedule;
    tuned.state().plan = Tuner(plain, options).run();
    return tuned;
  });
}

}  // namespace tenon::kernel
