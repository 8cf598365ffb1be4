// Generates the kernel for each fusion, once for all fusions that are alike.
#pragma once

#include <unordered_map>

#include "graph/graph.h"
#include "lower/lower.h"

namespace tenon::lower {

class KernelLibrary {
 public:
  KernelLibrary(loops::Program& program, const Target& target, const Facts& facts)
      : program_(program), target_(target), facts_(facts) {}

  using Phases = std::vector<loops::FunctionId>;

  // Of a Fusion or a Copy. In a loop, a tiny kernel is worth inlining.
  const Phases& kernels_for(const graph::Function& source, const graph::Op& op, bool in_loop);

  const plan::Plan& plan_of(const Phases& phases) const { return plans_.at(phases[0]); }
  KernelPlans take_plans() { return std::move(plans_); }

 private:
  Phases generate(const graph::Function& source, const graph::Op& fusion, bool inlines);

  loops::Program& program_;
  const Target& target_;
  const Facts& facts_;
  std::unordered_map<std::string, Phases> by_fingerprint_;
  KernelPlans plans_;
};

}  // namespace tenon::lower
