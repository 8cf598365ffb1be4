#ifdef __linux__

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "runtime/base/byte_count.h"
#include "runtime/os/machine.h"
#include "runtime/os/system_file.h"
#include "runtime/os/threads.h"

namespace tenon::runtime {
namespace {

bool lists(std::string_view names, std::string_view name) {
  while (!names.empty()) {
    if (take_until(names, ",") == name) return true;
  }
  return false;
}

// The least that `allowance(folder, is_version_2)` gives for this process's cgroup and those above
// it. A container may see only the upper ones.
uint64_t tightest_cgroup(const char* root, std::string_view controller,
                         Number (*allowance)(std::string_view, bool)) {
  uint64_t least = kTooLarge;
  const SystemFile groups(root, "proc/self/cgroup");
  for (std::string_view rest = groups.text(); !rest.empty();) {
    std::string_view path = take_until(rest, "\n");  // NUMBER:CONTROLLERS:PATH
    take_until(path, ":");
    const std::string_view controllers = take_until(path, ":");
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && !lists(controllers, controller)) continue;
    Text folder("{}/sys/fs/cgroup/{}", root, is_version_2 ? "" : controller);
    while (!path.empty()) {  // its first part is empty, and stands for the top
      folder << "/" << take_until(path, "/");
      least = std::min(least, allowance(folder.view(), is_version_2).value_or(kTooLarge));
    }
  }
  return least;
}

Number cpu_quota(std::string_view folder, bool is_version_2) {
  const SystemFile file(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us");
  std::string_view text = file.text();
  const Number quota = leading_number(take_until(text, " "));
  if (!quota) return std::nullopt;
  const Number period =
      is_version_2 ? leading_number(text) : SystemFile(folder, "cpu.cfs_period_us").number();
  return period > 0U ? Number(ceil_divide(*quota, *period)) : std::nullopt;
}

Number memory_headroom(std::string_view folder, bool is_version_2) {
  struct Names {
    const char *limit, *usage, *active_cache, *inactive_cache;
  };
  constexpr Names kVersion1 = {"memory.limit_in_bytes", "memory.usage_in_bytes",
                               "total_active_file", "total_inactive_file"};
  constexpr Names kVersion2 = {"memory.max", "memory.current", "active_file", "inactive_file"};
  const Names& names = is_version_2 ? kVersion2 : kVersion1;

  const Number limit = SystemFile(folder, names.limit).number();
  if (!limit) return std::nullopt;
  const SystemFile statistics(folder, "memory.stat");
  const uint64_t cache = statistics.field(names.active_cache).value_or(0) +
                         statistics.field(names.inactive_cache).value_or(0);
  const uint64_t usage = SystemFile(folder, names.usage).number().value_or(0);
  return *limit - std::min(*limit, usage - std::min(usage, cache));
}

// A file that ranks cores, and the share of the fastest core's value below which one is little.
struct SpeedMeasure {
  const char* file;
  uint64_t little_percent;
};

// The scheduler's own estimate, and else the clock rate. That varies less between kinds of core,
// and by several percent between cores of one kind.
constexpr auto kSpeedMeasures =
    std::to_array<SpeedMeasure>({{"cpu_capacity", 60}, {"cpufreq/cpuinfo_max_freq", 80}});

// Only the slowest kind of core is little, so a phone's middle ones are not.
constexpr uint64_t kSameKindPercent = 110;

// Nothing if the measure tells no cores apart.
std::optional<CpuSet> little_by(const SpeedMeasure& measure, const Text& folder,
                                const CpuSet& cpus) {
  std::array<uint32_t, CpuSet::kCapacity> speeds{};  // 0 where it is unknown
  uint64_t slowest = kTooLarge;
  uint64_t fastest = 0;
  for (int cpu = 0; cpu < CpuSet::kCapacity; ++cpu) {
    if (!cpus.has(cpu)) continue;
    const SystemFile file(Text("{}/cpu{}", folder, cpu).view(), measure.file);
    speeds[cpu] = file.number().value_or(0);
    if (speeds[cpu] == 0) continue;
    slowest = std::min<uint64_t>(slowest, speeds[cpu]);
    fastest = std::max<uint64_t>(fastest, speeds[cpu]);
  }
  if (slowest >= fastest) return std::nullopt;
  CpuSet little;
  for (int cpu = 0; cpu < CpuSet::kCapacity; ++cpu) {
    const uint64_t percent = uint64_t{100} * speeds[cpu];
    if (percent > 0 && percent < measure.little_percent * fastest &&
        percent <= kSameKindPercent * slowest) {
      little.add(cpu);
    }
  }
  return little;
}

}  // namespace

int usable_cpu_count(const char* root) {
  const uint64_t quota = tightest_cgroup(root, "cpu", cpu_quota);
  return static_cast<int>(std::clamp<uint64_t>(quota, 1, allowed_cpus().count()));
}

CpuSet little_cpus(const char* root) {
  const Text folder("{}/sys/devices/system/cpu", root);
  const SystemFile present(folder.view(), "present");
  std::string_view list = present.text();
  CpuSet cpus;
  if (cpus.add_list(take_until(list, "\n")).failed()) return {};
  for (const SpeedMeasure& measure : kSpeedMeasures) {
    if (const std::optional<CpuSet> little = little_by(measure, folder, cpus)) return *little;
  }
  return {};
}

uint64_t available_memory(const char* root) {
  const SystemFile memory(root, "proc/meminfo");
  const Number kibibytes = memory.field("MemAvailable:");
  const uint64_t machine = kibibytes
                               ? (*kibibytes + memory.field("SwapFree:").value_or(0)) << 10
                               : multiply_bytes(sysconf(_SC_PHYS_PAGES), sysconf(_SC_PAGESIZE));
  return std::min(machine, tightest_cgroup(root, "memory", memory_headroom));
}

}  // namespace tenon::runtime

#endif
