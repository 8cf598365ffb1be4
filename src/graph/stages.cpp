#include "graph/stages.h"

#include <algorithm>
#include <set>

namespace tenon::graph {
namespace {

void require_of_stages(bool holds, std::string_view rule) {
  if (!holds) throw BrokenRule{rule};
}

void verify_links(const Entry& stage, Specialization stages) {
  require_of_stages(stage.name == stages.back().name, "a stage has the name of its entry");
  require_of_stages(stage.inputs.size() == stages[0].inputs.size() + stage.reads.size(),
                    "a stage takes the call's inputs, and then the slots that it reads");
  const std::set<int> written(stage.writes.begin(), stage.writes.end());
  require_of_stages(written.size() == stage.writes.size() &&
                        written.size() == (stage.is_stage ? stage.results.size() : 0),
                    "each result of a stage has a slot of its own");
  require_of_stages(written.empty() || *written.begin() >= 0, "slots are not negative");
  const bool branches = stage.next.size() == 2 && !stage.results.empty() &&
                        stage.results[0].element == kBool && stage.results[0].shape.empty();
  require_of_stages(stage.is_stage ? branches || stage.next.size() == 1 : stage.next.empty(),
                    "a stage has one successor, or two and a condition");
  for (const int next : stage.next)
    require_of_stages(next >= 0 && next < std::ssize(stages), "a stage's successors exist");
}

void verify_slots(Specialization stages) {
  // By stage that can be reached: the slots that every path to it writes, in order.
  std::vector<std::optional<std::vector<int>>> written(stages.size());
  written[0].emplace();
  for (std::set<int> pending = {0}; !pending.empty();) {
    const int number = pending.extract(pending.begin()).value();
    const Entry& stage = stages[number];
    for (const int slot : stage.reads) {
      require_of_stages(std::ranges::binary_search(*written[number], slot),
                        "a slot is written before it is read");
    }
    std::vector<int> after;
    std::ranges::set_union(*written[number], std::set(stage.writes.begin(), stage.writes.end()),
                           std::back_inserter(after));
    const auto is_missing = [&](int slot) { return !std::ranges::binary_search(after, slot); };
    for (const int next : stage.next) {
      if (written[next] && std::erase_if(*written[next], is_missing) == 0) continue;
      if (!written[next]) written[next] = after;
      pending.insert(next);
    }
  }
}

}  // namespace

std::vector<std::vector<Specialization>> specializations(const Module& module) {
  std::vector<std::vector<Specialization>> functions;
  for (auto first = module.entries.begin(), last = first; last != module.entries.end(); ++last) {
    if (last->is_stage) continue;
    if (functions.empty() || functions.back()[0].back().name != last->name)
      functions.emplace_back();
    functions.back().emplace_back(first, last + 1);
    first = last + 1;
  }
  return functions;
}

Entry signature(Specialization stages) {
  Entry entry = stages.back();
  entry.inputs = stages[0].inputs;
  return entry;
}

const EntryCheck* find_dead_end(Specialization stages) {
  for (const EntryCheck& check : stages.back().checks) {
    if (check.is_assumption && check.nonnegative.constant().value_or(0) < 0) return &check;
  }
  return nullptr;
}

std::optional<BrokenRule> find_broken_stage_rule(const Module& module) try {
  require_of_stages(module.entries.empty() || !module.entries.back().is_stage,
                    "an entry follows its stages");
  for (const std::vector<Specialization>& function : specializations(module)) {
    for (const Specialization stages : function) {
      for (const Entry& stage : stages) verify_links(stage, stages);
      verify_slots(stages);
      require_of_stages(stages[0].inputs.size() == function[0][0].inputs.size() &&
                            stages.back().results.size() == function[0].back().results.size(),
                        "entries of one name have as many inputs and results");
    }
  }
  return std::nullopt;
} catch (const BrokenRule& broken) {
  return broken;
}

}  // namespace tenon::graph
