#include "import/common/determinant.h"

#include "import/common/control_flow.h"
#include "import/common/creation.h"
#include "import/common/indexing.h"
#include "import/common/reductions.h"
#include "import/common/views.h"

namespace tenon::importing {

// Rows stay in place. Moving a pivot's row up past the unused rows above it only changes the sign.
Expr determinant(Expr x) {
  Builder& builder = x.builder();
  const Shape batch = pick(x.shape(), axis_range(0, x.rank() - 2));
  const Dim count = element_count(batch), n = x.size(x.rank() - 1);
  const Shape shape = {count, n, n}, rows = {count, n};
  const Exprs initial = {reshape(x, shape), full(builder, rows, 1, kBool),
                         full(builder, {count}, 1, x.element())};
  const Exprs last = repeat(builder, n, initial, [&](Expr step, const Exprs& state) -> Exprs {
    const Expr matrix = state[0], is_unused = state[1], column = take(matrix, 2, step);
    const Expr row = iota(builder, rows, axis(1), kI32);
    const Expr best = extremes(select(is_unused, abs(column), -1), row, {1}, true).positions;
    const Expr pivot = gather(column, {axis(0), 0}, 1, best);
    const Expr chosen = unreduce(best, rows, {1}), divisor = unreduce(pivot, rows, {1});
    const Expr passed = reduce(ScalarOp::Add, (is_unused & (row < chosen)).to(kI32), {1});
    const Expr is_left = is_unused & (row != chosen);
    // Stored, so that the matrix can be updated in place.
    const Expr factors = stored(select(is_left & (divisor != 0), column / divisor, 0));
    const Expr pivot_row = gather(matrix, {axis(0), 0, axis(1)}, 1, chosen);
    return {matrix - unreduce(factors, shape, {2}) * unreduce(pivot_row, shape, {1}), is_left,
            state[2] * select((passed & 1) == 0, pivot, -pivot)};
  });
  return reshape(last[2], batch);
}

}  // namespace tenon::importing
