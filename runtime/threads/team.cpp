#include "runtime/threads/team.h"

#include <algorithm>

#include "runtime/os/machine.h"
#include "runtime/os/threads.h"

namespace tenon::runtime {
namespace {

// Finding them reads a file or two for each CPU.
const CpuSet& known_little_cpus() {
  static constinit CpuSet little;
  static constinit Once once;
  once.run([] { little = little_cpus(); });
  return little;
}

Status read_cpus(std::string_view list, CpuSet& cpus) {
  TENON_TRY(cpus.add_list(list));
  if (!can_confine_threads()) {
    return error(TENON_UNSUPPORTED, "this system does not let a program choose its CPUs");
  }
  const CpuSet allowed = allowed_cpus();
  const CpuSet forbidden = cpus.without(allowed);
  if (forbidden.is_empty()) return {};
  return error(TENON_INVALID_ARGUMENT, "this process may not use CPU {}, only {}", forbidden.list(),
               allowed.list());
}

}  // namespace

Status choose_team(int threads, const char* cpus, Team& team) {
  if (threads < 0 || threads > kMaxThreads) {
    return error(TENON_INVALID_ARGUMENT, "the number of threads is {}, expected 1 to {}", threads,
                 kMaxThreads);
  }
  if (cpus == nullptr) {
    team = default_team(threads);
    return {};
  }
  CpuSet chosen;
  TENON_TRY(read_cpus(cpus, chosen).about(Text("cpus={}", cpus).view()));
  team = {threads > 0 ? threads : chosen.count(), chosen, /*is_pinned=*/true};
  return {};
}

Team default_team(int threads, const CpuSet& allowed, const CpuSet& little, int quota) {
  const CpuSet big = allowed.without(little);
  const CpuSet& cpus = big.count() >= std::max(threads, 1) ? big : allowed;
  return {threads > 0 ? threads : std::min(cpus.count(), quota), cpus == allowed ? CpuSet() : cpus};
}

Team default_team(int threads) {
  return default_team(threads, allowed_cpus(), known_little_cpus(),
                      threads > 0 ? threads : usable_cpu_count());
}

}  // namespace tenon::runtime
