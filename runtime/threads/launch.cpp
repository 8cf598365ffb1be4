#include "runtime/threads/launch.h"

#include <algorithm>

#include "runtime/threads/thread_pool.h"

namespace tenon::runtime {
namespace {

// `runtime` is this thread's scratch. A function that launches uses none itself, so it is free.
int32_t launch_inline(const abi::Env* env, abi::Kernel kernel, void* const* arguments,
                      int64_t tiles) {
  return tiles > 0 ? kernel(env, arguments, 0, tiles, env->runtime) : 0;
}

// `runtime` is the Workplace.
int32_t launch_on_pool(const abi::Env* env, abi::Kernel kernel, void* const* arguments,
                       int64_t tiles) {
  Workplace& workplace = *static_cast<Workplace*>(env->runtime);
  const std::span<void*> scratch = workplace.scratch;
  // A lone tile is a piece of the host program, whose own launches should still be parallel.
  if (tiles == 1) return kernel(env, arguments, 0, 1, scratch[0]);
  // By value, so that a worker fetches one cache line of this and not several.
  const auto run = [=, outer = *env](int64_t begin, int64_t end, int thread) {
    abi::Env inner = outer;
    inner.launch = launch_inline;
    inner.runtime = scratch[thread];
    return kernel(&inner, arguments, begin, end, scratch[thread]);
  };
  const ExpectedReads* expected = workplace.expected.is_empty() ? nullptr : &workplace.expected;
  const int32_t status = parallel_for(workplace.team, tiles, run, &workplace.watch, expected);
  if (expected != nullptr) workplace.expected = {};
  return status != 0 ? status : workplace.watch.poll();
}

int64_t as_number(void* word) { return reinterpret_cast<intptr_t>(word); }

// An item of abi::kLaunchSiblings.
struct Sibling {
  void* const* words;

  abi::Kernel kernel() const { return reinterpret_cast<abi::Kernel>(words[0]); }
  int64_t tiles() const { return std::max<int64_t>(as_number(words[1]), 0); }
  void* const* arguments() const { return words + 3; }
  Sibling next() const { return {arguments() + as_number(words[2])}; }
};

int32_t run_siblings(const abi::Env* env, void* const* words, int64_t begin, int64_t end,
                     void* scratch) {
  for (Sibling sibling = {words + 1}; end > 0; sibling = sibling.next()) {
    const int64_t first = std::max<int64_t>(begin, 0), last = std::min(end, sibling.tiles());
    if (first < last) {
      const int32_t status = sibling.kernel()(env, sibling.arguments(), first, last, scratch);
      if (status != 0) return status;
    }
    begin -= sibling.tiles();
    end -= sibling.tiles();
  }
  return 0;
}

}  // namespace

void attach_thread_pool(abi::Env& env, Workplace& workplace) {
  env.launch = launch_on_pool;
  env.runtime = &workplace;
}

int32_t launch_siblings(const abi::Env* env, void* const* words, int64_t, int64_t, void*) {
  int64_t tiles = 0;
  Sibling sibling = {words + 1};
  for (int64_t i = 0; i < as_number(words[0]); ++i, sibling = sibling.next())
    tiles += sibling.tiles();
  return env->launch(env, run_siblings, words, tiles);
}

int32_t expect_reads(const abi::Env* env, void* const* words, int64_t, int64_t, void*) {
  if (env->launch != launch_on_pool) return 0;
  auto& pieces = static_cast<Workplace*>(env->runtime)->expected.pieces;
  pieces = {};
  for (int64_t i = 0; i < std::min(as_number(words[0]), std::ssize(pieces)); ++i) {
    pieces[i] = {reinterpret_cast<uintptr_t>(words[1 + 2 * i]),
                 static_cast<uint64_t>(as_number(words[2 + 2 * i]))};
  }
  return 0;
}

}  // namespace tenon::runtime
