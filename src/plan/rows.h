// Maps and reductions. A row is what one reduction passes over; without any, a row is one point.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

struct RowsProblem {
  Accesses accesses;
  size_t passes = 0;            // of reductions, each of which needs the one before
  size_t most_totals = 1;       // in one pass
  bool can_share_lanes = true;  // whether each total may be taken in any order
  bool is_sum = false;          // whether the first total is one
  Location location;
};

struct RowsPlan {
  enum Prefetch : uint8_t {
    Nothing,
    DownColumns,  // `steps_ahead` along the rows that the lanes take
    NextBand,     // of rows of a matrix, whose short columns are summed
    NextRow,      // and this one's results, during a pass that works in cache
  };

  Nest rows;  // which has the tasks
  Nest row;
  // An op that costs this much is kept in scratch for later passes.
  std::optional<int> cost_worth_keeping;
  Prefetch prefetch = Nothing;
  int64_t steps_ahead = 1;
};

RowsPlan plan_rows(const RowsProblem& problem, const Target& target);

}  // namespace tenon::plan
