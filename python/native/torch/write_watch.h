// Tells whether memory has changed, by whatever route.
#pragma once

#include <memory>

#include "runtime/threads/team.h"
#include "tracked_pages.h"

namespace tenon::python {

// The kernel tracks whole pages where it can. The rest is hashed at each look. A watch begins and
// ends with the GIL held, and needs the memory only while it begins or is looked at.
class WriteWatch {
 public:
  // `earlier` is the watch of the same bytes that this one replaces, or null.
  WriteWatch(std::span<const std::byte> bytes, const WriteWatch* earlier, MemoryMap& map,
             const runtime::Team& team);

  bool began_with_contents_of(const WriteWatch& other) const { return hashes_ == other.hashes_; }

  // A look at it is so many steps, for any threads. If one fails, the memory may have changed.
  size_t step_count() const { return pages_ ? 1 : hashes_.size(); }
  bool passes(size_t step) const;

 private:
  uint64_t hash_of_block(size_t block) const;

  std::span<const std::byte> bytes_;
  std::span<const std::byte> whole_pages_;
  std::unique_ptr<TrackedPages> pages_;
  std::vector<uint64_t> hashes_;  // of the two edges together, and then of blocks of whole pages
};

using WriteWatches = std::vector<std::shared_ptr<const WriteWatch>>;

// Needs no GIL.
bool are_surely_unchanged(const WriteWatches& watches, const runtime::Team& team);

}  // namespace tenon::python
