#include "graph/linear_algebra.h"

#include <array>

namespace tenon::graph {

std::vector<Type> result_types(const LinearAlgebra& algebra, const std::vector<Type>& operands) {
  using enum LinearAlgebra::Routine;
  const size_t arity = algebra.routine == Tridiagonal                              ? 4
                       : algebra.routine == Orthogonal || algebra.routine == Solve ? 2
                                                                                   : 1;
  if (operands.size() != arity) return {};
  const Type &a = operands[0], &b = operands.back();
  if (a.rank() != 3 || (a.element != kF32 && a.element != kF64) || b.element != a.element ||
      b.rank() != (algebra.routine == Orthogonal || algebra.routine == Tridiagonal ? 2 : 3) ||
      b.shape[0] != a.shape[0])
    return {};
  const Dim &count = a.shape[0], &m = a.shape[1], &n = a.shape[2];
  const Type faults = {kI32, {count}}, diagonals = {a.element, {count, min(m, n)}};
  const auto provided = [](bool holds, const std::vector<Type>& types) {
    return holds ? types : std::vector<Type>();
  };
  switch (algebra.routine) {
    case Cholesky: return provided(m == n, {a, faults});
    case Lu: return {a, {kI32, diagonals.shape}, faults};
    case Qr: return {a, diagonals};
    case Orthogonal: return provided(min(m, n) == n && min(n, b.shape[1]) == b.shape[1], {a});
    case Solve: return provided(m == n && b.shape[1] == m, {b});
    case Tridiagonal:
      return provided(b.shape[1] == m && operands[1] == b && operands[2] == b, {a, faults});
    case Eigenvalues: return provided(m == n, {diagonals});
    case SingularValues: return provided(min(m, n) == n, {diagonals});
  }
  return {};
}

double flops_per_cube(LinearAlgebra::Routine routine) {
  // The last two take about six sweeps of rotations.
  constexpr std::array<double, 8> kByRoutine = {1 / 3.0, 2 / 3.0, 4 / 3.0, 4 / 3.0, 1, 0, 18, 36};
  return kByRoutine[routine];
}

}  // namespace tenon::graph
