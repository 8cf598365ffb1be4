// The type of a graph value.
#pragma once

#include <string>

#include "support/element_type.h"
#include "support/shape.h"

namespace tenon::graph {

// The number of neighbouring matrix columns that a panel keeps together, on every target.
inline constexpr int64_t kPanelWidth = 16;

// The number of elements, along a product's depth, that share a scale when they are quantized.
inline constexpr int64_t kGroupSize = 32;

// Dot instructions take the steps of a product's depth a 32-bit word at a time.
inline constexpr int kWordBytes = 4;

// The words of a group. In a panel, 16 bf16 scales come before the lines of integers. In a row,
// 8-bit integers come before an f32 scale and the integers' sum. A row of more bits has further
// such planes, each of what the earlier ones have left.
inline constexpr int64_t kPanelScaleWords = kPanelWidth / 2;
inline constexpr int64_t kRowScaleWord = kGroupSize / kWordBytes;
inline constexpr int64_t kRowSumWord = kRowScaleWord + 1;
inline constexpr int64_t kRowPlaneWords = kRowSumWord + 1;

// Where a tensor's elements lie in memory.
//
// For panels the tensor is read as [batch, rows, columns]: its first `batch_rank` axes, the next
// `row_rank`, and the rest. ColumnPanels stores [batch, ceil(columns / 16), rows, 16], and
// RowPanels stores [batch, ceil(rows / 16), columns, 16]. The last panel is padded with zero bits.
// With an `interleave` of n, each lane has n steps of depth side by side: the last two axes are
// [ceil(depth / n), 16 * n].
//
// A quantized tensor holds floats as integers times a scale, and is stored as [batch, panels or
// rows, groups, words]. runtime/abi/module.fbs defines the panels, which are for weights. Rows are
// for what they are multiplied with. Their steps are dealt in turn to `interleave` words, to meet
// a weight that has as many steps in each byte.
struct Layout {
  enum Kind : uint8_t { RowMajor, ColumnPanels, RowPanels };

  Kind kind = RowMajor;
  int batch_rank = 0;
  int row_rank = 0;
  int quantized_bits = 0;
  int interleave = 1;

  friend bool operator==(const Layout&, const Layout&) = default;
};

struct Type {
  ElementType element;
  Shape shape;
  Layout layout;

  int rank() const { return static_cast<int>(shape.size()); }

  bool is_quantized() const { return layout.quantized_bits > 0; }

  // The row-major array that holds the tensor, and an element's place in it.
  ElementType stored_element() const { return is_quantized() ? kI32 : element; }
  Shape stored_shape() const;
  Index stored_index(const Index& index) const;
  Dim stored_bytes() const { return element_count(stored_shape()) * stored_element().bytes(); }

  // The [batch, rows, columns] of any layout but the plain one.
  Shape matrix_shape() const;
  // An element's batch, its place across the panels or rows, and its depth along one.
  Index panel_index(const Index& index) const;

  friend bool operator==(const Type&, const Type&) = default;
};

// "f32[s0, 768]"
std::string to_string(const Type& type);

}  // namespace tenon::graph
