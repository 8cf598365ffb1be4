// The caller's buffers, as the code of one call sees them.
#pragma once

#include "runtime/call/plan.h"

namespace tenon::runtime {

// Code works in the caller's memory where it can. A buffer that is not aligned to its element, and
// each buffer under guard, is replaced by a copy. Ports are numbered inputs first, then results.
class Ports {
 public:
  enum Alignment : uint8_t { ToElement, AnyAlignment };  // what the code needs

  Ports(Fence fence, Alignment alignment) : fence_(fence), alignment_(alignment) {}

  Status initialize(size_t max_port_count);

  // Checks the buffers, and gives each donated input to its result.
  Status open(const Plan& plan, std::span<const tenon_tensor> inputs,
              std::span<const tenon_buffer> results);

  std::byte* address(size_t port) const { return ports_[port].seen; }

  // Hands over the results that the code wrote to copies.
  void close(const Plan& plan) const;
  // However the call has ended.
  void end_loan() { copies_.end_loan(); }

 private:
  struct Port {
    std::byte* callers;
    std::byte* seen;
  };
  struct Extent {
    uintptr_t begin, end;
    size_t port;
  };

  Status collect(const Plan& plan, std::span<const tenon_tensor> inputs,
                 std::span<const tenon_buffer> results);
  Status check_overlap(const Plan& plan, std::span<const tenon_tensor> inputs);
  Status substitute_copies(const Plan& plan);

  Fence fence_;
  Alignment alignment_;
  Heap heap_;
  std::span<Port> ports_;
  std::span<Extent> extents_;
  std::span<uint64_t> copy_bytes_;
  Slab copies_;
};

}  // namespace tenon::runtime
