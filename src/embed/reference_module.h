// The `reference` back end: programs that are evaluated as they were read, and never compiled.
#pragma once

#include <mutex>

#include "reference/evaluator.h"
#include "tenon/runtime.h"

namespace tenon {

class ReferenceModule {
 public:
  // Copies the weights that the module takes, so the set, which may be null, need not stay.
  ReferenceModule(graph::Module module, const tenon_weights* weights);

  // As callers see them: one that runs in stages is listed once, with the inputs of the first.
  const std::vector<graph::Entry>& entries() const { return entries_; }

  // Throws Error if the inputs do not fit. Calls share the globals, so threads take turns.
  std::vector<Tensor> call(size_t entry, std::vector<Tensor> inputs);

 private:
  graph::Module module_;
  std::vector<graph::Entry> entries_;
  std::vector<size_t> first_stages_;
  std::mutex turn_;
  reference::Evaluator evaluator_;
};

}  // namespace tenon
