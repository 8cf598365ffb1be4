// Programs that do nothing but what the machine is quickest at. They take the usual road to the
// target's instructions and the runtime's threads.
#pragma once

#include "graph/graph.h"
#include "plan/factors.h"
#include "support/target.h"

namespace tenon::profile {

struct Probe {
  graph::Module module;        // one function, of one f32 tensor
  std::vector<int64_t> shape;  // of that tensor
  double amount;               // the operations or the bytes of a call
};

Probe multiply_add_probe(const Target& target, int threads);
Probe word_dot_probe(const Target& target, const plan::Factors& factors, int threads);
Probe read_probe(double bytes, int threads);

}  // namespace tenon::profile
