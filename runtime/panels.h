// Streams a row-major weight into its resident layout, a cache-sized block at a time.
#pragma once

#include "runtime/team.h"
#include "runtime/weight_set.h"

namespace tenon::runtime {

// See Layout in module.fbs.
struct Panels {
  static constexpr uint64_t kWidth = 16;

  bool groups_rows;  // RowPanels, and otherwise ColumnPanels
  uint64_t batch, rows, columns;
  uint64_t element_bytes;

  uint64_t stored_bytes() const;
};

// `destination` starts as zeros, which become the padding.
Status pack_panels(const WeightSource& source, const Panels& panels, std::byte* destination,
                   const Team& team);

Status copy_row_major(const WeightSource& source, std::byte* destination, const Team& team);

}  // namespace tenon::runtime
