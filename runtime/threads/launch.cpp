#include "runtime/threads/launch.h"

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
  const Workplace& workplace = *static_cast<Workplace*>(env->runtime);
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
  const int32_t status = parallel_for(workplace.team, tiles, run, &workplace.watch);
  return status != 0 ? status : workplace.watch.poll();
}

}  // namespace

void attach_thread_pool(abi::Env& env, Workplace& workplace) {
  env.launch = launch_on_pool;
  env.runtime = &workplace;
}

}  // namespace tenon::runtime
