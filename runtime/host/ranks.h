// A module that runs as several processes.
#pragma once

#include "runtime/base/function_ref.h"
#include "runtime/loader/module_file.h"
#include "runtime/weights/weight_set.h"

namespace tenon::runtime {

// Asks the collectives' library which rank this process is. Fails unless the job has `count`.
Status find_own_rank(uint32_t count, int& rank);

// What each rank knows a loaded module by. Threads may make their calls in any order, so a call is
// matched by what it computes: by this, its function and its inputs, which every rank has whole.
class RankIdentity {
 public:
  // Does nothing if the user's own functions stand in for the collectives' library.
  void establish(const ModuleFile& file, const schema::Variant& variant, const WeightSet& weights);
  bool is_established() const { return load_ != 0; }

  // Runs a call, whose collectives then meet only those of the same call on other ranks.
  Status run_matched(size_t function, uint64_t inputs_hash, FunctionRef<Status()> call) const;

 private:
  uint64_t load_ = 0;      // the same whatever machine each rank compiled for
  uint64_t contents_ = 0;  // the same in whatever order each rank loaded its modules, if it can be
};

}  // namespace tenon::runtime
