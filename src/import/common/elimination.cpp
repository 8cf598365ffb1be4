#include "import/common/elimination.h"

#include "import/common/control_flow.h"
#include "import/common/creation.h"
#include "import/common/indexing.h"
#include "import/common/reductions.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

// As [count, n, n].
Expr matrix_list(Expr x) {
  const Dim n = x.size(x.rank() - 1);
  return reshape(x, {element_count(pick(x.shape(), axis_range(0, x.rank() - 2))), n, n});
}

// The largest element of a column, among the rows that have not had a pivot. Rows stay in place.
struct Pivot {
  Pivot(Expr matrices, Expr is_unused, Expr step)
      : matrices(matrices),
        column(take(matrices, 2, step)),
        rows(iota(column.builder(), column.shape(), axis(1), kI32)),
        row(extremes(select(is_unused, abs(column), -1), rows, {1}, true).positions),
        value(gather(column, {axis(0), 0}, 1, row)) {}

  Expr for_each_row(Expr x) const { return unreduce(x, column.shape(), {1}); }
  Expr is_other_row() const { return rows != for_each_row(row); }

  // The matrices, with the column cleared in some rows by subtracting multiples of the pivot's.
  Expr clear(Expr is_cleared) const {
    // Stored, so that the matrices can be updated in place.
    const Expr factors = stored(select(is_cleared, column / for_each_row(value), 0));
    const Expr own =
        gather(matrices, {axis(0), 0, axis(1)}, 1, unreduce(row, erased(matrices.shape(), 1), {1}));
    return matrices -
           unreduce(factors, matrices.shape(), {2}) * unreduce(own, matrices.shape(), {1});
  }

  Expr matrices, column, rows;
  Expr row, value;  // one for each matrix
};

}  // namespace

// Moving a pivot's row up past the unused rows above it would only change the sign.
Expr determinant(Expr x) {
  Builder& builder = x.builder();
  const Expr matrices = matrix_list(x);
  const Dim count = matrices.size(0), n = matrices.size(1);
  const Exprs initial = {matrices, full(builder, {count, n}, 1, kBool),
                         full(builder, {count}, 1, x.element())};
  const Exprs last = repeat(builder, n, initial, [&](Expr step, const Exprs& state) -> Exprs {
    const Expr is_unused = state[1];
    const Pivot pivot(state[0], is_unused, step);
    const Expr is_passed = is_unused & (pivot.rows < pivot.for_each_row(pivot.row));
    const Expr passed = reduce(ScalarOp::Add, is_passed.to(kI32), {1});
    const Expr is_left = is_unused & pivot.is_other_row();
    return {pivot.clear(is_left & (pivot.for_each_row(pivot.value) != 0)), is_left,
            state[2] * select((passed & 1) == 0, pivot.value, -pivot.value)};
  });
  return reshape(last[2], pick(x.shape(), axis_range(0, x.rank() - 2)));
}

// Gauss-Jordan, on each matrix with the identity beside it. That leaves row i of the inverse in
// the row of column i's pivot, and multiplied by the pivot.
Expr inverse(Expr x) {
  Builder& builder = x.builder();
  const Expr matrices = matrix_list(x);
  const Shape shape = matrices.shape(), rows = erased(shape, 2);
  const Dim& n = shape[2];
  const Expr identity = (iota(builder, shape, axis(1) - axis(2)) == 0).to(x.element());
  const Exprs initial = {concatenate({matrices, identity}, 2), full(builder, rows, 1, kBool),
                         full(builder, rows, 0, kI32), full(builder, rows, 0, x.element())};
  const Exprs last = repeat(builder, n, initial, [&](Expr step, const Exprs& state) -> Exprs {
    const Pivot pivot(state[0], state[1], step);
    return {pivot.clear(pivot.is_other_row()), state[1] & pivot.is_other_row(),
            put(state[2], 1, step, pivot.row), put(state[3], 1, step, pivot.value)};
  });
  const Expr scaled = gather_along(slice(last[0], 2, n, n), 1, unreduce(last[2], shape, {2}));
  return reshape(scaled / unreduce(last[3], shape, {2}), x.shape());
}

}  // namespace tenon::importing
