#include "plan/moves.h"

#include <algorithm>

namespace tenon::plan {
namespace {

// To find its scale, and round its elements.
constexpr double kWorkPerGroup = 8 * graph::kGroupSize;
// Pieces of a longer row share few cache lines or pages.
constexpr double kLongestSharedRow = 8192;
// The shuffles grow as the square of this.
constexpr size_t kMostInterleaved = 4;

Nest map_over(const Accesses& accesses, double work_per_point) {
  Nest nest = vectorized_map(accesses);
  nest.divide_into_tasks(work_per_point);
  return nest;
}

Nest map_over_all(const std::vector<Accesses>& pieces) {
  Accesses all = pieces[0];
  for (const Accesses& piece : std::span(pieces).subspan(1)) {
    all.positions = join(std::move(all.positions), piece.positions);
    all.counters = join(std::move(all.counters), piece.counters);
    all.arithmetic = std::max(all.arithmetic, piece.arithmetic);  // columns share most of theirs
  }
  Nest nest(all, graph::long_axes(all.domain));
  nest.vectorize(nest.levels.size() - 1, all.lanes());
  nest.divide_into_tasks(all.work());
  return nest;
}

}  // namespace

NestPlan plan_quantize(const Shape& groups) { return {Nest(groups, kWorkPerGroup)}; }

ConcatenatePlan plan_concatenate(const std::vector<Accesses>& pieces, int along) {
  double work = 0, run = 0;
  for (const Accesses& piece : pieces) {
    work += piece.work() * estimate_count(piece.domain);
    run += estimate_count({piece.domain.begin() + along, piece.domain.end()});
  }
  const Shape rows(pieces[0].domain.begin(), pieces[0].domain.begin() + along);
  const auto is_known = [](const Accesses& piece) {
    return static_shape(piece.domain).has_value();
  };
  const auto is_column = [&](const Accesses& piece) {
    return element_count({piece.domain.begin() + along, piece.domain.end()}) == 1;
  };
  if (std::ranges::all_of(pieces, is_column) && pieces.size() <= kMostInterleaved &&
      !rows.empty() && estimate(rows.back()) >= kPanelWidth)
    return {{map_over_all(pieces)}, ConcatenatePlan::Interleaved};
  ConcatenatePlan plan;
  if (work <= kTaskWork && std::ranges::all_of(pieces, is_known)) {
    plan.order = ConcatenatePlan::OneTask;
  } else if (run <= kLongestSharedRow && estimate_count(rows) > 1) {
    plan.order = ConcatenatePlan::SideBySide;
  }
  for (const Accesses& piece : pieces) {
    const double share = work / std::max(1.0, estimate_count(piece.domain));
    plan.pieces.push_back(
        map_over(piece, plan.order == ConcatenatePlan::SideBySide ? share : piece.work()));
  }
  return plan;
}

}  // namespace tenon::plan
