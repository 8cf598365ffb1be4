#include "import/common/stages.h"

#include <algorithm>
#include <map>
#include <ranges>

#include <utility>
#include "graph/analysis.h"
#include "graph/clone.h"
#include "graph/sizes.h"
#include "support/diagnostics.h"

namespace tenon::importing {
namespace {

using graph::Cloner;
using graph::Entry;
using graph::Function;
using graph::Module;
using graph::Op;
using graph::Port;
using graph::ValueMap;

class Splitter {
 public:
  Splitter(const Entry& whole, const Function& function,
           const std::vector<Measurement>& measurements, Module& module)
      : whole_(whole),
        function_(function),
        measurements_(measurements),
        module_(module),
        ops_(measurements.size() + 1),
        results_(ops_.size()) {
    find_cheap_values();
    for (size_t stage = 0; stage < measurements.size(); ++stage) {
      for (const MeasuredSize& size : measurements[stage]) results_[stage].push_back(size.value);
    }
    results_.back() = function.body.results;
    for (size_t stage = 0; stage < ops_.size(); ++stage) choose_ops(stage);
  }

  void add_entries() {
    for (size_t stage = 0; stage < ops_.size(); ++stage) add_entry(stage);
  }

 private:
  // Each stage makes these for itself, so that a weight stays a weight and a broadcast stays small.
  void find_cheap_values() {
    ValueMap<bool> varies;
    for (const Value parameter : function_.body.parameters) varies[parameter] = true;
    for (const Op& op : function_.body.ops) {
      bool reads_inputs = false;
      for_each_use(op, [&](Value value) { reads_inputs |= varies[value]; });
      for (const Value result : op.results) {
        varies[result] = reads_inputs;
        is_cheap_[result] = !reads_inputs || op.is<graph::View>();
      }
    }
  }

  // Ops are in the order of the model, and a measurement gives sizes only to those that follow it.
  bool is_ready(const Op& op, size_t stage) const {
    return stage == measurements_.size() || op.results[0] < measurements_[stage][0].value;
  }

  // Walks back from the stage's results. What an earlier stage has made becomes a result of that.
  void choose_ops(size_t stage) {
    ValueMap<bool> is_needed;
    for (const Value result : results_[stage]) is_needed[result] = true;
    for (const Op& op : std::views::reverse(function_.body.ops)) {
      // A check runs as soon as it can, so that what it refuses gives no size to a later stage.
      const bool is_due = asserts(op) && !stage_of_.contains(&op) && is_ready(op, stage);
      if (!is_due &&
          std::ranges::none_of(op.results, [&](Value result) { return is_needed[result]; }))
        continue;
      const auto [made, is_new] = stage_of_.try_emplace(&op, stage);
      if (is_new || is_cheap_[op.results[0]]) {
        ops_[stage].push_back(&op);
        for_each_use(op, [&](Value value) { is_needed[value] = true; });
        continue;
      }
      Values& kept = results_[made->second];
      for (const Value result : op.results) {
        if (is_needed[result] && std::ranges::count(kept, result) == 0) kept.push_back(result);
      }
    }
  }

  Port port_of(Value value) const {
    return {"", function_.type(value).element, function_.type(value).shape};
  }

  void add_entry(size_t stage) {
    const bool is_last = stage + 1 == ops_.size();
    Entry entry = {.name = whole_.name,
                   .function = static_cast<graph::FunctionId>(module_.functions.size()),
                   .inputs = whole_.inputs,
                   .results = is_last ? whole_.results : std::vector<Port>(),
                   .globals = whole_.globals,
                   .sizes = whole_.sizes,
                   .is_stage = !is_last};
    const auto first_global = function_.body.parameters.end() - std::ssize(whole_.globals);
    Values parameters(function_.body.parameters.begin(), first_global);
    const Values globals(first_global, function_.body.parameters.end());
    for (size_t earlier = 0; earlier < stage; ++earlier) {
      int input = static_cast<int>(entry.inputs.size());
      for (const MeasuredSize& size : measurements_[earlier])
        entry.sizes.push_back({size.symbol, size.name, input++});
      for (const Value value : results_[earlier]) entry.inputs.push_back(port_of(value));
      parameters = join(std::move(parameters), results_[earlier]);
    }
    while (whole_.inputs.size() + entry.reads.size() < entry.inputs.size())
      entry.reads.push_back(static_cast<int>(entry.reads.size()));
    for (size_t i = 0; !is_last && i < results_[stage].size(); ++i) {
      entry.results.push_back(port_of(results_[stage][i]));
      entry.writes.push_back(static_cast<int>(entry.reads.size() + i));
    }
    if (!is_last) entry.next = {static_cast<int>(stage) + 1};

    Function part = {.name = entry.name};
    Cloner cloner(function_, part);
    for (const Value value : join(parameters, globals))
      cloner.map(value, part.body.parameters.emplace_back(part.new_value(function_.type(value))));
    for (const Op* op : std::views::reverse(ops_[stage]))
      part.body.ops.push_back(cloner.clone(*op));
    part.body.results =
        cloner.copies_of(is_last ? results_[stage] : join(results_[stage], globals));

    give_own_symbols(entry, part);
    module_.functions.push_back(std::move(part));
    module_.entries.push_back(std::move(entry));
  }

  // The compiler assumes all checks everywhere. One that waits for a later stage must not be taken
  // to say anything about this one's sizes.
  void give_own_symbols(Entry& entry, Function& part) {
    std::map<Symbol, Dim> renamed;
    for (graph::SizeBinding& size : entry.sizes) {
      const Symbol own = module_.new_size();
      renamed[std::exchange(size.symbol, own)] = own;
    }
    bool is_bound = true;
    const auto rename = [&](const Dim& dim) {
      return dim.substitute([&](Symbol symbol) -> std::optional<Dim> {
        if (renamed.contains(symbol)) return renamed.at(symbol);
        is_bound &= symbol.kind != Symbol::Size;
        return std::nullopt;
      });
    };
    change_dims(part, rename);
    for (std::vector<Port>* ports : {&entry.inputs, &entry.results}) {
      for (Port& port : *ports) std::ranges::transform(port.shape, port.shape.begin(), rename);
    }
    TENON_ASSERT(is_bound);
    for (graph::EntryCheck check : whole_.checks) {
      is_bound = true;
      check.nonnegative = rename(check.nonnegative);
      std::ranges::transform(check.details, check.details.begin(), rename);
      if (is_bound) entry.checks.push_back(std::move(check));
    }
  }

  const Entry& whole_;
  const Function& function_;
  const std::vector<Measurement>& measurements_;
  Module& module_;
  ValueMap<bool> is_cheap_;
  std::map<const Op*, size_t> stage_of_;
  std::vector<std::vector<const Op*>> ops_;  // of each stage, last first
  std::vector<Values> results_;              // of each stage, its sizes first
};

}  // namespace

MeasuredSize measured_size(Expr scalar, std::string name, Module& module, Sizes& sizes) {
  const Expr size = maximum(minimum(scalar, kBeyondAnySize), -kBeyondAnySize);
  const Symbol symbol = module.new_size();
  sizes.add_measured(symbol);
  return {symbol, size.value(), std::move(name)};
}

void add_in_stages(Entry whole, Function function, const std::vector<Measurement>& measurements,
                   Module& module) {
  if (!measurements.empty()) return Splitter(whole, function, measurements, module).add_entries();
  whole.function = static_cast<graph::FunctionId>(module.functions.size());
  module.functions.push_back(std::move(function));
  module.entries.push_back(std::move(whole));
}

}  // namespace tenon::importing
