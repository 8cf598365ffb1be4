// The child of a fork has the runtime's memory and none of its threads, whatever they were doing.
#include <atomic>
#include <mutex>
#include <thread>

#include "tests/robustness/model.h"
#include "tests/robustness/process.h"
#include "tests/robustness/requests.h"

namespace tenon::runtime {
namespace {

class Fork : public EngineTest {
 protected:
  // In a child: the inherited objects work, with new workers, and can be freed.
  static void carry_on(Client& client) {
    EXPECT_EQ(message(client.call(kManyRows)), "");
    EXPECT_EQ(thread_count(), kThreads);
    EXPECT_EQ(message(client.create_context(client.module.get())), "");
    EXPECT_EQ(message(client.call(kManyRows)), "");
    client = Client(GetParam());
  }

  static void load_and_call() {
    Client client(GetParam());
    client.open();
    EXPECT_EQ(message(client.call(kManyRows)), "");
  }
};

TEST_P(Fork, ParentChildAndGrandchildAllCarryOn) {
  in_child([] {
    Client client(GetParam());
    client.open();
    EXPECT_EQ(message(client.call(kManyRows)), "");
    ASSERT_EQ(thread_count(), kThreads);
    in_child([&] {
      EXPECT_EQ(message(client.call(kManyRows)), "");
      in_child([&] { carry_on(client); });
      carry_on(client);
      load_and_call();
    });
    carry_on(client);
  });
}

TEST_P(Fork, AnotherThreadMayBeInACall) {
  constexpr int kForks = 50;
  in_child([] {
    Client client(GetParam());
    client.open();
    Client other(GetParam());
    ASSERT_EQ(message(other.create_context(client.module.get())), "");
    const std::jthread caller([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) ASSERT_EQ(message(other.call(10 * kManyRows)), "");
    });
    for (int caught = 0; caught < kForks && !HasFailure();) {
      caught += ask_child([&] {
        carry_on(client);
        return std::atomic_ref(other.is_in_call).load();  // as it was at the fork
      });
      EXPECT_EQ(message(client.call(kManyRows)), "");
    }
  });
}

// The system loader has locks and lists of its own, which the child must find in order.
TEST_P(Fork, AnotherThreadMayBeLoadingAndUnloading) {
  constexpr int kForks = 200;
  in_child([] {
    const std::jthread loader([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) Client(GetParam()).open();
    });
    for (int i = 0; i < kForks && !HasFailure(); ++i) in_child(load_and_call);
  });
}

// This reaches the moments that chance would not, such as while the pool is locked to grow.
TEST_P(Fork, AnotherThreadMayBeAtAnyRequestToTheSystem) {
  in_child([] {
    const pid_t parent = getpid();
    std::atomic<int> forks = 0;
    std::mutex one_at_a_time;
    static thread_local bool is_exempt = false;
    const ScopedGate gate([&](std::string_view function) {
      if (is_exempt || getpid() != parent) return true;
      const std::scoped_lock lock(one_at_a_time);
      is_exempt = true;
      std::jthread([&] {
        is_exempt = true;
        SCOPED_TRACE(function);
        if (!HasFailure()) in_child(load_and_call);
      }).join();
      is_exempt = false;
      ++forks;
      return true;
    });
    load_and_call();
    EXPECT_GT(forks, 0);
  });
}

TENON_FOR_EACH_ENGINE(Fork);

}  // namespace
}  // namespace tenon::runtime
