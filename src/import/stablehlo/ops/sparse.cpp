// The product of a matrix in compressed rows, which JAX leaves to a custom call on the CPU.

#include "import/common/indexing.h"
#include "import/common/reductions.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

// The row of each stored element: how many rows end at or before it. Padding is past the last row.
Expr rows_of_elements(Expr row_starts, const Dim& stored) {
  Builder& builder = row_starts.builder();
  const Expr ends = slice(row_starts, 0, 1, row_starts.size(0) - 1);
  const Expr ending_here =
      scatter_along(full(builder, {stored}, 0, ends.element()), 0, ends,
                    full(builder, ends.shape(), 1, ends.element()), ScalarOp::Add);
  return running_total(ScalarOp::Add, ending_here, 0);
}

// (elements, the start of each row and the end of the last, columns, a vector or a matrix)
Arrays csr_product(Op& op) {
  const Array &elements = op.operands[0], &starts = op.operands[1], &dense = op.operands[3];
  op.require_rank(elements, 1, "its elements");
  op.require_rank(starts, 1, "its row starts");
  op.require_at_most(1, starts.shape[0], "has no row starts");
  const Array columns = op.conform(op.operands[2], elements.shape, "its columns");
  op.require_element(starts.element, kSigned);
  op.require_element(columns.element, kSigned);
  op.require_element(elements.element, kNumber);
  op.require_same_element(elements, dense);
  op.require(dense.rank() == 1 || dense.rank() == 2, "multiplies {}; expected 1 or 2 axes", dense);

  const Array taken = dense.map(take, 0, columns.expr());
  const Array factors = elements.map(broadcast, taken.shape, Axes{0});
  const Array terms = elements.element.is(kComplex)
                          ? make_array((Complex(factors.parts) * Complex(taken.parts)).parts())
                          : make_array({factors.expr() * taken.expr()});
  const Expr rows = broadcast(rows_of_elements(starts.expr(), elements.shape[0]), taken.shape, {0});
  const Shape shape = replaced(dense.shape, 0, starts.shape[0] - 1);
  return {terms.map([&](Expr part) {
    return scatter_along(full(op.builder, shape, 0, part.element()), 0, rows, part, ScalarOp::Add);
  })};
}

constexpr OpDefinition kSparseOps[] = {{"@cpu_csr_sparse_dense_ffi", csr_product, 4}};

}  // namespace

OpFamily sparse_ops() { return kSparseOps; }

}  // namespace tenon::stablehlo
