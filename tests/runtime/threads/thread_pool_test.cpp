#include "runtime/threads/thread_pool.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "runtime/threads/crew.h"

namespace tenon::runtime {
namespace {

// And whether no two threads had the same number at once.
bool runs_each_tile_once(int threads, int64_t tiles, Crew* crew = nullptr) {
  std::vector<int> visits(tiles);
  std::vector<std::atomic_flag> is_busy(threads);
  const int32_t status = parallel_for({.threads = threads, .crew = crew}, tiles,
                                      [&](int64_t begin, int64_t end, int thread) {
                                        if (is_busy.at(thread).test_and_set()) return 1;
                                        for (int64_t tile = begin; tile < end; ++tile)
                                          ++visits.at(tile);
                                        is_busy[thread].clear();
                                        return 0;
                                      });
  return status == 0 && std::ranges::count(visits, 1) == tiles;
}

// Returns only if a worker takes part.
void meet_a_worker(Crew* crew = nullptr) {
  std::latch both(2);
  parallel_for({.threads = 2, .crew = crew}, 2, [&](int64_t, int64_t, int) {
    both.arrive_and_wait();
    return 0;
  });
}

TEST(ThreadPool, RunsEachTileOnce) {
  for (const int threads : {1, 2, 3, 9}) {
    for (const int64_t tiles : {0, 1, 2, 7, 33, 10'000}) {
      EXPECT_TRUE(runs_each_tile_once(threads, tiles)) << threads << " threads, " << tiles;
    }
  }
}

TEST(Crew, WorksInThePlaceOfThePoolWhoeverComes) {
  Crew crew;
  EXPECT_FALSE(crew.was_needed());
  EXPECT_TRUE(runs_each_tile_once(4, 100, &crew));
  EXPECT_TRUE(crew.was_needed());
  std::thread first([&] { crew.serve(1); }), third([&] { crew.serve(3); });
  meet_a_worker(&crew);
  for (int64_t tiles = 0; tiles < 100; ++tiles) EXPECT_TRUE(runs_each_tile_once(4, tiles, &crew));
  crew.dismiss();
  first.join();
  third.join();
}

TEST(ThreadPool, AFailureIsReturnedAndSpoilsNoLaterLoop) {
  for (const int64_t bad : {0, 500, 999}) {
    const auto fail = [&](int64_t begin, int64_t end, int) {
      return begin <= bad && bad < end ? 42 : 0;
    };
    EXPECT_EQ(parallel_for({4}, 1000, fail), 42);
    EXPECT_TRUE(runs_each_tile_once(4, 1000));
  }
}

TEST(ThreadPool, ServesManyCallersAtOnce) {
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([] {
      for (int tiles = 0; tiles < 200; ++tiles) EXPECT_TRUE(runs_each_tile_once(3, tiles));
    });
  }
}

TEST(ThreadPool, LoopsNest) {
  const auto inner = [](int64_t, int64_t, int) { return runs_each_tile_once(3, 50) ? 0 : 1; };
  EXPECT_EQ(parallel_for({3}, 20, inner), 0);
}

TEST(ThreadPool, AWorkerTakesPart) {
  alarm(60);  // instead of hanging the suite
  meet_a_worker();
  alarm(0);
}

}  // namespace
}  // namespace tenon::runtime
