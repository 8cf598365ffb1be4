// How a variant's functions make up those that callers see. module.fbs describes both levels.
#pragma once

#include "module_generated.h"
#include "runtime/base/heap.h"

namespace tenon::runtime {

struct Stage {
  const schema::Function* function;
  std::span<const uint32_t> reads, writes, next;
};

// One way to run a call. Most have just one stage.
struct Specialization {
  size_t first, last;  // among the variant's functions
  std::span<const Stage> stages;
  bool may_loop;
  bool follows_stages;  // code runs before its last stage, here or in an earlier one
  // By input: whether its elements matter before the last stage, here or in an earlier one.
  std::span<bool> decides_sizes;
};

struct Functions {
  const tenon_function_info* signatures;  // of all the variant's functions
  size_t count;
  std::span<std::span<const Specialization>> specializations;  // for each that callers see
  size_t slot_count;
  size_t slot_rank;  // the highest
};

// Fills in all but the signatures. Fails if stages do not fit together.
Status find_specializations(const schema::Variant& variant, Heap& heap, Functions& functions);

}  // namespace tenon::runtime
