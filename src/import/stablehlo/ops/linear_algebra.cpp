// Cholesky factors and triangular systems. Complex ones go a row or a column at a time.

#include "graph/linear_algebra.h"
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

// The op's first result, which has the shape of its last operand.
Expr on_each_matrix(const graph::LinearAlgebra& algebra, Exprs operands) {
  const Expr last = operands.back();
  const int rows = last.rank() - 2;
  const Dim count = element_count(pick(last.shape(), axis_range(0, rows)));
  for (Expr& x : operands) x = reshape(x, {count, x.size(rows), x.size(rows + 1)});
  const Values made = last.builder().append(algebra, values_of(operands),
                                            graph::result_types(algebra, types_of(operands)));
  return reshape(last.with(made[0]), last.shape());
}

// The factor L of a = L L^H.
Array lower_factor(const Op& op, const Array& a) {
  const int rows = a.rank() - 2;
  if (!a.element.is(kComplex)) {
    const Expr is_lower = iota(op.builder, a.shape, axis(rows) - axis(rows + 1)) >= 0;
    return make_array(
        {select(is_lower, on_each_matrix({graph::LinearAlgebra::Cholesky}, a.parts), 0)});
  }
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

// The x of a x = b, where only one triangle of a counts.
Array substitute(const Op& op, const Array& a, const Array& b, const graph::LinearAlgebra& form) {
  if (!a.element.is(kComplex)) return make_array({on_each_matrix(form, {a.expr(), b.expr()})});
  const int rows = a.rank() - 2;
  if (form.is_upper) {
    return substitute(op, a.map(flip, {rows, rows + 1}), b.map(flip, {rows}),
                      {form.routine, false, form.is_unit})
        .map(flip, {rows});
  }
  return by_layers(op, b, rows, [&](Expr i, const Array& x) {
    const Array row = a.map(take, rows, i);
    const Expr is_known = iota(op.builder, row.shape, axis(rows)) < i;
    const Array weights = row.map([&](Expr part) { return select(is_known, part, 0); });
    const Array rest = b.map(take, rows, i).zip(times_vectors(op, x, rows, weights), std::minus());
    return form.is_unit
               ? rest
               : make_array(
                     (Complex(rest.parts) / Complex(entries_at(row, i, rest.shape).parts)).parts());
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

// Every form becomes a triangle on the left, by transposing.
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
  const Array x =
      substitute(op, a, b,
                 {graph::LinearAlgebra::Solve, op.attributes.flag("lower") == transposes,
                  op.attributes.flag("unit_diagonal")});
  return {convert(op, is_on_left ? x : transposed(x), op.operands[0].element)};
}

constexpr OpDefinition kLinearAlgebraOps[] = {
    {"stablehlo.cholesky", cholesky, 1, kDequantizes},
    {"stablehlo.triangular_solve", triangular_solve, 2, kDequantizes},
};

}  // namespace

OpFamily linear_algebra_ops() { return kLinearAlgebraOps; }

}  // namespace tenon::stablehlo
