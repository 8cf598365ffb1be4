// Sets of CPUs, by the system's numbers.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/base/status.h"

namespace tenon::runtime {

class CpuSet {
 public:
  static constexpr int kCapacity = 1024;

  // CPUs 0 to `count` - 1.
  static CpuSet first(int64_t count);

  // Adds those of a list such as "0,4-7".
  Status add_list(std::string_view list);
  void add(int cpu) { words_[cpu / 64] |= uint64_t{1} << cpu % 64; }

  bool has(int cpu) const { return (words_[cpu / 64] >> cpu % 64 & 1) != 0; }
  int count() const;
  bool is_empty() const { return *this == CpuSet(); }
  CpuSet without(const CpuSet& others) const;
  CpuSet within(const CpuSet& others) const { return without(without(others)); }
  bool operator==(const CpuSet&) const = default;

  // Equal sets have equal hashes.
  uint64_t hash() const;
  // In the form that `add_list` reads.
  Text list() const;

 private:
  std::array<uint64_t, kCapacity / 64> words_{};
};

}  // namespace tenon::runtime
