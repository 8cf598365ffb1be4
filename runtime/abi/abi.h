// The contract between generated code and the runtime. With module.fbs, it is all that they share.
#pragma once

#include <cstdint>

namespace tenon::abi {

struct Env;

// Runs tiles [tile_begin, tile_end). Returns 0, or else 1 plus the number of the variant's failure
// message. `arguments` are the launch's buffers; `scratch` is this worker's, 64-byte aligned.
// An entry function is a kernel of one tile and no arguments.
using Kernel = int32_t (*)(const Env* env, void* const* arguments, int64_t tile_begin,
                           int64_t tile_end, void* scratch);

struct Env {
  // Runs tiles [0, tiles) on the pool. The first failure cancels the rest and is returned.
  int32_t (*launch)(const Env* env, Kernel kernel, void* const* arguments, int64_t tiles);
  void* const* buffers;  // the function's buffer table
  const int64_t* sizes;  // the module's Size symbols; only this function's are set
  void* const* imports;  // the addresses of the variant's imports, in order
  void* runtime;         // not for generated code
  void* host;            // nor is this
};

// The import through which code calls host functions. `words[0]` is the number of one of the
// variant's host calls, and is replaced by the result. After it, each number takes a word, and each
// tensor its address and its sizes. Returns 0, or a status for the kernel to return.
using CallHost = int32_t (*)(const Env* env, int64_t* words);
inline constexpr char kCallHost[] = "tenon_call_host";

// The import that code calls now and then in a long loop, to learn whether the call should stop.
// Returns 0, or a status for the kernel to return.
using Poll = int32_t (*)(const Env* env);
inline constexpr char kPoll[] = "tenon_poll";

// Two imports that are Kernels of one tile, whose arguments are words. The first word counts the
// items that follow.
// Runs several kernels as one launch, whose tiles are theirs end to end. An item is a kernel, its
// number of tiles, its number of arguments, and those.
inline constexpr char kLaunchSiblings[] = "tenon_launch_siblings";
// A hint of the memory that a later launch will stream through, for threads that the next launch
// leaves idle. An item is an address and a number of bytes.
inline constexpr char kExpectReads[] = "tenon_expect_reads";

// They are unpacked on the stack.
inline constexpr int kMostHostArguments = 128;

// The runtime's own host function that ends a call. Its strings and integers make the message.
inline constexpr const char* kFailFunction = "tenon.fail";

// The host functions of the optional libraries, which need no registering.
inline constexpr const char* kLapackPrefix = "lapack_";
inline constexpr const char* kCollectivePrefix = "tenon.collective.";
inline constexpr const char* kRankFunction = "tenon.collective.rank";

// The runtime tells the collectives' library which call a thread is in, so that ranks match their
// calls. All arguments are hashes.
// (program) Returns how many times the program has been loaded before.
inline constexpr const char* kLoadFunction = "tenon.collective.load";
// (a function of one load, all that decides the call's results)
inline constexpr const char* kBeginFunction = "tenon.collective.begin";
inline constexpr const char* kEndFunction = "tenon.collective.end";

// The name of a ui64 global from which `rng` counts. It starts wherever the seed says.
inline constexpr const char* kRandomCounter = "rng.counter";

// Where a module's counter of that number starts. SplitMix64's mixing keeps near seeds far apart.
constexpr uint64_t first_random_count(uint64_t seed, uint64_t counter) {
  uint64_t x = seed + counter * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

}  // namespace tenon::abi
