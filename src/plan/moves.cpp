#include "plan/moves.h"

#include <cmath>

namespace tenon::plan {
namespace {

// Both are mostly branches that cannot be foreseen.
constexpr double kWorkPerComparison = 64;
constexpr double kWorkPerCandidate = 32;
// To find its scale, and round its elements.
constexpr double kWorkPerGroup = 8 * graph::kGroupSize;

Nest map_over(const Accesses& accesses, const Axes& ordered = {}) {
  Nest nest(accesses, graph::long_axes(accesses.domain), ordered);
  nest.vectorize(accesses);
  nest.divide_into_tasks(accesses.work());
  return nest;
}

}  // namespace

NestPlan plan_scatter(const Accesses& accesses, const Axes& colliding) {
  return {map_over(accesses, colliding)};
}

NestPlan plan_sort(const Shape& rows, const Dim& length) {
  const double size = estimate(length) + 1;
  return {Nest(rows, kWorkPerComparison * size * std::log2(size))};
}

NestPlan plan_top_k(const Shape& rows, const Dim& length) {
  return {Nest(rows, kWorkPerCandidate * estimate(length))};
}

NestPlan plan_quantize(const Shape& groups) { return {Nest(groups, kWorkPerGroup)}; }

ConcatenatePlan plan_concatenate(const std::vector<Accesses>& pieces) {
  ConcatenatePlan plan;
  Dim tasks;
  double work = 0;
  for (const Accesses& piece : pieces) {
    tasks = tasks + plan.pieces.emplace_back(map_over(piece)).tasks();
    work += piece.work() * estimate_count(piece.domain);
  }
  plan.is_one_task = tasks.is_constant() && work <= kTaskWork;
  return plan;
}

}  // namespace tenon::plan
