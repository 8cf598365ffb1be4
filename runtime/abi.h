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

// They are unpacked on the stack.
inline constexpr int kMostHostArguments = 128;

// The host functions of the optional libraries, which need no registering.
inline constexpr const char* kLapackPrefix = "lapack_";
inline constexpr const char* kCollectivePrefix = "tenon.collective.";
inline constexpr const char* kRankFunction = "tenon.collective.rank";

}  // namespace tenon::abi
