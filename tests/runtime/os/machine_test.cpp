// What /proc and /sys say of the memory and processors that a process may use.
#include "runtime/os/machine.h"

#include "tests/runtime/harness.h"

namespace tenon::runtime {
namespace {

TEST(Machine, TheTightestCgroupOfVersion2Counts) {
  const ScratchFolder root;
  root.write("proc/meminfo", "MemAvailable:    90 kB\nSwapFree: 10 kB\n");
  EXPECT_EQ(available_memory(root.c_str()), 100 << 10);
  root.write("proc/self/cgroup", "0::/pod/app\n");
  root.write("sys/fs/cgroup/pod/app/memory.max", "max\n");
  root.write("sys/fs/cgroup/pod/memory.max", "9000\n");
  root.write("sys/fs/cgroup/pod/memory.current", "5000\n");
  root.write("sys/fs/cgroup/pod/memory.stat", "anon 1\nactive_file 200\ninactive_file 30\n");
  root.write("sys/fs/cgroup/pod/app/cpu.max", "50000 100000\n");
  EXPECT_EQ(available_memory(root.c_str()), 4230);
  EXPECT_EQ(usable_cpu_count(root.c_str()), 1);
}

TEST(Machine, CgroupsOfVersion1Count) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "5:memory:/app\n4:cpu,cpuacct:/app\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "5000\n");
  root.write("sys/fs/cgroup/cpu/app/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/app/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(available_memory(root.c_str()), 4000);
  EXPECT_EQ(usable_cpu_count(root.c_str()), 1);
}

}  // namespace
}  // namespace tenon::runtime
