// Asks the kernel whether pages have been written, which is far quicker than reading them.
//
// Since 6.7, Linux can write-protect pages for a userfaultfd and lift the protection itself at the
// first write, whether that comes from the program or from a system call. Nothing waits, and no
// signal is raised. PAGEMAP_SCAN then finds the pages that have lost their protection.
#pragma once

#include <atomic>
#include <memory>

#include "memory_map.h"

namespace tenon::python {

class TrackedPages {
 public:
  // Not if the system refuses, as Docker's default policy does, or if a change could get past the
  // kernel, as one to shared memory does. These two need the GIL.
  static bool can_track(std::span<const std::byte> bytes, MemoryMap& map);
  // Null if it cannot.
  static std::unique_ptr<TrackedPages> track(std::span<const std::byte> pages, MemoryMap& map);

  TrackedPages(const TrackedPages&) = delete;
  ~TrackedPages();  // needs the GIL

  // False if they may have changed, as they may after a fork or a new mapping. For any thread.
  bool are_untouched() const;
  // A page has one mark, so a later tracker takes it from an earlier.
  bool were_taken_over() const { return were_taken_over_; }

 private:
  struct MappedFile;
  using Files = std::vector<std::shared_ptr<const MappedFile>>;

  static bool find_files(std::span<const std::byte> bytes, MemoryMap& map, Files& files);
  explicit TrackedPages(std::span<const std::byte> pages);
  void stop();

  uintptr_t begin_, end_;
  uint32_t generation_;  // of the process
  std::atomic<bool> were_taken_over_ = false;
  // A write to a file shows through a private mapping, and touches no page table.
  Files files_;
};

}  // namespace tenon::python
