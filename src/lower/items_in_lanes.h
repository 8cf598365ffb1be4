// For kernels that give each lane an item of a list, such as a row or a matrix: moves a group of
// items between memory, where each is dense, and scratch, whose last axis is the lane.
#pragma once

#include "lower/kernel.h"

namespace tenon::lower {

struct LaneGroup {
  int lanes;
  Dim first;
  Dim count;  // of the list. Lanes past its end read the last item again, and write nothing
};

// A `place` says where a position within an item lies in scratch, without the lane.
// `read` gives an element of each of several tensors, and `place` is told which.
void read_into_lanes(Kernel& k, const LaneGroup& group, const Dim& length,
                     const std::function<Values(const Dim& item, const Dim& position)>& read,
                     const std::function<Address(const Dim& position, size_t tensor)>& place);
void write_from_lanes(
    Kernel& k, const LaneGroup& group, const Dim& length,
    const std::function<Address(const Dim& position)>& place,
    const std::function<void(const Dim& item, const Dim& position, Value)>& write);

// A whole vector of such scratch.
Value load_lanes(Kernel& k, const Address& from);
void store_lanes(Kernel& k, const Address& to, Value x);

}  // namespace tenon::lower
