#include "import/common/split_stages.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "graph/analysis.h"
#include "graph/clone.h"
#include "graph/sizes.h"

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
  Splitter(const Entry& whole, const Function& function, StageGraph graph, Module& module)
      : whole_(whole),
        function_(function),
        graph_(std::move(graph)),
        module_(module),
        parts_(graph_.stages.size()),
        hosts_(ops().size()) {
    survey_ops();
    for (const StageGraph::Read& read : graph_.reads) slots_[read.value] = read.slot;
    for (size_t stage = 0; stage < parts_.size(); ++stage) choose_ops(stage);
  }

  void add_entries() {
    for (size_t stage = 0; stage < parts_.size(); ++stage) add_entry(stage);
  }

 private:
  struct Part {
    std::set<size_t> ops;
    std::set<Value> reads;
  };

  const std::vector<Op>& ops() const { return function_.body.ops; }
  bool is_last(size_t stage) const { return stage + 1 == parts_.size(); }

  // Each stage makes the cheap values for itself, so that a weight stays a weight and a broadcast
  // stays small.
  void survey_ops() {
    ValueMap<bool> is_fixed;
    for (size_t stage = 0, i = 0; i < ops().size(); ++i) {
      while (i >= graph_.stages[stage].end) ++stage;
      scopes_.push_back(graph_.stages[stage].scope);
      bool is_of_constants = true;
      for_each_use(ops()[i], [&](Value value) { is_of_constants &= is_fixed[value]; });
      is_cheap_.push_back(is_of_constants || ops()[i].is<graph::View>());
      for (const Value result : ops()[i].results) {
        is_fixed[result] = is_of_constants;
        makers_[result] = i;
      }
    }
  }

  bool is_within(size_t scope, size_t outer) const {
    while (scope > outer) scope = graph_.scopes[scope].outer;
    return scope == outer;
  }

  std::vector<StageGraph::Size> sizes_of(size_t stage) const {
    std::vector<StageGraph::Size> sizes;
    std::ranges::copy_if(graph_.sizes, std::back_inserter(sizes), [&](const auto& size) {
      return size.first_stage <= stage && is_within(graph_.stages[stage].scope, size.scope);
    });
    return sizes;
  }

  // What a branch or a loop needs from outside is made before it.
  size_t host_for(size_t op, size_t stage) const {
    while (graph_.stages[stage].scope != scopes_[op]) {
      TENON_ASSERT(graph_.stages[stage].scope != 0);
      stage = graph_.scopes[graph_.stages[stage].scope].opener;
    }
    return stage;
  }

  void choose_ops(size_t stage) {
    for (const StageGraph::Size& size : sizes_of(stage)) parts_[stage].reads.insert(size.source);
    for (size_t i = stage > 0 ? graph_.stages[stage - 1].end : 0; i < graph_.stages[stage].end;
         ++i) {
      if (asserts(ops()[i])) run_in(stage, i);
    }
    for (const Value value : results_of(stage)) wanted_.emplace_back(stage, value);
    while (!wanted_.empty()) {
      const auto [user, value] = wanted_.back();
      wanted_.pop_back();
      provide(user, value);
    }
  }

  void run_in(size_t stage, size_t op) {
    if (!parts_[stage].ops.insert(op).second) return;
    hosts_[op] = stage;
    for_each_use(ops()[op], [&](Value value) { wanted_.emplace_back(stage, value); });
  }

  void provide(size_t stage, Value value) {
    if (const std::optional<size_t> op = makers_[value]) {
      if (is_cheap_[*op]) return run_in(stage, *op);
      const size_t host = hosts_[*op].value_or(host_for(*op, stage));
      run_in(host, *op);
      if (host == stage) return;
      if (!slots_[value]) {
        slots_[value] = graph_.slot_count;
        graph_.stages[host].writes.push_back({graph_.slot_count++, value});
      }
    }
    if (slots_[value]) parts_[stage].reads.insert(value);
  }

  Values results_of(size_t stage) const {
    if (is_last(stage)) return function_.body.results;
    Values results;
    for (const StageGraph::Write& write : graph_.stages[stage].writes)
      results.push_back(write.value);
    return results;
  }

  Port port_of(Value value) const {
    return {"", function_.type(value).element, function_.type(value).shape};
  }

  Entry entry_of(size_t stage) const {
    Entry entry = whole_;
    entry.function = static_cast<graph::FunctionId>(module_.functions.size());
    const std::set<Value>& reads = parts_[stage].reads;
    for (const Value value : reads) {
      entry.inputs.push_back(port_of(value));
      entry.reads.push_back(slots_[value].value());
    }
    for (const StageGraph::Size& size : sizes_of(stage)) {
      const auto input =
          std::ssize(whole_.inputs) + std::distance(reads.begin(), reads.find(size.source));
      entry.sizes.push_back({size.symbol, size.name, static_cast<int>(input), size.axis});
    }
    for (size_t scope = 0; scope < graph_.scopes.size(); ++scope) {
      if (is_within(graph_.stages[stage].scope, scope))
        entry.checks = join(std::move(entry.checks), graph_.scopes[scope].checks);
    }
    if (is_last(stage)) return entry;
    entry.is_stage = true;
    entry.next = graph_.stages[stage].next;
    entry.results.clear();
    for (const StageGraph::Write& write : graph_.stages[stage].writes) {
      entry.results.push_back(port_of(write.value));
      entry.writes.push_back(write.slot);
    }
    return entry;
  }

  void add_entry(size_t stage) {
    const auto first_global = function_.body.parameters.end() - std::ssize(whole_.globals);
    Values parameters(function_.body.parameters.begin(), first_global);
    parameters.insert(parameters.end(), parts_[stage].reads.begin(), parts_[stage].reads.end());
    const Values globals(first_global, function_.body.parameters.end());

    Function part = {.name = whole_.name};
    Cloner cloner(function_, part);
    for (const Value value : join(parameters, globals))
      cloner.map(value, part.body.parameters.emplace_back(part.new_value(function_.type(value))));
    for (const size_t op : parts_[stage].ops) part.body.ops.push_back(cloner.clone(ops()[op]));
    part.body.results =
        cloner.copies_of(join(results_of(stage), is_last(stage) ? Values() : globals));

    Entry entry = entry_of(stage);
    give_own_symbols(entry, part);
    module_.functions.push_back(std::move(part));
    module_.entries.push_back(std::move(entry));
  }

  // The compiler assumes all checks everywhere. One that waits for a later stage, or belongs to
  // another branch, must not be taken to say anything about this one's sizes.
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
    for (graph::EntryCheck& check : std::exchange(entry.checks, {})) {
      is_bound = true;
      check.nonnegative = rename(check.nonnegative);
      std::ranges::transform(check.details, check.details.begin(), rename);
      if (is_bound) entry.checks.push_back(std::move(check));
    }
  }

  const Entry& whole_;
  const Function& function_;
  StageGraph graph_;
  Module& module_;
  std::vector<Part> parts_;  // by stage
  // By op: the scope in which it was built, and the stage in which it runs.
  std::vector<size_t> scopes_;
  std::vector<std::optional<size_t>> hosts_;
  std::vector<bool> is_cheap_;
  ValueMap<std::optional<size_t>> makers_;
  ValueMap<std::optional<int>> slots_;
  std::vector<std::pair<size_t, Value>> wanted_;  // by a stage
};

}  // namespace

void split_stages(Entry whole, Function function, StageGraph graph, Module& module) {
  if (graph.stages.size() > 1)
    return Splitter(whole, function, std::move(graph), module).add_entries();
  whole.checks = std::move(graph.scopes[0].checks);
  whole.function = static_cast<graph::FunctionId>(module.functions.size());
  module.functions.push_back(std::move(function));
  module.entries.push_back(std::move(whole));
}

}  // namespace tenon::importing
