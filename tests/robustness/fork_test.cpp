// The child of a fork has the runtime's memory and none of its threads, whatever they were doing.
#include <array>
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

// Each call adds to the global, so its results show whether that is whole.
TEST_P(Fork, TheChildMayUseTheContextOfAnotherThread) {
  constexpr int kForks = 20;
  in_child([] {
    Client client(GetParam());
    client.open();
    const std::jthread caller([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) ASSERT_EQ(message(client.call(10 * kManyRows)), "");
    });
    for (int i = 0; i < kForks && !HasFailure(); ++i) {
      in_child([&] {
        std::array<float, 64> x{}, y{};
        std::array<int32_t, 4> total{};
        const std::array<int64_t, 2> shape = {1, x.size()};
        const tenon_tensor input = {"f32", shape.size(), shape.data(), x.data()};
        const tenon_buffer results[] = {{&y, sizeof y}, {&total, sizeof total}};
        EXPECT_EQ(message(tenon_context_call(client.context.get(), 0, &input, 1, results, 2)), "");
        EXPECT_THAT((total[0] - 100) / 2 - client.calls, testing::AnyOf(1, 2));
      });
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
