#include "runtime/memory/slab.h"

#include <algorithm>

#include "runtime/base/byte_count.h"
#include "runtime/os/address_sanitizer.h"
#include "runtime/os/machine.h"

namespace tenon::runtime {
namespace {

// Several of the widest vectors.
constexpr uint64_t kRedZoneBytes = 256;

}  // namespace

Status Slab::assign(std::span<const uint64_t> slot_bytes, Fence fence) {
  if (has_slots(slot_bytes)) return {};
  clear();
  fence_ = fence;
  Status status = fence == Fence::None      ? assign_packed(slot_bytes)
                  : fence == Fence::RedZone ? assign_between_red_zones(slot_bytes)
                                            : assign_between_pages(slot_bytes);
  if (status.failed()) clear();
  data_ = memory_.data();
  return status;
}

Status Slab::borrow(std::span<const uint64_t> slot_bytes, Fence fence) {
  if (fence != Fence::None) return assign(slot_bytes, fence);
  if (!has_slots(slot_bytes)) TENON_TRY(pack_slots(slot_bytes));
  TENON_TRY(loan_.take(packed_bytes_));
  data_ = loan_.data();
  return {};
}

bool Slab::has_slots(std::span<const uint64_t> slot_bytes) const {
  return std::ranges::equal(slot_bytes, slots_.items(), {}, {}, &Slot::bytes);
}

void Slab::clear() {
  if (is_poisoned_) mark_red_zones(false);
  slots_.truncate(0);
}

Status Slab::pack_slots(std::span<const uint64_t> slot_bytes) {
  clear();
  packed_bytes_ = 0;
  for (const uint64_t bytes : slot_bytes) {
    TENON_TRY(slots_.append({packed_bytes_, bytes}));
    packed_bytes_ = add_bytes(packed_bytes_, round_up(bytes, kAlignment));
  }
  return {};
}

Status Slab::assign_packed(std::span<const uint64_t> slot_bytes) {
  TENON_TRY(pack_slots(slot_bytes));
  return grow_to(packed_bytes_);
}

Status Slab::assign_between_red_zones(std::span<const uint64_t> slot_bytes) {
  uint64_t end = 0;
  TENON_TRY(space_slots(slot_bytes, kRedZoneBytes, end));
  TENON_TRY(grow_to(end));
  mark_red_zones(true);
  return {};
}

Status Slab::assign_between_pages(std::span<const uint64_t> slot_bytes) {
  memory_.release();
  TENON_TRY(check_available(total_bytes(slot_bytes)));
  uint64_t end = 0;
  TENON_TRY(space_slots(slot_bytes, page_size(), end));
  TENON_TRY(memory_.reserve(end));
  return protect_slots(Access::ReadWrite);
}

// Each fence lies at a multiple of its size.
Status Slab::space_slots(std::span<const uint64_t> slot_bytes, uint64_t fence_bytes,
                         uint64_t& end) {
  end = fence_bytes;
  for (const uint64_t bytes : slot_bytes) {
    end = add_bytes(end, round_up(bytes, fence_bytes));
    TENON_TRY(slots_.append({end - bytes, bytes}));
    end = add_bytes(end, fence_bytes);
  }
  return {};
}

Status Slab::grow_to(uint64_t bytes) {
  return memory_.data() != nullptr && bytes <= memory_.size() ? Status() : memory_.allocate(bytes);
}

void Slab::mark_red_zones(bool is_poisoned) {
  uint64_t begin = 0;
  for (const Slot& slot : slots_.items()) {
    set_poisoned({memory_.data() + begin, slot.offset - begin}, is_poisoned);
    begin = slot.offset + slot.bytes;
  }
  set_poisoned({memory_.data() + begin, kRedZoneBytes}, is_poisoned);
  is_poisoned_ = is_poisoned;
}

Status Slab::protect_slots(Access access) {
  const uint64_t page = page_size();
  for (const Slot& slot : slots_.items()) {
    const uint64_t margin = slot.offset % page;
    TENON_TRY(memory_.protect(access, slot.offset - margin, margin + slot.bytes)
                  .about("guarding each buffer"));
  }
  return {};
}

Status Slab::make_read_only() {
  return fence_ == Fence::Page ? protect_slots(Access::Read) : memory_.protect(Access::Read);
}

uint64_t Slab::total_bytes(std::span<const uint64_t> slot_bytes) {
  uint64_t total = 0;
  for (const uint64_t bytes : slot_bytes) total = add_bytes(total, round_up(bytes, kAlignment));
  return total;
}

}  // namespace tenon::runtime
