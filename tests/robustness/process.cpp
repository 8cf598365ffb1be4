#include "tests/robustness/process.h"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace tenon::runtime {
namespace {

// Far beyond what any test takes on a busy machine.
constexpr unsigned kHangSeconds = 300;

// The sanitizers exit with 1.
enum Exit : uint8_t { No, Failed, Yes };

size_t entry_count(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

int failure_count() {
  return testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
}

[[noreturn]] void be_child(const std::function<bool()>& body) noexcept {
  sigset_t none;  // a thread that a worker started has the worker's mask
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  alarm(kHangSeconds);
  const int inherited = failure_count();
  const bool answer = body();
  std::fflush(nullptr);
  _exit(failure_count() > inherited ? Failed : answer ? Yes : No);
}

}  // namespace

bool ask_child(const std::function<bool()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) be_child(body);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) {
    ADD_FAILURE() << "cannot run a child: " << std::strerror(errno);
  } else if (WIFSIGNALED(status)) {
    ADD_FAILURE() << (WTERMSIG(status) == SIGALRM ? "The child hung" : strsignal(WTERMSIG(status)));
  } else if (WEXITSTATUS(status) == Yes) {
    return true;
  } else if (WEXITSTATUS(status) != No) {
    ADD_FAILURE() << "The child failed";
  }
  return false;
}

void in_child(const std::function<void()>& body) {
  ask_child([&] {
    body();
    return true;
  });
}

size_t thread_count() { return entry_count("/proc/self/task"); }

size_t descriptor_count() { return entry_count("/proc/self/fd"); }

size_t shared_library_count() {
  size_t count = 0;
  const auto visit = [](dl_phdr_info*, size_t, void* counter) {
    ++*static_cast<size_t*>(counter);
    return 0;
  };
  dl_iterate_phdr(visit, &count);
  return count;
}

size_t mapped_bytes() {
  size_t total = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {  // BEGIN-END ... NAME
    if (line.ends_with("[heap]") || line.ends_with("[stack]")) continue;
    char* dash = nullptr;
    const size_t begin = std::strtoull(line.c_str(), &dash, 16);
    total += std::strtoull(dash + 1, nullptr, 16) - begin;
  }
  return total;
}

// glibc counts the blocks in a thread's cache as used. With that full, they always count the same.
size_t heap_bytes() {
  constexpr size_t kLargestCached = 1032, kSizeStep = 16;
  for (size_t bytes = kLargestCached; bytes > kSizeStep; bytes -= kSizeStep) {
    std::array<void* volatile, 16> blocks;
    for (auto& block : blocks) block = std::malloc(bytes);
    for (void* block : blocks) std::free(block);
  }
  return mallinfo2().uordblks;
}

bool has_plain_malloc() { return dlsym(RTLD_DEFAULT, "__asan_init") == nullptr; }

}  // namespace tenon::runtime
