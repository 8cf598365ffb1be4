// Cholesky factors and triangular systems, a row or a column at a time.

#include "import/stablehlo/counted_loop.h"
#include "import/stablehlo/math/complex_math.h"
#include "import/stablehlo/ops/conversions.h"
#include "import/stablehlo/ops/dots.h"

namespace tenon::stablehlo {
namespace {

// Arithmetic on batches of real or complex matrices.
class Algebra {
 public:
  explicit Algebra(const Op& op) : op_(op), builder_(op.builder) {}

  Array transposed(const Array& x) const {
    return transpose(builder_, x, join(axis_range(0, x.rank() - 2), {x.rank() - 1, x.rank() - 2}));
  }
  Array conjugated(const Array& x) const {
    return x.element.is(kComplex) ? conjugate(Complex(builder_, x)).array() : x;
  }

  // The factor L of a = L L^H. Each column follows from those before it.
  Array cholesky(const Array& a) const {
    const int rows = a.rank() - 2;
    return repeat(
        builder_, a.shape[rows], {zeros(builder_, a.element, a.shape)},
        [&](Expr j, const Arrays& state) {
          const Array& factor = state[0];
          const Array known =
              product(factor, rows + 1, conjugated(take(builder_, factor, rows, j)));
          const Array column = difference(take(builder_, a, rows + 1, j), known);
          const Expr pivot =
              sqrt(Expr(builder_, spread(take(builder_, column, rows, j), column.shape).parts[0]));
          const Expr row = positions(column);
          Array scaled = column;
          for (size_t part = 0; part < scaled.parts.size(); ++part) {
            const Expr below = select(row > j, Expr(builder_, column.parts[part]) / pivot, 0);
            scaled.parts[part] = (part == 0 ? select(row == j, pivot, below) : below).value();
          }
          return Arrays{put(builder_, factor, rows + 1, j, scaled)};
        })[0];
  }

  // The x of a x = b, where only the lower triangle of a counts.
  Array substitute(const Array& a, const Array& b, bool has_unit_diagonal) const {
    const int rows = a.rank() - 2;
    return repeat(builder_, a.shape[rows], {zeros(builder_, b.element, b.shape)},
                  [&](Expr i, const Arrays& state) {
                    const Array row = take(builder_, a, rows, i);
                    const Expr is_known = positions(row) < i;
                    const Array weights = map_parts(builder_, row, [&](Value part) {
                      return select(is_known, Expr(builder_, part), 0).value();
                    });
                    Array solved =
                        difference(take(builder_, b, rows, i), product(state[0], rows, weights));
                    if (!has_unit_diagonal)
                      solved = quotient(solved, spread(take(builder_, row, rows, i), solved.shape));
                    return Arrays{put(builder_, state[0], rows, i, solved)};
                  })[0];
  }

 private:
  Expr positions(const Array& vectors) const {
    return {builder_, builder_.iota(kI64, vectors.shape, axis(vectors.rank() - 1))};
  }
  Array spread(const Array& scalars, const Shape& vectors) const {
    return broadcast(builder_, scalars, vectors, axis_range(0, scalars.rank()));
  }
  Array product(const Array& matrices, int along, const Array& vectors) const {
    const int batch = vectors.rank() - 1;
    return contract(op_, vectors, matrices,
                    {axis_range(0, batch), axis_range(0, batch), {batch}, {along}},
                    matrices.element);
  }
  Array difference(const Array& x, const Array& y) const {
    if (x.element.is(kComplex)) return (Complex(builder_, x) - Complex(builder_, y)).array();
    return op_.result(op_.expr(x) - op_.expr(y))[0];
  }
  Array quotient(const Array& x, const Array& y) const {
    if (x.element.is(kComplex)) return (Complex(builder_, x) / Complex(builder_, y)).array();
    return op_.result(op_.expr(x) / op_.expr(y))[0];
  }

  const Op& op_;
  Builder& builder_;
};

// Operand 0, in the type to compute in.
Array square_matrices(const Op& op) {
  const Array& a = op.operands[0];
  op.require_element(a.element, kInexact);
  op.require(a.rank() >= 2, "takes {}; expected matrices", a);
  Shape shape = a.shape;
  shape.back() = shape[a.rank() - 2] = op.require_equal(
      shape[a.rank() - 2], shape.back(), "takes matrices of $0 by $1; expected square ones");
  return convert(op, op.conform(a, shape, "its matrix"), accumulator_type(a.element.type));
}

Arrays cholesky(Op& op) {
  const Algebra algebra(op);
  const Array a = square_matrices(op);
  const Array factor = op.attributes.flag("lower")
                           ? algebra.cholesky(a)
                           : algebra.transposed(algebra.cholesky(algebra.transposed(a)));
  return {convert(op, factor, op.operands[0].element)};
}

// Every form becomes a lower triangle on the left, by transposing and reversing.
Arrays triangular_solve(Op& op) {
  enum Use : uint8_t { kAsIs, kTransposed, kAdjoint };
  const int use = op.attributes.choice("transpose_a", {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
  const bool is_on_left = op.attributes.flag("left_side");
  const Algebra algebra(op);
  Array a = square_matrices(op);
  op.require_same_element(op.operands[0], op.operands[1]);
  op.require_rank(op.operands[1], a.rank(), "its right-hand side");
  const int rows = a.rank() - 2;
  Shape shape = a.shape;
  const int free = is_on_left ? rows + 1 : rows;
  shape[free] = op.operands[1].shape[free];
  Array b = convert(op, op.conform(op.operands[1], shape, "its right-hand side"), a.element);

  const bool transposes = (use != kAsIs) == is_on_left;
  if (transposes) a = algebra.transposed(a);
  if (use == kAdjoint) a = algebra.conjugated(a);
  if (!is_on_left) b = algebra.transposed(b);
  const bool is_lower = op.attributes.flag("lower") != transposes;
  const Axes reversed = is_lower ? Axes() : Axes{rows};
  if (!is_lower) a = flip(op.builder, a, {rows, rows + 1});
  const Array x = flip(
      op.builder,
      algebra.substitute(a, flip(op.builder, b, reversed), op.attributes.flag("unit_diagonal")),
      reversed);
  return {convert(op, is_on_left ? x : algebra.transposed(x), op.operands[0].element)};
}

constexpr OpDefinition kLinearAlgebraOps[] = {
    {"stablehlo.cholesky", cholesky, 1, kDequantizes},
    {"stablehlo.triangular_solve", triangular_solve, 2, kDequantizes},
};

}  // namespace

OpFamily linear_algebra_ops() { return kLinearAlgebraOps; }

}  // namespace tenon::stablehlo
