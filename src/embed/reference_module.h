// The `reference` back end: programs that are evaluated as they were read, and never compiled.
#pragma once

#include <optional>

#include "embed/unexpected_call.h"
#include "graph/stages.h"
#include "reference/evaluator.h"
#include "tenon/runtime.h"

namespace tenon {

class ReferenceModule {
 public:
  // Copies the weights that the module takes, so the set, which may be null, need not stay.
  ReferenceModule(graph::Module module, const tenon_weights* weights, std::optional<uint64_t> seed);

  // The next edition of a module, which shares its weights. Its globals start anew.
  ReferenceModule(graph::Module module, const ReferenceModule& earlier);

  // As callers see them: each name is listed once, without its stages and specializations.
  const std::vector<graph::Entry>& entries() const { return entries_; }

  // Calls share the globals. If there are any, threads must take turns.
  bool has_globals() const { return !module_.globals.empty(); }

  // Throws Error, or UnexpectedCall, if the inputs do not fit. A call that throws leaves the
  // globals as they were.
  // `chosen` gets the number of the specialization that ran.
  std::vector<Tensor> call(size_t entry, std::vector<Tensor> inputs, size_t* chosen = nullptr);

  // What a copy needs besides the programs: the weights that came from the set, and the globals.
  std::vector<const graph::WeightInfo*> supplied_weights() const;
  std::vector<Tensor> globals() const;
  void set_globals(std::vector<Tensor> values);
  void take_globals(const ReferenceModule& earlier);
  void reset_globals();

  const graph::Module& module() const { return module_; }

 private:
  // How far a specialization has come with a call.
  struct Progress {
    size_t stages = 0;
    std::map<std::string, int64_t> measured;
  };

  using WeightReader = std::function<std::shared_ptr<const Tensor>(const graph::WeightInfo&)>;
  ReferenceModule(graph::Module module, const WeightReader& read, std::optional<uint64_t> seed);

  void start_random_counters();
  std::vector<Tensor> run_stages(graph::Specialization stages, std::vector<Tensor> inputs,
                                 Progress& progress);

  std::vector<size_t> supplied_;
  graph::Module module_;
  std::vector<graph::Entry> entries_;
  std::vector<std::vector<graph::Specialization>> specializations_;
  reference::Evaluator evaluator_;
  std::optional<uint64_t> seed_;
  uint32_t seeds_generation_ = 0;
};

}  // namespace tenon
