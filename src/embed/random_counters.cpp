#include "embed/random_counters.h"

#include "runtime/abi/abi.h"
#include "runtime/os/process.h"

namespace tenon {

std::map<size_t, std::shared_ptr<const Tensor>> first_random_counts(const graph::Module& module,
                                                                    std::optional<uint64_t> seed) {
  if (!seed) seed = runtime::random_seed();
  std::map<size_t, std::shared_ptr<const Tensor>> counts;
  for (size_t i = 0; i < module.globals.size(); ++i) {
    if (module.globals[i].name != abi::kRandomCounter) continue;
    const Scalar count = {kU64, abi::first_random_count(*seed, counts.size())};
    counts[i] = std::make_shared<const Tensor>(count);
  }
  return counts;
}

}  // namespace tenon
