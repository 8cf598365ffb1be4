#include "plan/linear_algebra.h"

#include <algorithm>
#include <bit>

#include "graph/linear_algebra.h"

namespace tenon::plan {
namespace {

using graph::LinearAlgebra;

// So many matrices, or right-hand sides, make vectors worthwhile.
constexpr double kEnoughForLanes = 4;
// The elements of the largest matrix that is generated: alone, in lanes, whose matrices must stay
// in the second-level cache together, and by rotations, which take several times LAPACK's
// arithmetic.
constexpr double kLargestAlone = 16 * 16;
constexpr double kLargestInLanes = 96 * 96;
constexpr double kLargestRotated = 20 * 20;
// A tridiagonal system passes through its scratch only twice.
constexpr double kLargestStreamed = 1 << 15;
// Each block of columns reads the whole triangle, which must stay in the shared cache if there are
// several.
constexpr double kLargestTriangle = 1024 * 1024;
// Rows this long are worth vectors of their own, however many matrices there are.
constexpr double kManyRightSides = 16;

// Twelve sums leave the other registers for their factors.
constexpr int kMostTileRows = 6, kVectorsOfColumns = 2;

bool is_solved_by_columns(LinearAlgebra::Routine routine,
                          const std::vector<graph::Type>& operands) {
  if (routine != LinearAlgebra::Solve) return false;
  const Shape& sides = operands[1].shape;
  return estimate(sides[0]) < kEnoughForLanes || estimate(sides[2]) >= kManyRightSides ||
         estimate(sides[1] * sides[1]) > kLargestInLanes;
}

int at_most(int most, const Dim& size) {
  return static_cast<int>(std::clamp<double>(estimate(size), 1, most));
}

}  // namespace

bool beats_lapack(LinearAlgebra::Routine routine, const std::vector<graph::Type>& operands) {
  const Shape& shape = operands[0].shape;
  const auto elements = static_cast<double>((shape[1] * shape[2]).constant().value_or(0));
  const bool is_alone = estimate(shape[0]) < kEnoughForLanes;
  if (elements == 0) return false;
  if (routine == LinearAlgebra::Tridiagonal && !is_alone) return elements <= kLargestStreamed;
  if (routine >= LinearAlgebra::Eigenvalues)
    return elements <= (is_alone ? 4 * 4 : kLargestRotated);
  if (routine == LinearAlgebra::Solve)
    return elements <= kLargestTriangle || estimate(operands[1].shape[2]) <= kManyRightSides;
  return elements <= (is_alone ? kLargestAlone : kLargestInLanes);
}

LinearAlgebraPlan plan_linear_algebra(LinearAlgebra::Routine routine,
                                      const std::vector<graph::Type>& operands,
                                      const Target& target) {
  const Shape &a = operands[0].shape, &worked_on = operands[routine == LinearAlgebra::Solve].shape;
  const int lanes = native_lanes(target, operands[0].element);
  const double work_per_column =
      (graph::flops_per_cube(routine) * estimate(a[2]) + kTotalsInFlight) * estimate(a[1]);
  LinearAlgebraPlan plan = {.is_by_columns = is_solved_by_columns(routine, operands)};
  if (plan.is_by_columns) {
    plan.lanes = worked_on[2] == 1 ? 1 : lanes;
    plan.tile_rows = at_most(kMostTileRows, a[1]);
    plan.tile_columns = at_most(kVectorsOfColumns, ceil_div(worked_on[2], plan.lanes));
    const int width = plan.lanes * plan.tile_columns;
    plan.groups = Nest({a[0], ceil_div(worked_on[2], width)}, work_per_column * width);
    return plan;
  }
  plan.lanes = static_cast<int>(std::bit_ceil(static_cast<unsigned>(at_most(lanes, a[0]))));
  plan.tile_rows = at_most(kTotalsInFlight, ceil_div(a[1], 3));
  const double diagonals = routine == LinearAlgebra::Tridiagonal ? 3 : 0;
  if (routine == LinearAlgebra::Solve) plan.tile_columns = at_most(kVectorsOfColumns, worked_on[2]);
  plan.groups = Nest({ceil_div(a[0], plan.lanes), 1},
                     work_per_column * (estimate(worked_on[2]) + diagonals) * plan.lanes);
  return plan;
}

}  // namespace tenon::plan
