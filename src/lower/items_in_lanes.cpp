#include "lower/items_in_lanes.h"

#include "lower/transpose.h"

namespace tenon::lower {
namespace {

Dim item_in(const LaneGroup& group, const Dim& lane) {
  return min(group.first + lane, group.count - 1);
}

Address in_lane(Address address, const Dim& lane) {
  address.index.push_back(lane);
  return address;
}

void for_each_square(Kernel& k, const Dim& length, int side,
                     const std::function<void(const Dim& start, const Dim& size)>& body) {
  const Dim whole = k.facts().simplify(floor_div(length, side)), rest = length - whole * side;
  k.loop(0, whole, [&](const Dim& square) { body(square * side, side); });
  k.guard({rest - 1}, [&] { body(whole * side, rest); });
}

void across_all_lanes(Kernel& k, loops::BufferId scratch, const Kernel::IndexedBody& body) {
  const auto lanes = static_cast<int>(k.function().buffer(scratch).shape.back().offset());
  k.vectorized(lanes, lanes, body);
}

}  // namespace

void read_into_lanes(Kernel& k, const LaneGroup& group, const Dim& length,
                     const std::function<Values(const Dim&, const Dim&)>& read,
                     const std::function<Address(const Dim&, size_t)>& place) {
  for_each_square(k, length, group.lanes, [&](const Dim& start, const Dim& size) {
    std::vector<Values> rows(group.lanes);
    for (int row = 0; row < group.lanes; ++row)
      k.vectorized(group.lanes, size,
                   [&](const Dim& lane) { rows[row] = read(item_in(group, row), start + lane); });
    for (size_t tensor = 0; tensor < rows[0].size(); ++tensor) {
      transpose_square(
          k, [&](const Dim& row, const Dim&) { return rows[row.offset()][tensor]; },
          [&](const Dim& column, const Dim& lane, Value x) {
            k.store(in_lane(place(start + column, tensor), lane), x);
          },
          group.lanes, size, group.lanes);
    }
  });
}

void write_from_lanes(Kernel& k, const LaneGroup& group, const Dim& length,
                      const std::function<Address(const Dim&)>& place,
                      const std::function<void(const Dim&, const Dim&, Value)>& write) {
  for_each_square(k, length, group.lanes, [&](const Dim& start, const Dim& size) {
    transpose_square(
        k,
        [&](const Dim& row, const Dim& lane) { return k.load(in_lane(place(start + row), lane)); },
        [&](const Dim& column, const Dim& lane, Value x) {
          const Dim item = group.first + column;
          k.guard({group.count - 1 - item},
                  [&] { write(item, start + lane, size == 1 ? k.shuffle({x}, {0}) : x); });
        },
        size, group.lanes, group.lanes);
  });
}

Value load_lanes(Kernel& k, const Address& from) {
  Value x = loops::kNoValue;
  across_all_lanes(k, from.buffer, [&](const Dim& lane) { x = k.load(in_lane(from, lane)); });
  return x;
}

void store_lanes(Kernel& k, const Address& to, Value x) {
  across_all_lanes(k, to.buffer, [&](const Dim& lane) { k.store(in_lane(to, lane), x); });
}

}  // namespace tenon::lower
