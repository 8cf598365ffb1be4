#include "driver/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "driver/pipeline.h"
#include "graph/printer.h"
#include "loops/printer.h"
#include "support/cancellation.h"
#include "support/compiling.h"

namespace tenon {
namespace {

constexpr std::string_view kEveryPass = "all";

// By LoopPass.
constexpr std::string_view kLoopPassNames[] = {"lower", "legalize", "prove"};

// Every point at which the graph can be printed.
std::vector<GraphPass> graph_steps(const CompileOptions& options = {},
                                   const MemoryTradeoffs& tradeoffs = {}) {
  const GraphPass import = {"import", [](graph::Module&) {}};
  const GraphPass plan = {"plan_memory", optimize::plan_memory};
  return join(join({import}, graph_passes(options, tradeoffs)), {plan});
}

// A pass that runs several times is told apart as simplify:1, simplify:2 and so on.
std::vector<std::string> step_names(Artifact stage) {
  if (stage == Artifact::Loops) return {std::begin(kLoopPassNames), std::end(kLoopPassNames)};
  const std::vector<GraphPass> steps = graph_steps();
  std::map<std::string_view, int> runs;
  std::vector<std::string> names;
  for (const GraphPass& step : steps) {
    const bool repeats = std::ranges::count(steps, step.name, &GraphPass::name) > 1;
    names.push_back(repeats ? fmt::format("{}:{}", step.name, ++runs[step.name])
                            : std::string(step.name));
  }
  return names;
}

// The steps that a listing asks for. If there are several, each is printed under a heading.
class Selection {
 public:
  explicit Selection(const Listing& listing) : names_(step_names(listing.stage)) {
    const std::string& after = listing.after.empty() ? names_.back() : listing.after;
    for (size_t k = 0; k < names_.size(); ++k) {
      if (after == kEveryPass || after == names_[k] || names_[k].starts_with(after + ':'))
        steps_.push_back(k);
    }
    if (!steps_.empty()) return;
    fail({}, "there is no pass '{}' over the {}; expected {}, or one of {}", after,
         listing.stage == Artifact::Graph ? "graph" : "loops", kEveryPass, fmt::join(names_, ", "));
  }

  const std::vector<size_t>& steps() const { return steps_; }

  void append(std::string& text, size_t step, const std::string& ir) const {
    if (steps_.size() > 1)
      text += fmt::format("{}// after {}\n", text.empty() ? "" : "\n", names_[step]);
    text += ir;
  }

 private:
  std::vector<std::string> names_;
  std::vector<size_t> steps_;
};

// Stops at the last step that is asked for, so that a fault in a later pass hides nothing.
std::string list_graph(graph::Module module, const Listing& listing,
                       const CompileOptions& options) {
  const Selection selection(listing);
  const std::vector<GraphPass> steps = graph_steps(options, choose_tradeoffs(module, options));
  std::string text;
  for (size_t k = 0; k <= selection.steps().back(); ++k) {
    stop_if_cancelled();
    if (!steps[k].is_enabled) continue;
    steps[k].run(module);
    if (std::ranges::binary_search(selection.steps(), k))
      selection.append(text, k, to_string(module, {.whole_constants = listing.whole_constants}));
  }
  if (text.empty()) fail({}, "the pass {} does not run with these options", listing.after);
  return text;
}

std::string list_loops(graph::Module module, const Listing& listing,
                       const CompileOptions& options) {
  const Selection selection(listing);
  const std::vector<optimize::MemoryPlan> plans = optimize_module(module, options);
  std::string text;
  for (const Target& target : targets_of(options)) {
    for (const size_t step : selection.steps()) {
      const CompiledVariant variant =
          lower_and_prove(module, plans, target, static_cast<LoopPass>(step));
      selection.append(text, step, to_string(variant.lowered.program));
    }
  }
  return text;
}

}  // namespace

void validate(const Listing& listing) {
  if (listing.whole_constants && listing.stage != Artifact::Graph)
    fail({}, "only the graph can be emitted with whole constants");
  if (listing.after.empty()) return;
  if (listing.stage != Artifact::Graph && listing.stage != Artifact::Loops)
    fail({}, "only the graph and the loops can be emitted after a pass");
  const Selection known(listing);
}

std::string emit(std::vector<ProgramSource> programs, const Listing& listing,
                 const CompileOptions& options) {
  validate(listing);
  if (listing.after.empty() && !listing.whole_constants)
    return compile(std::move(programs), options, listing.stage);
  const Compiling compiling;
  const auto list = listing.stage == Artifact::Graph ? list_graph : list_loops;
  return list(read_programs(std::move(programs), options), listing, options);
}

}  // namespace tenon
