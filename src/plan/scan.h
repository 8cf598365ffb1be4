// Running totals take one pass along their axis, with neighbouring rows in the lanes of a vector.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

struct ScanPlan {
  enum Phase : uint8_t { ScanParts, TotalParts, AddTotals };

  Nest rows;
  // If so, there is one row. Each of its parts is scanned alone, and then takes in the total of
  // those before it.
  std::optional<int64_t> part_length;
  int lanes_along = 1;  // in that last phase

  int phases() const { return part_length ? AddTotals + 1 : 1; }
};

// `can_split` is whether the results may serve as partial totals.
ScanPlan plan_scan(const Accesses& accesses, int along, bool can_split, const Location& location);

}  // namespace tenon::plan
