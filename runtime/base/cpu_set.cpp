#include "runtime/base/cpu_set.h"

#include <algorithm>
#include <bit>
#include <charconv>

namespace tenon::runtime {
namespace {

Status read_cpu(std::string_view text, int& cpu) {
  if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) {
    return error(TENON_INVALID_ARGUMENT, "found '{}', expected a CPU's number, as in 0,4-7", text);
  }
  const bool fits = std::from_chars(text.data(), text.data() + text.size(), cpu).ec == std::errc();
  if (fits && cpu < CpuSet::kCapacity) return {};
  return error(TENON_INVALID_ARGUMENT, "CPU {} is beyond the last that can be named, {}", text,
               CpuSet::kCapacity - 1);
}

}  // namespace

CpuSet CpuSet::first(int64_t count) {
  CpuSet set;
  for (int cpu = 0; cpu < std::min<int64_t>(count, kCapacity); ++cpu) set.add(cpu);
  return set;
}

Status CpuSet::add_list(std::string_view list) {
  for (auto ranges = std::ranges::count(list, ',') + 1; ranges > 0; --ranges) {
    std::string_view range = take_until(list, ",");
    const bool is_single = range.find('-') == std::string_view::npos;
    int low = 0;
    TENON_TRY(read_cpu(take_until(range, "-"), low));
    int high = low;
    if (!is_single) TENON_TRY(read_cpu(range, high));
    if (high < low) return error(TENON_INVALID_ARGUMENT, "the range {}-{} is backwards", low, high);
    for (int cpu = low; cpu <= high; ++cpu) add(cpu);
  }
  return {};
}

int CpuSet::count() const {
  int total = 0;
  for (const uint64_t word : words_) total += std::popcount(word);
  return total;
}

CpuSet CpuSet::without(const CpuSet& others) const {
  CpuSet rest;
  for (size_t i = 0; i < words_.size(); ++i) rest.words_[i] = words_[i] & ~others.words_[i];
  return rest;
}

uint64_t CpuSet::hash() const {
  uint64_t sum = 0;
  for (const uint64_t word : words_) sum = 3 * sum + word;
  return sum;
}

Text CpuSet::list() const {
  Text text;
  for (int cpu = 0; cpu < kCapacity; ++cpu) {
    if (!has(cpu)) continue;
    const int low = cpu;
    while (cpu + 1 < kCapacity && has(cpu + 1)) ++cpu;
    text << (text.view().empty() ? "" : ",") << low;
    if (cpu > low) text << "-" << cpu;
  }
  return text;
}

}  // namespace tenon::runtime
