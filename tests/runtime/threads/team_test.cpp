// Lists of CPUs, big and little cores, and where threads end up.
#include "runtime/threads/team.h"

#include <sys/wait.h>

#include <latch>
#include <vector>

#include "runtime/os/machine.h"
#include "runtime/os/threads.h"
#include "runtime/threads/thread_pool.h"
#include "tests/runtime/harness.h"

namespace tenon::runtime {
namespace {

using testing::HasSubstr;

CpuSet cpus(std::string_view list) {
  CpuSet set;
  EXPECT_EQ(message(set.add_list(list).release()), "");
  return set;
}

std::string text(const CpuSet& set) { return set.list().c_str(); }

std::string first_allowed_cpu() { return std::to_string(std::stoi(text(allowed_cpus()))); }

TEST(CpuList, ReadsNumbersAndRangesInAnyOrder) {
  EXPECT_EQ(text(cpus("3")), "3");
  EXPECT_EQ(text(cpus("7,0,4-6,5,62-65,1023")), "0,4-7,62-65,1023");
  EXPECT_EQ(cpus("0-1023").count(), 1024);
}

TEST(CpuList, AMalformedOneIsRefused) {
  for (const char* list : {"", ",", "1,", ",1", "-1", "1-", "1-2-3", "1 2", "0x1", "a", "+1", "2-1",
                           "1024", "0-99999999999999999999"}) {
    EXPECT_TRUE(CpuSet().add_list(list).failed()) << list;
  }
}

// A value of 0 leaves the core's file out.
std::string little_among(const std::vector<int>& capacities, const std::vector<int>& megahertz) {
  const ScratchFolder root;
  const std::string folder = "sys/devices/system/cpu/";
  const size_t count = std::max(capacities.size(), megahertz.size());
  root.write(folder + "present", "0-" + std::to_string(count - 1) + "\n");
  const auto write = [&](const char* file, const std::vector<int>& values, int unit) {
    for (size_t cpu = 0; cpu < values.size(); ++cpu) {
      if (values[cpu] == 0) continue;
      root.write(folder + "cpu" + std::to_string(cpu) + file,
                 std::to_string(values[cpu] * unit) + "\n");
    }
  };
  write("/cpu_capacity", capacities, 1);
  write("/cpufreq/cpuinfo_max_freq", megahertz, 1000);
  return text(little_cpus(root.c_str()));
}

TEST(LittleCores, AreTheSlowestKindOfAPhone) {
  EXPECT_EQ(little_among({325, 325, 325, 325, 828, 828, 828, 1024}, {}), "0-3");
  EXPECT_EQ(little_among({}, {1800, 1800, 1800, 2400, 2400, 2800, 2800, 3200}), "0-2");
  EXPECT_EQ(little_among({}, {2400, 2400, 1800, 1800}), "2-3");
}

TEST(LittleCores, AreNotThoseThatMerelyBoostLess) {
  EXPECT_EQ(little_among({}, {5200, 5000, 4900, 4600}), "");
  EXPECT_EQ(little_among({1024, 1024, 980, 940}, {}), "");
  EXPECT_EQ(little_among({765, 765, 765, 1024}, {}), "");
}

TEST(LittleCores, GoByCapacityUnlessThatIsAllTheSame) {
  EXPECT_EQ(little_among({400, 400, 1024, 1024}, {2000, 2000, 2000, 1500}), "0-1");
  EXPECT_EQ(little_among({1024, 1024, 1024, 1024}, {1400, 1400, 2000, 2000}), "0-1");
}

TEST(LittleCores, AreNotThoseOfWhichNothingIsKnown) {
  EXPECT_EQ(little_among({0, 0}, {}), "");
  EXPECT_EQ(little_among({0, 300, 1024}, {}), "1");
}

TEST(DefaultTeam, KeepsToTheBigCoresWhileTheySuffice) {
  const auto team = [](int threads, std::string_view allowed, int quota = 8) {
    const Team chosen = default_team(threads, cpus(allowed), cpus("0-3"), quota);
    return std::to_string(chosen.threads) + " on " +
           (chosen.cpus.is_empty() ? "any" : text(chosen.cpus));
  };
  EXPECT_EQ(team(0, "0-7"), "4 on 4-7");
  EXPECT_EQ(team(2, "0-7"), "2 on 4-7");
  EXPECT_EQ(team(0, "0-7", /*quota=*/3), "3 on 4-7");
  EXPECT_EQ(team(6, "0-7"), "6 on any");
  EXPECT_EQ(team(0, "2-5"), "2 on 4-5");
  EXPECT_EQ(team(0, "0-2"), "3 on any");
}

TEST(ChosenTeam, HasAThreadForEachCpuUnlessToldOtherwise) {
  Team team;
  ASSERT_EQ(message(choose_team(0, first_allowed_cpu().c_str(), team).release()), "");
  EXPECT_EQ(team.threads, 1);
  ASSERT_EQ(message(choose_team(3, first_allowed_cpu().c_str(), team).release()), "");
  EXPECT_EQ(team.threads, 3);
}

TEST(ChosenTeam, ACpuThatIsNotAllowedIsNamed) {
  Team team;
  EXPECT_THAT(message(choose_team(0, (first_allowed_cpu() + ",1023").c_str(), team).release()),
              HasSubstr("may not use CPU 1023, only " + text(allowed_cpus())));
}

// Where each of the team's threads may run, in the middle of a loop.
std::vector<std::string> places_of(const Team& team) {
  const TeamMembership membership(team);
  std::vector<std::string> places(team.threads);
  std::latch all(team.threads);
  parallel_for(team, team.threads, [&](int64_t, int64_t, int thread) {
    places[thread] = text(allowed_cpus());
    all.arrive_and_wait();
    return 0;
  });
  return places;
}

TEST(ChosenTeam, ConfinesItsThreadsOnlyWhileTheyWorkForIt) {
  const std::string everywhere = text(allowed_cpus());
  if (everywhere == first_allowed_cpu()) GTEST_SKIP() << "there is only one CPU";
  Team confined;
  ASSERT_EQ(message(choose_team(3, first_allowed_cpu().c_str(), confined).release()), "");
  for (int turn = 0; turn < 3; ++turn) {
    EXPECT_THAT(places_of(confined), testing::Each(first_allowed_cpu()));
    EXPECT_EQ(text(allowed_cpus()), everywhere);
    EXPECT_THAT(places_of({3}), testing::Each(everywhere));
  }
}

TEST(DefaultTeam, PrefersItsCpusButStaysWithAChildThatPinsItself) {
  const std::string first = first_allowed_cpu();
  const CpuSet others = allowed_cpus().without(cpus(first));
  if (others.is_empty()) GTEST_SKIP() << "there is only one CPU";
  const Team big = {2, others};
  EXPECT_THAT(places_of(big), testing::ElementsAre(text(allowed_cpus()), text(others)));

  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // instead of hanging the suite
    confine_thread(cpus(first));
    _exit(places_of(big)[1] == first && places_of({2})[1] == first ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tenon::runtime
