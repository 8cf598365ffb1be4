// Maps and reductions. A row is what one reduction passes over; without any, a row is one point.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

struct RowsProblem {
  Accesses accesses;
  size_t passes = 0;            // of reductions, each of which needs the one before
  size_t most_totals = 1;       // in one pass
  bool can_share_lanes = true;  // whether each total may be taken in any order
  bool has_last_pass = false;   // for results at each point, which need the last totals
  bool has_point_results = false;
  Location location;
};

struct RowsPlan {
  enum Prefetch : uint8_t {
    Nothing,
    DownColumns,  // `steps_ahead` along the rows that the lanes take
    NextMatrix,   // of those whose short columns are reduced
    NextRow,      // and this one's results, during a pass that works in cache
  };

  Nest rows;
  Nest row;  // which has several tasks only if it is split
  int64_t tasks_in_part = 1;
  // If it is, each pass is a kernel, and after it another that merges the parts over this nest.
  std::optional<Nest> merges;
  size_t passes = 0;
  bool has_last_pass = false;
  // An op that costs this much is kept in scratch for later passes, and so is what lanes gather.
  std::optional<int> cost_worth_keeping;
  Prefetch prefetch = Nothing;
  int64_t steps_ahead = 1;

  Dim parts() const { return ceil_div(row.tasks(), tasks_in_part); }
  int phases() const { return merges ? static_cast<int>(2 * passes) + has_last_pass : 1; }
};

RowsPlan plan_rows(const RowsProblem& problem, const Target& target);

}  // namespace tenon::plan
