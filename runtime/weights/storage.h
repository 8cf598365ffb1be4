// The form in which code reads a weight. module.fbs defines the layouts.
#pragma once

#include <optional>

#include "module_generated.h"
#include "runtime/base/dtype.h"
#include "runtime/base/text.h"

namespace tenon::runtime {

inline constexpr uint64_t kPanelWidth = 16;
inline constexpr uint64_t kGroupSize = 32;

// The tensor is read as `batch` matrices. Each is stored as panels that run along its depth. A
// row-major tensor is one matrix, whose rows are its panels.
struct Storage {
  const Dtype* dtype;
  schema::Layout layout;
  uint64_t batch, rows, columns;
  int quantized_bits = 0;
  uint64_t interleave = 1;

  bool has_panels() const { return layout != schema::Layout::RowMajor; }
  bool groups_rows() const { return layout != schema::Layout::ColumnPanels; }
  uint64_t width() const { return has_panels() ? kPanelWidth : 1; }
  uint64_t across() const { return groups_rows() ? rows : columns; }
  uint64_t depth() const { return groups_rows() ? columns : rows; }
  uint64_t panels() const;  // of each matrix

  // Of that much of a panel's depth.
  uint64_t panel_bytes(uint64_t steps) const;
  uint64_t bytes() const;
  uint64_t alignment() const { return quantized_bits > 0 ? sizeof(uint32_t) : dtype->alignment(); }
};

Storage row_major(const Dtype& dtype, std::span<const int64_t> shape);

// Needs: the weight's dtype is known.
Storage storage_of(const schema::Weight& weight);
TensorType type_of(const schema::Weight& weight);

// "f32[768, 2304] in column panels of [1, 768, 2304], int8". Packed files keep this text.
Text describe_storage(const schema::Weight& weight);

// A packed file may have an interleaved weight in plain panels. Those are the rows of matrices that
// pack into the same bytes as the weight does: this is their storage, if the file's text says so.
std::optional<Storage> from_plain_panels(const schema::Weight& weight, const char* described);

}  // namespace tenon::runtime
