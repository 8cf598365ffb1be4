// The module within a module that computes derived weights. runtime/abi/module.fbs has its
// contract.
#pragma once

#include <map>

#include "graph/graph.h"

namespace tenon {

// To portable code, so that any machine can pack weights for any other.
std::string compile_preparation(graph::Module module);

class Preparer {
 public:
  // Returns the number of the function for this weight. Weights that are made alike share one.
  uint32_t add(const graph::WeightInfo& weight);

  std::string compile() && { return compile_preparation(std::move(module_)); }

 private:
  graph::Module module_;
  std::map<std::pair<std::string, int>, uint32_t> numbers_;
};

}  // namespace tenon
