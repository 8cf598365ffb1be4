#include "import/common/indexing.h"

#include "import/common/creation.h"
#include "import/common/reductions.h"
#include "import/common/views.h"

namespace tenon::importing {

Expr gather(Expr x, graph::Gather how, const Exprs& starts, const Shape& shape) {
  if (element_count(x.shape()) == 0) return full(x.builder(), shape, 0, x.element());
  return x.with(
      x.builder().append_one(std::move(how), values_of(join({x}, starts)), {x.element(), shape}));
}

Expr scatter(Expr x, graph::Scatter how, Expr updates, const Exprs& starts,
             std::optional<ScalarOp> combine) {
  if (element_count(x.shape()) == 0) return x;
  std::vector<graph::Block> regions;
  if (combine) regions.push_back(combiner(x.builder(), *combine, x.element()));
  return x.with(x.builder().append(std::move(how), values_of(join({x, updates}, starts)),
                                   types_of({x}), std::move(regions))[0]);
}

Expr from_start(Expr indices, const Dim& size) {
  return select(indices < 0, indices + number(indices, size), indices);
}

Dim from_start(const Facts& facts, const Dim& index, const Dim& size) {
  return index + size * facts.simplify(max(0, min(1, -index)));
}

Expr gather(Expr x, const IndexMap& source, int along, Expr positions) {
  return gather(x, {source, {{along, x.size(along) - 1}}}, {positions}, positions.shape());
}

Expr gather_along(Expr x, int along, Expr positions) {
  return gather(x, replaced(identity_map(x.rank()), along, 0), along, positions);
}

Expr scatter_along(Expr x, int along, Expr positions, Expr updates,
                   std::optional<ScalarOp> combine) {
  const IndexMap target = replaced(identity_map(x.rank()), along, 0);
  return scatter(x, {target, {{along, x.size(along) - 1}}, graph::Scatter::Drop}, updates,
                 {positions}, combine);
}

Expr take(Expr x, int along, Expr positions) {
  const int rank = x.rank() - 1 + positions.rank();
  const Axes picked = axis_range(along, along + positions.rank()), kept = other_axes(rank, picked);
  Shape shape(rank);
  place(shape, picked, positions.shape());
  place(shape, kept, erased(x.shape(), along));
  const IndexMap source = inserted(pick(identity_map(rank), kept), along, 0);
  if (positions.rank() > 0) positions = broadcast(positions, shape, picked);
  return gather(x, {source, {{along, x.size(along) - 1}}}, {positions}, shape);
}

Expr put(Expr x, int along, Expr position, Expr replacement) {
  const IndexMap target = inserted(identity_map(x.rank() - 1), along, 0);
  return scatter(x, {target, {{along, x.size(along) - 1}}, graph::Scatter::Clamp}, replacement,
                 {position});
}

Expr true_positions(Expr mask, const Dim& count) {
  mask = ravel(mask);
  const Expr ranks = running_total(ScalarOp::Add, mask.to(kI64), 0) - 1;
  // The others all go to a last place, which is dropped.
  const Expr places = select(mask, ranks, number(ranks, count));
  const Expr room = full(mask.builder(), {count + 1}, 0, kI64);
  const Expr positions = iota(mask.builder(), mask.shape(), axis(0));
  return slice(scatter_along(room, 0, places, positions), 0, 0, count);
}

}  // namespace tenon::importing
