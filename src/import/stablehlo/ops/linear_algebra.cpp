// Cholesky factors and triangular systems, a row or a column at a time.

#include "import/common/control_flow.h"
#include "import/common/indexing.h"
#include "import/stablehlo/ops/conversions.h"
#include "import/stablehlo/ops/dots.h"

namespace tenon::stablehlo {
namespace {

Array transposed(const Array& x) { return x.map(swap_axes, x.rank() - 2, x.rank() - 1); }

Array conjugated(const Array& x) {
  return x.element.is(kComplex) ? make_array(conjugate(Complex(x.parts)).parts()) : x;
}

Array quotient(const Array& x, const Array& y) {
  return make_array(x.element.is(kComplex) ? (Complex(x.parts) / Complex(y.parts)).parts()
                                           : Exprs{x.expr() / y.expr()});
}

// The element at a position of each of a batch of vectors, repeated to fill vectors of this shape.
Array entries_at(const Array& vectors, Expr position, const Shape& shape) {
  const int last = vectors.rank() - 1;
  return vectors.map(take, last, position).map(broadcast, shape, axis_range(0, last));
}

Array times_vectors(const Op& op, const Array& matrices, int along, const Array& vectors) {
  const int last = vectors.rank() - 1;
  return contract(op, vectors, matrices,
                  {axis_range(0, last), axis_range(0, last), {last}, {along}}, matrices.element);
}

// An array like `model`, made a layer at a time from zeros. A layer may depend on those before it.
Array by_layers(const Op& op, const Array& model, int along,
                const std::function<Array(Expr position, const Array& so_far)>& next) {
  const Exprs start = zeros(op.builder, model.element, model.shape).parts;
  return make_array(repeat(op.builder, model.shape[along], start, [&](Expr i, const Exprs& parts) {
    const Array so_far = make_array(parts);
    return so_far.zip(next(i, so_far), [&](Expr x, Expr y) { return put(x, along, i, y); }).parts;
  }));
}

// The factor L of a = L L^H.
Array lower_factor(const Op& op, const Array& a) {
  const int rows = a.rank() - 2;
  return by_layers(op, a, rows + 1, [&](Expr j, const Array& factor) {
    const Array known = times_vectors(op, factor, rows + 1, conjugated(factor.map(take, rows, j)));
    const Array column = a.map(take, rows + 1, j).zip(known, std::minus());
    const Expr pivot = sqrt(entries_at(column, j, column.shape).parts[0]);
    const Expr row = iota(op.builder, column.shape, axis(rows));
    Array scaled = column.map([&](Expr part) { return select(row > j, part / pivot, 0); });
    scaled.parts[0] = select(row == j, pivot, scaled.parts[0]);
    return scaled;
  });
}

// The x of a x = b, where only the lower triangle of a counts.
Array substitute(const Op& op, const Array& a, const Array& b, bool has_unit_diagonal) {
  const int rows = a.rank() - 2;
  return by_layers(op, b, rows, [&](Expr i, const Array& x) {
    const Array row = a.map(take, rows, i);
    const Expr is_known = iota(op.builder, row.shape, axis(rows)) < i;
    const Array weights = row.map([&](Expr part) { return select(is_known, part, 0); });
    const Array rest = b.map(take, rows, i).zip(times_vectors(op, x, rows, weights), std::minus());
    return has_unit_diagonal ? rest : quotient(rest, entries_at(row, i, rest.shape));
  });
}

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
  const Array a = square_matrices(op);
  const Array factor = op.attributes.flag("lower") ? lower_factor(op, a)
                                                   : transposed(lower_factor(op, transposed(a)));
  return {convert(op, factor, op.operands[0].element)};
}

// Every form becomes a lower triangle on the left, by transposing and reversing.
Arrays triangular_solve(Op& op) {
  enum Use : uint8_t { kAsIs, kTransposed, kAdjoint };
  const int use = op.attributes.choice("transpose_a", {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
  const bool is_on_left = op.attributes.flag("left_side");
  Array a = square_matrices(op);
  op.require_same_element(op.operands[0], op.operands[1]);
  op.require_rank(op.operands[1], a.rank(), "its right-hand side");
  const int rows = a.rank() - 2;
  Shape shape = a.shape;
  const int free = is_on_left ? rows + 1 : rows;
  shape[free] = op.operands[1].shape[free];
  Array b = convert(op, op.conform(op.operands[1], shape, "its right-hand side"), a.element);

  const bool transposes = (use != kAsIs) == is_on_left;
  if (transposes) a = transposed(a);
  if (use == kAdjoint) a = conjugated(a);
  if (!is_on_left) b = transposed(b);
  const bool is_lower = op.attributes.flag("lower") != transposes;
  const Axes reversed = is_lower ? Axes() : Axes{rows};
  if (!is_lower) a = a.map(flip, {rows, rows + 1});
  const bool has_unit_diagonal = op.attributes.flag("unit_diagonal");
  const Array x = substitute(op, a, b.map(flip, reversed), has_unit_diagonal).map(flip, reversed);
  return {convert(op, is_on_left ? x : transposed(x), op.operands[0].element)};
}

constexpr OpDefinition kLinearAlgebraOps[] = {
    {"stablehlo.cholesky", cholesky, 1, kDequantizes},
    {"stablehlo.triangular_solve", triangular_solve, 2, kDequantizes},
};

}  // namespace

OpFamily linear_algebra_ops() { return kLinearAlgebraOps; }

}  // namespace tenon::stablehlo
