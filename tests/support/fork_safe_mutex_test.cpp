#include "support/fork_safe_mutex.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <latch>
#include <thread>

namespace tenon {
namespace {

TEST(ForkSafeMutex, AChildFindsItFreeAndItsChangeWhole) {
  ForkSafeMutex<struct Steps> mutex;
  int steps = 0;
  std::latch has_begun(1);
  const std::jthread holder([&] {
    const std::scoped_lock lock(mutex);
    ++steps;
    has_begun.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    ++steps;
  });
  has_begun.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const std::scoped_lock lock(mutex);
    _exit(steps);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_TRUE(WIFEXITED(status));
  EXPECT_EQ(WEXITSTATUS(status), 2);
}

}  // namespace
}  // namespace tenon
