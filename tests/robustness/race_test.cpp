// Threads that share a module, under ThreadSanitizer. It sees all that the runtime and portable
// code do. Native code is not instrumented, so its races would show only as wrong results.
#include <atomic>
#include <latch>
#include <thread>

#include "tests/robustness/model.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "halt_on_error=1:atexit_sleep_ms=0";
}

namespace tenon::runtime {
namespace {

constexpr int kCallers = 8;
constexpr int kRounds = 6;

class Races : public EngineTest {
 protected:
  // Each has a client of its own. All start together.
  static void on_each_thread(const std::function<void(Client&, int number)>& body) {
    std::latch start(kCallers);
    std::vector<std::jthread> threads;
    for (int number = 0; number < kCallers; ++number) {
      threads.emplace_back([&, number] {
        Client client(GetParam());
        client.scale = static_cast<float>(1 + number);
        start.arrive_and_wait();
        body(client, number);
      });
    }
  }
};

// This is first, so that the threads also race to detect the CPU and to start the pool.
TEST_P(Races, ThreadsLoadFromOneSetOfWeights) {
  Client owner(GetParam());
  ASSERT_EQ(message(owner.create_weights()), "");
  ASSERT_EQ(message(owner.add_weights()), "");
  on_each_thread([&](Client& client, int number) {
    client.options.weights = owner.weights.get();
    for (int round = 0; round < kRounds; ++round) {
      ASSERT_EQ(message(client.load(number % 2 == 0 ? Source::File : Source::Memory)), "");
      ASSERT_EQ(message(client.create_context(client.module.get())), "");
      ASSERT_EQ(message(client.call(round == 0 ? kManyRows : 1)), "");
    }
  });
}

TEST_P(Races, ThreadsCallOneModuleWhileOthersComeAndGo) {
  Client owner(GetParam());
  owner.open();
  on_each_thread([&](Client& client, int number) {
    ASSERT_EQ(message(client.create_context(owner.module.get())), "");
    for (int round = 0; round < kRounds; ++round) {
      ASSERT_EQ(message(client.call(round % 2 == 0 ? kManyRows + number : round)), "");
      if (round == number % kRounds) Client(GetParam()).open();
    }
  });
}

TEST_P(Races, TheLastContextFreesTheModule) {
  Client owner(GetParam());
  owner.open();
  owner.context.reset();
  std::latch all_have_contexts(kCallers);
  on_each_thread([&](Client& client, int number) {
    EXPECT_EQ(message(client.create_context(owner.module.get())), "");
    all_have_contexts.arrive_and_wait();
    if (number == 0) owner.module.reset();
    EXPECT_EQ(message(client.call(1)), "");
  });
}

TENON_FOR_EACH_ENGINE(Races);

// The two take turns, by means that give no ordering.
void share_a_context(Client& client) {
  std::atomic<bool> is_my_turn = false;
  const auto plan = [&](int64_t rows) {
    const tenon_plan* made = nullptr;
    tenon_status_free(tenon_context_plan_symbols(client.context.get(), 0, &rows, 1, &made));
  };
  const std::jthread other([&] {
    plan(1);
    is_my_turn.store(true, std::memory_order_relaxed);
  });
  while (!is_my_turn.load(std::memory_order_relaxed)) std::this_thread::yield();
  plan(2);
}

// Without this, a runtime that was built without the sanitizer would pass all of the above.
TEST(RacesDeathTest, SharingAContextIsReported) {
  Model::get();
  const auto misuse = [] {
    Client client(kEngines[0]);
    client.open();
    share_a_context(client);
  };
  EXPECT_DEATH(misuse(), "ThreadSanitizer: data race");
}

}  // namespace
}  // namespace tenon::runtime
