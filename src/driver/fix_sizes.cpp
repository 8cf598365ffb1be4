#include "driver/fix_sizes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "graph/entry_check.h"
#include "graph/sizes.h"
#include "graph/stages.h"

namespace tenon {
namespace {

using SizeValues = std::map<std::string, int64_t>;

// The others are measured.
bool is_from_caller(const graph::SizeBinding& size, const graph::Entry& entry) {
  return size.input + entry.reads.size() < entry.inputs.size();
}

void require_known_sizes(const graph::Module& module, const SizeValues& values) {
  std::set<std::string> known;
  for (const graph::Entry& entry : module.entries) {
    for (const graph::SizeBinding& size : entry.sizes) {
      if (is_from_caller(size, entry)) known.insert(size.name);
    }
  }
  for (const auto& [name, value] : values) {
    if (known.contains(name)) continue;
    fail({}, "there is no symbolic size '{}'; the program has {}", name,
         known.empty() ? "none" : fmt::to_string(fmt::join(known, ", ")));
  }
}

// A size that is an input's value keeps a binding, only so that a call must give that value.
void unbind_sizes(graph::Entry& entry, const SizeValues& values, graph::Module& module,
                  std::map<Symbol, Dim>& fixed) {
  for (graph::SizeBinding size : std::exchange(entry.sizes, {})) {
    const auto value = values.find(size.name);
    if (value != values.end() && is_from_caller(size, entry)) {
      fixed[size.symbol] = value->second;
      if (size.axis) continue;
      const Dim given = size.symbol = module.new_size();
      const std::string message =
          fmt::format("{} is {{0}}, and was fixed at {}", size.name, value->second);
      for (const Dim& margin : {given - value->second, value->second - given})
        entry.checks.push_back({margin, message, {given}});
    }
    entry.sizes.push_back(std::move(size));
  }
}

// Of the stages that every call runs.
void require_checks_can_pass(graph::Specialization stages, const SizeValues& values) {
  for (const graph::Entry& stage : stages) {
    for (const graph::EntryCheck& check : stage.checks) {
      if (check.nonnegative.constant().value_or(0) >= 0) continue;
      if (check.is_assumption) return;
      std::vector<std::string> settings;
      for (const auto& [name, value] : values)
        settings.push_back(fmt::format("{}={}", name, value));
      fail({}, "no call of {} can have {}: {}", stage.name, fmt::join(settings, " and "),
           graph::describe(check));
    }
    if (stage.next != std::vector{static_cast<int>(&stage - stages.data()) + 1}) return;
  }
}

}  // namespace

void fix_sizes(graph::Module& module, const SizeValues& values) {
  if (values.empty()) return;
  require_known_sizes(module, values);
  std::map<Symbol, Dim> fixed;
  for (graph::Entry& entry : module.entries) unbind_sizes(entry, values, module, fixed);
  const auto fix = [&](const Dim& dim) {
    return dim.substitute([&](Symbol symbol) {
      return fixed.contains(symbol) ? std::optional(fixed.at(symbol)) : std::nullopt;
    });
  };
  const auto fix_all = [&](std::vector<Dim>& dims) {
    std::ranges::transform(dims, dims.begin(), fix);
  };
  for (graph::Entry& entry : module.entries) {
    for (graph::EntryCheck& check : entry.checks) {
      check.nonnegative = fix(check.nonnegative);
      fix_all(check.details);
    }
    std::erase_if(entry.checks, [](const graph::EntryCheck& check) {
      return check.nonnegative.constant().value_or(-1) >= 0;
    });
  }
  for (const auto& function : graph::specializations(module)) {
    if (function.size() == 1) require_checks_can_pass(function[0], values);
  }
  for (graph::Entry& entry : module.entries) {
    for (graph::Port& port : entry.inputs) fix_all(port.shape);
    for (graph::Port& port : entry.results) fix_all(port.shape);
  }
  for (graph::Function& function : module.functions) graph::change_dims(function, fix);
}

}  // namespace tenon
