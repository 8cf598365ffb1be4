// Shapes, positions within them, and maps between positions.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/dim.h"

namespace tenon {

using Shape = std::vector<Dim>;
using Index = std::vector<Dim>;
using Axes = std::vector<int>;

// An Index written in terms of axis(0), axis(1)... of another tensor.
using IndexMap = std::vector<Dim>;

inline Symbol axis(size_t number) { return {Symbol::Axis, static_cast<uint32_t>(number)}; }
IndexMap identity_map(size_t rank);

// Puts `index` in the place of the axis symbols.
Dim apply_map(const Dim& dim, const Index& index);
Index apply_map(const IndexMap& map, const Index& index);

Dim element_count(const Shape& shape);
std::optional<std::vector<int64_t>> static_shape(const Shape& shape);

// To and from the row-major position.
Dim linearize(const Index& index, const Shape& shape);
Index delinearize(const Dim& position, const Shape& shape);

// For each position in `to`, the one in `from` that has the same row-major position. Only axes
// that are merged cost a division.
IndexMap reshape_map(const Shape& from, const Shape& to);

// The entries of a shape or an index at `axes`, and the inverse.
std::vector<Dim> pick(const std::vector<Dim>& dims, const Axes& axes);
void place(std::vector<Dim>& dims, const Axes& axes, const std::vector<Dim>& entries);

// The axes begin, begin + 1 ... end - 1.
Axes axis_range(int64_t begin, int64_t end);

// The axes below `rank` that are not in `axes`, in order.
Axes other_axes(size_t rank, const Axes& axes);

template <typename T>
std::vector<T> join(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// "[s0, 768]"
std::string to_string(const std::vector<Dim>& dims);

}  // namespace tenon
