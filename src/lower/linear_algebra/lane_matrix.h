// A matrix in scratch whose elements are vectors: each lane has a matrix of its own. The routines
// on it are written as for one matrix, and choose by selecting where lanes may disagree.
#pragma once

#include <array>

#include "lower/items_in_lanes.h"
#include "lower/math/running.h"

namespace tenon::lower {

using math::Expr;
using math::Running;

class LaneMatrix {
 public:
  LaneMatrix(Kernel& k, std::string name, ElementType element, const Dim& rows, const Dim& columns,
             int lanes)
      : k(k),
        rows(rows),
        columns(columns),
        type{element, lanes},
        buffer_(k.scratch(std::move(name), element, {rows, columns, lanes})) {}

  Kernel& k;
  Dim rows, columns;
  loops::Type type;

  Address address(const Dim& i, const Dim& j) const {
    return {buffer_, is_transposed_ ? Index{j, i} : Index{i, j}};
  }
  Expr operator()(const Dim& i, const Dim& j = 0) const {
    return {k, load_lanes(k, address(i, j))};
  }
  void set(const Dim& i, const Dim& j, Expr x) const { store_lanes(k, address(i, j), x.value()); }

  // Of the elements' type.
  Expr number(double x) const {
    return {k, k.constant(Scalar::from_double(type.element, x), type.lanes)};
  }
  // A position as LAPACK counts, from 1.
  Expr ordinal(const Dim& i) const { return {k, k.splat(k.index_value(i + 1, kI32), type.lanes)}; }

  // The same storage.
  LaneMatrix transposed() const {
    LaneMatrix other = *this;
    std::swap(other.rows, other.columns);
    other.is_transposed_ = !is_transposed_;
    return other;
  }

 private:
  loops::BufferId buffer_;
  bool is_transposed_ = false;
};

inline Expr square_root(Expr x) { return math::compute(ScalarOp::Sqrt, x); }

// Each routine leaves its results as graph/ops.h says. `tile` is how many sums it keeps in flight.

// factorizations.cpp
void factor_cholesky(const LaneMatrix& lower, const LaneMatrix& fault, int tile);
void factor_lu(const LaneMatrix& a, const LaneMatrix& pivots, const LaneMatrix& fault, int tile);
void factor_qr(const LaneMatrix& a, const LaneMatrix& scales, int tile);
void form_orthogonal(const LaneMatrix& a, const LaneMatrix& scales, int tile);
// `diagonals` go from the lowest up, and are overwritten.
void solve_tridiagonal(const std::array<LaneMatrix, 3>& diagonals, const LaneMatrix& x,
                       const LaneMatrix& fault);

// rotations.cpp
void find_eigenvalues(const LaneMatrix& lower, const LaneMatrix& values);
void find_singular_values(const LaneMatrix& a, const LaneMatrix& values);

}  // namespace tenon::lower
