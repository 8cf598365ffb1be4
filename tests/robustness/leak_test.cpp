// A process that loads and unloads modules for ever stays the same size.
#include "tests/full_run.h"
#include "tests/robustness/model.h"
#include "tests/robustness/process.h"
#include "tests/robustness/requests.h"

namespace tenon::runtime {
namespace {

const int kCycles = is_full_run() ? 10'000 : 2'000;
// The cycles differ, and repeat with this period.
constexpr int kPeriod = 50;

class Leaks : public EngineTest {
 protected:
  static void cycle(int number) {
    Client client(GetParam());
    client.options.guard = number % 25 == 1;
    client.open(number % 2 == 0 ? Source::File : Source::Memory);
    if (number % 5 == 0) client.module.reset();  // so that the context is the last owner
    EXPECT_EQ(message(client.call(number % 10 == 0 ? kManyRows : 1)), "");
  }
};

TEST_P(Leaks, ThousandsOfCyclesLeaveNothing) {
  in_child([] {
    const Holdings at_first = Holdings::now();
    for (int i = 0; i < kPeriod; ++i) cycle(i);  // starts the workers, and fills malloc's caches
    const size_t threads = thread_count();
    const size_t mapped = mapped_bytes();
    const size_t heap = heap_bytes();

    for (int i = 0; i < kCycles && !HasFailure(); ++i) cycle(i);

    EXPECT_EQ(Holdings::now(), at_first);
    EXPECT_EQ(thread_count(), threads);
    // These also see what the C library holds on the runtime's behalf.
    if (has_plain_malloc()) {
      EXPECT_EQ(mapped_bytes(), mapped);
      // Cached free blocks count as used, so it is not exact. A leaked block has 32 bytes or more.
      EXPECT_LT(heap_bytes(), heap + kCycles);
    }
  });
}

TENON_FOR_EACH_ENGINE(Leaks);

}  // namespace
}  // namespace tenon::runtime
