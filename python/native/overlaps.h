#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace tenon::python {

// For each item, whether the bytes that `extent_of` gives for it meet another's.
std::vector<bool> find_overlaps(const auto& items, auto extent_of) {
  struct Extent {
    uintptr_t begin;
    uintptr_t end;
    size_t item;
  };
  std::vector<Extent> extents;
  extents.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const std::span<const std::byte> bytes = std::invoke(extent_of, items[i]);
    auto begin = reinterpret_cast<uintptr_t>(bytes.data());
    if (!bytes.empty()) extents.push_back({begin, begin + bytes.size(), i});
  }
  std::ranges::sort(extents, {}, &Extent::begin);

  std::vector<bool> overlaps(items.size());
  Extent furthest{};
  for (const Extent& extent : extents) {
    if (extent.begin < furthest.end) overlaps[extent.item] = overlaps[furthest.item] = true;
    if (extent.end > furthest.end) furthest = extent;
  }
  return overlaps;
}

}  // namespace tenon::python
