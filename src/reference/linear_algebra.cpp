// The textbook's algorithms, on one matrix at a time in f64.
#include <algorithm>
#include <cmath>

#include "reference/tensor_ops.h"

namespace tenon::reference {
namespace {

using graph::LinearAlgebra;

// One item of a list. A vector is a column, and a scalar is 1 by 1.
struct Dense {
  int64_t rows, columns;
  std::vector<double> elements = std::vector<double>(rows * columns);

  static Dense like_item_of(const Tensor& list) {
    const std::vector<int64_t>& shape = list.shape();
    return {shape.size() > 1 ? shape[1] : 1, shape.size() > 2 ? shape[2] : 1};
  }
  double& operator()(int64_t i, int64_t j = 0) { return elements[i * columns + j]; }
  double& in_triangle(int64_t i, int64_t j, bool is_upper) {
    return is_upper ? (*this)(j, i) : (*this)(i, j);
  }
};

void factor_cholesky(Dense& a, bool is_upper, double& fault) {
  const auto lower = [&](int64_t i, int64_t j) -> double& { return a.in_triangle(i, j, is_upper); };
  for (int64_t j = 0; j < a.rows; ++j) {
    for (int64_t i = j; i < a.rows; ++i) {
      for (int64_t k = 0; k < j; ++k) lower(i, j) -= lower(i, k) * lower(j, k);
      if (fault == 0 && !(lower(j, j) > 0)) fault = static_cast<double>(j + 1);
      lower(i, j) = i == j ? std::sqrt(lower(j, j)) : lower(i, j) / lower(j, j);
    }
  }
}

void factor_lu(Dense& a, Dense& pivots, double& fault) {
  for (int64_t j = 0; j < pivots.rows; ++j) {
    int64_t best = j;
    for (int64_t i = j; i < a.rows; ++i) best = std::abs(a(i, j)) > std::abs(a(best, j)) ? i : best;
    pivots(j) = static_cast<double>(best + 1);
    for (int64_t c = 0; c < a.columns; ++c) std::swap(a(j, c), a(best, c));
    if (fault == 0 && a(j, j) == 0) fault = static_cast<double>(j + 1);
    for (int64_t i = j + 1; i < a.rows; ++i) {
      if (a(j, j) != 0) a(i, j) /= a(j, j);
      for (int64_t c = j + 1; c < a.columns; ++c) a(i, c) -= a(i, j) * a(j, c);
    }
  }
}

// Applies reflector j of `reflectors` to the columns of x from `first` on.
void apply_reflector(Dense& reflectors, int64_t j, double scale, Dense& x, int64_t first) {
  const auto v = [&](int64_t i) { return i == j ? 1 : reflectors(i, j); };
  for (int64_t c = first; c < x.columns; ++c) {
    double along = 0;
    for (int64_t i = j; i < x.rows; ++i) along += v(i) * x(i, c);
    for (int64_t i = j; i < x.rows; ++i) x(i, c) -= scale * along * v(i);
  }
}

void factor_qr(Dense& a, Dense& scales) {
  for (int64_t j = 0; j < scales.rows; ++j) {
    double below = 0;
    for (int64_t i = j + 1; i < a.rows; ++i) below = std::hypot(below, a(i, j));
    if (below == 0) continue;
    const double head = a(j, j), image = -std::copysign(std::hypot(head, below), head);
    for (int64_t i = j + 1; i < a.rows; ++i) a(i, j) /= head - image;
    a(j, j) = image;
    scales(j) = (image - head) / image;
    apply_reflector(a, j, scales(j), a, j + 1);
  }
}

void solve_triangle(Dense& a, const LinearAlgebra& algebra, Dense& x) {
  const auto place = [&](int64_t i) { return algebra.is_upper ? a.rows - 1 - i : i; };
  for (int64_t c = 0; c < x.columns; ++c) {
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t k = 0; k < i; ++k) x(place(i), c) -= a(place(i), place(k)) * x(place(k), c);
      if (!algebra.is_unit) x(place(i), c) /= a(place(i), place(i));
    }
  }
}

void solve_tridiagonal(std::vector<Dense>& given, Dense& x, double& fault) {
  const int64_t n = x.rows;
  Dense a = {n, n}, pivots = {n, 1};
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = std::max<int64_t>(i - 1, 0); j < std::min(i + 2, n); ++j)
      a(i, j) = given[2 + j - i](i);
  }
  factor_lu(a, pivots, fault);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t c = 0; c < x.columns; ++c) std::swap(x(i, c), x(std::lround(pivots(i)) - 1, c));
  }
  solve_triangle(a, {LinearAlgebra::Solve, false, true}, x);
  solve_triangle(a, {LinearAlgebra::Solve, true, false}, x);
}

// In increasing order, by bisection: a - x has as many negative pivots as eigenvalues below x.
std::vector<double> symmetric_eigenvalues(Dense a) {
  const int64_t n = a.rows;
  double bound = 0;
  for (const double x : a.elements) bound += std::abs(x);
  if (!std::isfinite(bound)) return std::vector<double>(n, NAN);
  // A reflection on both sides of each column leaves three diagonals.
  for (int64_t j = 0; j + 2 < n; ++j) {
    Dense column = {n - j - 1, 1}, scale = {1, 1}, reflectors = {n, n};
    for (int64_t i = 0; i < column.rows; ++i) column(i) = a(j + 1 + i, j);
    factor_qr(column, scale);
    for (int64_t i = 0; i < column.rows; ++i) reflectors(j + 1 + i, j + 1) = column(i);
    for (int side = 0; side < 2; ++side) {
      apply_reflector(reflectors, j + 1, scale(0), a, 0);
      for (int64_t i = 0; i < n * n; ++i) {
        if (i / n < i % n) std::swap(a(i / n, i % n), a(i % n, i / n));
      }
    }
  }
  std::vector<double> values;
  constexpr int kHalvings = 64;
  for (int64_t rank = 0; rank < n; ++rank) {
    double low = -bound, high = bound;
    for (int step = 0; step < kHalvings; ++step) {
      const double middle = low / 2 + high / 2;
      int64_t below = 0;
      double pivot = 1;
      for (int64_t i = 0; i < n; ++i) {
        const double beside = i > 0 ? a(i, i - 1) : 0;
        pivot = a(i, i) - middle - (beside == 0 ? 0 : beside * (beside / pivot));
        below += pivot < 0;
      }
      (below > rank ? high : low) = middle;
    }
    values.push_back(low);
  }
  return values;
}

// They are the largest eigenvalues of [0 a; a' 0].
void find_singular_values(Dense& a, Dense& values) {
  Dense both = {a.rows + a.columns, a.rows + a.columns};
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < a.columns; ++j) both(i, a.rows + j) = both(a.rows + j, i) = a(i, j);
  }
  const std::vector<double> all = symmetric_eigenvalues(both);
  for (int64_t j = 0; j < a.columns; ++j) values(j) = std::abs(all.rbegin()[j]);
}

void run_routine(const LinearAlgebra& algebra, std::vector<Dense>& given,
                 std::vector<Dense>& made) {
  Dense& a = given[0];
  switch (algebra.routine) {
    case LinearAlgebra::Cholesky: return factor_cholesky(made[0] = a, algebra.is_upper, made[1](0));
    case LinearAlgebra::Lu: return factor_lu(made[0] = a, made[1], made[2](0));
    case LinearAlgebra::Qr: return factor_qr(made[0] = a, made[1]);
    case LinearAlgebra::Solve: return solve_triangle(a, algebra, made[0] = given[1]);
    case LinearAlgebra::Tridiagonal: return solve_tridiagonal(given, made[0] = a, made[1](0));
    case LinearAlgebra::SingularValues: return find_singular_values(a, made[0]);
    case LinearAlgebra::Orthogonal:
      for (int64_t j = 0; j < a.columns; ++j) made[0](j, j) = 1;
      for (int64_t j = given[1].rows; j-- > 0;) apply_reflector(a, j, given[1](j), made[0], j);
      return;
    case LinearAlgebra::Eigenvalues:
      for (int64_t i = 0; i < a.rows; ++i) {
        for (int64_t j = 0; j < i; ++j)
          a.in_triangle(j, i, algebra.is_upper) = a.in_triangle(i, j, algebra.is_upper);
      }
      made[0].elements = symmetric_eigenvalues(a);
  }
}

}  // namespace

void apply(const LinearAlgebra& algebra, const Operation& operation) {
  for (int64_t item = 0; item < operation.operands[0]->shape()[0]; ++item) {
    std::vector<Dense> given, made;
    for (const Tensor* list : operation.operands) {
      std::vector<double>& elements = given.emplace_back(Dense::like_item_of(*list)).elements;
      for (int64_t i = 0, size = std::ssize(elements); i < size; ++i)
        elements[i] = list->at(item * size + i).to_double();
    }
    for (const Tensor& list : operation.results) made.push_back(Dense::like_item_of(list));
    run_routine(algebra, given, made);
    for (size_t number = 0; number < made.size(); ++number) {
      Tensor& list = operation.results[number];
      for (int64_t i = 0, size = std::ssize(made[number].elements); i < size; ++i)
        list.set(item * size + i, Scalar::from_double(list.element(), made[number].elements[i]));
    }
  }
}

}  // namespace tenon::reference
