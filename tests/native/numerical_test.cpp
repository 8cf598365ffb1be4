// Fourier transforms and linear algebra, whose lanes hold whole problems.
#include <gtest/gtest.h>

#include "graph/fourier.h"
#include "graph/linear_algebra.h"
#include "tests/native/all_sizes.h"

namespace tenon::testing {
namespace {

using graph::Fourier;
using graph::LinearAlgebra;

Values apply_op(Program& p, const auto& kind, const Values& operands) {
  std::vector<graph::Type> types;
  for (const Value operand : operands) types.push_back(p.type(operand));
  return p.append(kind, operands, graph::result_types(kind, types));
}

Value transform(Program& p, Fourier::Kind kind, ElementType element, Shape shape) {
  const int64_t n = shape[1].offset();
  Tensor cosines(element, {n}), sines = cosines;
  for (int64_t j = 0; j < n; ++j) {
    cosines.set(j, Scalar::from_double(element, graph::root_of_unity(j, n).real()));
    sines.set(j, Scalar::from_double(element, graph::root_of_unity(j, n).imag()));
  }
  if (kind == Fourier::ToReal) shape[1] = n / 2 + 1;
  Values parts = {p.input(element, shape)};
  if (kind != Fourier::FromReal) parts.push_back(p.input(element, shape));
  return apply_op(p, Fourier{kind}, join(parts, {p.constant(cosines), p.constant(sines)}))[0];
}

Values every_kind(Program& p, ElementType element, const Shape& shape) {
  Values results;
  for (const auto kind : {Fourier::Forward, Fourier::Inverse, Fourier::FromReal, Fourier::ToReal})
    results.push_back(transform(p, kind, element, shape));
  return results;
}

TEST_ALL_SIZES(Fourier, OfRows) {
  return every_kind(p, kF32, {p.size(), p.random.one_of({2, 16, 60, 126}), 1});
}
TEST_ALL_SIZES(Fourier, OfColumns) {
  return every_kind(p, kF64, {2, p.random.one_of({4, 22, 40}), p.size()});
}
TEST_ALL_SIZES(Fourier, OfPrimesThatTakeLoops) {
  return {transform(p, Fourier::Forward, kF32, {p.size(), 17 * 19, 1}),
          transform(p, Fourier::ToReal, kF32, {1, 4 * 23, p.size()})};
}
TEST_ALL_SIZES(Fourier, WritesStraightIntoAReshape) {
  const Dim rows = p.size();
  return {p.reshape(transform(p, Fourier::Inverse, kF32, {rows, 12, 9}), {rows, 108, 2})};
}

// A heavy diagonal keeps the matrices well conditioned, and on the other diagonal it has rows swap.
Value matrices(Program& p, ElementType element, const Shape& shape, bool is_reversed = false) {
  const Dim column = is_reversed ? shape[2] - 1 - axis(2) : Dim(axis(2));
  const Value is_heavy =
      p.compute(ScalarOp::Equal, {p.iota(kI32, shape, axis(1) - column), number(p, kI32, 0)});
  const Value x = p.input(element, shape);
  return p.compute(ScalarOp::Select,
                   {is_heavy, p.compute(ScalarOp::Add, {x, number(p, element, 80)}), x});
}

Value squares(Program& p, ElementType element) {
  const Dim count = p.size(), side = p.size();
  return matrices(p, element, {count, side, side});
}

TEST_ALL_SIZES(LinearAlgebra, CholeskyOfEitherTriangle) {
  return apply_op(p, LinearAlgebra{LinearAlgebra::Cholesky, p.random.one_in(2)},
                  {squares(p, kF32)});
}
TEST_ALL_SIZES(LinearAlgebra, LuOfAnyShape) {
  return apply_op(p, LinearAlgebra{LinearAlgebra::Lu},
                  {matrices(p, kF64, {p.size(), p.size(), p.size()}, true)});
}
TEST_ALL_SIZES(LinearAlgebra, QrAndItsOrthogonalFactor) {
  const Dim count = p.size();
  const int64_t columns = p.fixed_size();
  const Values factors = apply_op(p, LinearAlgebra{LinearAlgebra::Qr},
                                  {matrices(p, kF64, {count, columns + 2, columns})});
  return join(factors, apply_op(p, LinearAlgebra{LinearAlgebra::Orthogonal}, factors));
}
TEST_ALL_SIZES(LinearAlgebra, SolveForFewAndManyRightSides) {
  const Value a = squares(p, kF32);
  const auto solve = [&](const Dim& columns) {
    return apply_op(p, LinearAlgebra{LinearAlgebra::Solve, p.random.one_in(2)},
                    {a, p.input(kF32, {p.shape(a)[0], p.shape(a)[1], columns})})[0];
  };
  return {solve(1), solve(3), solve(p.size())};
}
TEST_ALL_SIZES(LinearAlgebra, TridiagonalSystemsWhoseRowsSwap) {
  const Shape shape = {p.size(), p.size()};
  const auto diagonal = [&] { return p.input(kF64, shape); };
  return apply_op(p, LinearAlgebra{LinearAlgebra::Tridiagonal},
                  {p.input(kF64, join(shape, {2})), diagonal(), diagonal(), diagonal()});
}
TEST_ALL_SIZES(LinearAlgebra, EigenvaluesAndSingularValues) {
  const int64_t side = p.random.one_of({1, 2, 5, 12});
  const Value a = p.input(kF32, {p.size(), side, side});
  return join(apply_op(p, LinearAlgebra{LinearAlgebra::Eigenvalues, p.random.one_in(2)}, {a}),
              apply_op(p, LinearAlgebra{LinearAlgebra::SingularValues}, {a}));
}

}  // namespace
}  // namespace tenon::testing
