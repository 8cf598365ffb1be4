#include "write_watch.h"

#include <xxhash.h>

#include <algorithm>

#include "runtime/base/byte_count.h"
#include "runtime/os/mapping.h"
#include "runtime/threads/thread_pool.h"

namespace tenon::python {
namespace {

// Hashing less is as quick as a system call.
constexpr size_t kLeastTrackedBytes = 32 << 10;
constexpr size_t kHashedBlockBytes = 256 << 10;

std::span<const std::byte> trackable_part(std::span<const std::byte> bytes) {
  const size_t page = runtime::page_size();
  const size_t head = std::min(bytes.size(), -reinterpret_cast<uintptr_t>(bytes.data()) % page);
  const size_t size = (bytes.size() - head) / page * page;
  return bytes.subspan(head, size >= kLeastTrackedBytes ? size : 0);
}

}  // namespace

WriteWatch::WriteWatch(std::span<const std::byte> bytes, const WriteWatch* earlier, MemoryMap& map,
                       const runtime::Team& team)
    : bytes_(bytes),
      whole_pages_(trackable_part(bytes)),
      hashes_(1 + runtime::ceil_divide(whole_pages_.size(), kHashedBlockBytes)) {
  // Two tensors that overlap would take the pages from each other in every call.
  const bool has_rival = earlier && earlier->pages_ && earlier->pages_->were_taken_over();
  if (!whole_pages_.empty() && !has_rival) pages_ = TrackedPages::track(whole_pages_, map);
  runtime::parallel_for(team, std::ssize(hashes_), [&](int64_t begin, int64_t end, int) {
    for (int64_t block = begin; block < end; ++block) hashes_[block] = hash_of_block(block);
    return 0;
  });
}

uint64_t WriteWatch::hash_of_block(size_t block) const {
  if (block > 0) {
    const auto rest = whole_pages_.subspan((block - 1) * kHashedBlockBytes);
    return XXH3_64bits(rest.data(), std::min(rest.size(), kHashedBlockBytes));
  }
  const auto head = bytes_.first(whole_pages_.data() - bytes_.data());
  const auto tail = bytes_.subspan(head.size() + whole_pages_.size());
  const std::array both = {XXH3_64bits(head.data(), head.size()),
                           XXH3_64bits(tail.data(), tail.size())};
  return XXH3_64bits(both.data(), sizeof both);
}

bool WriteWatch::passes(size_t step) const {
  return hash_of_block(step) == hashes_[step] && (!pages_ || pages_->are_untouched());
}

bool are_surely_unchanged(const WriteWatches& watches, const runtime::Team& team) {
  std::vector<size_t> ends;  // of each watch's steps
  ends.reserve(watches.size());
  size_t steps = 0;
  for (const auto& watch : watches) ends.push_back(steps += watch->step_count());
  const auto look = [&](size_t begin, size_t end, int) {
    for (size_t step = begin; step < end; ++step) {
      const size_t i = std::ranges::upper_bound(ends, step) - ends.begin();
      if (!watches[i]->passes(ends[i] - 1 - step)) return 1;
    }
    return 0;
  };
  return runtime::parallel_for(team, static_cast<int64_t>(steps), look) == 0;
}

}  // namespace tenon::python
