// Memory for a list of buffers: the weights, the globals or the arena.
#pragma once

#include "runtime/base/heap.h"
#include "runtime/memory/spare_memory.h"
#include "runtime/os/mapping.h"

namespace tenon::runtime {

// What lies between buffers, to catch an access that strays from one.
enum class Fence : uint8_t {
  None,
  RedZone,  // bytes that AddressSanitizer reports
  Page,     // a page that faults
};

// Slots lie end to end, each on a cache line. If there are fences, each slot is between two, and a
// buffer is placed so that it ends where the second begins.
class Slab {
 public:
  static constexpr uint64_t kAlignment = 64;

  Slab() = default;
  Slab(const Slab&) = delete;
  ~Slab() { clear(); }

  // Makes a slot of each size. The first call leaves them zero. Later ones keep no contents, and
  // unless pages fence the slots they allocate only in order to grow. All give the same fence.
  Status assign(std::span<const uint64_t> slot_bytes, Fence fence);

  // The same for one call, after which comes `end_loan`. Unless it is fenced, the memory is spare.
  Status borrow(std::span<const uint64_t> slot_bytes, Fence fence);
  void end_loan() { loan_.end(); }

  // Where a buffer of `bytes`, which fits the slot, lies.
  std::byte* place(size_t slot, uint64_t bytes) const {
    const Slot& found = slots_.items()[slot];
    return data_ + found.offset + (fence_ != Fence::None ? found.bytes - bytes : 0);
  }

  Status make_read_only();

  // What a slab without fences takes.
  static uint64_t total_bytes(std::span<const uint64_t> slot_bytes);

 private:
  struct Slot {
    uint64_t offset;
    uint64_t bytes;
  };

  bool has_slots(std::span<const uint64_t> slot_bytes) const;
  Status pack_slots(std::span<const uint64_t> slot_bytes);
  Status assign_packed(std::span<const uint64_t> slot_bytes);
  Status assign_between_red_zones(std::span<const uint64_t> slot_bytes);
  Status assign_between_pages(std::span<const uint64_t> slot_bytes);
  Status space_slots(std::span<const uint64_t> slot_bytes, uint64_t fence_bytes, uint64_t& end);
  Status grow_to(uint64_t bytes);
  Status protect_slots(Access access);
  void mark_red_zones(bool is_poisoned);
  void clear();

  Fence fence_ = Fence::None;
  bool is_poisoned_ = false;
  Mapping memory_;
  Loan loan_;
  std::byte* data_ = nullptr;  // of one or the other
  uint64_t packed_bytes_ = 0;
  List<Slot> slots_;
};

}  // namespace tenon::runtime
