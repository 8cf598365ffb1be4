// Chooses a schedule by rules. Where a rule cannot know what is best it offers a choice, and the
// tuner searches among those.
#pragma once

#include "kernel/schedule/plan.h"
#include "support/target.h"

namespace tenon::kernel {

struct Choices {
  std::map<std::string, size_t> taken;    // by name; the first option, unless it says otherwise
  std::map<std::string, size_t> offered;  // how many options each had, as a schedule was made
  Substitution sizes;                     // if the vars' values are known

  template <typename Option>
  Option choose(const std::string& name, const std::vector<Option>& options) {
    if (options.size() > 1) offered[name] = options.size();
    return options[taken.contains(name) ? taken.at(name) % options.size() : 0];
  }
};

// The plan has no steps on its loops. A stage that calls the host or traces keeps its order.
Plan schedule_automatically(const Plan& plan, const Target& target, Choices& choices);

}  // namespace tenon::kernel
