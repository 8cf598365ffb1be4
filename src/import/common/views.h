// The same elements in other places, which do not depend on data.
#pragma once

#include "import/common/expr.h"

namespace tenon::importing {

// result[i] = x[source(i)]
Expr view(Expr x, const Shape& shape, const IndexMap& source);
Expr reshape(Expr x, const Shape& shape);
Expr ravel(Expr x);
Expr transpose(Expr x, const Axes& permutation);
Expr swap_axes(Expr x, int a, int b);
Expr move_axis(Expr x, int from, int to);
Expr flip(Expr x, const Axes& axes);

// Axis k of x becomes axis axes[k] of the result, and is repeated if its size is 1.
Expr broadcast(Expr x, const Shape& shape, const Axes& axes);
// The same onto the last axes, as NumPy does.
Expr broadcast_to(Expr x, const Shape& shape);
// Each element `times` times in a row, up to `count` in all.
Expr repeat_each(Expr x, int along, const Dim& times, const Dim& count);

Expr slice(Expr x, int along, const Dim& start, const Dim& count, const Dim& step = 1);
// The first elements along each axis.
Expr crop(Expr x, const Shape& shape);
// The elements at one position along an axis, without that axis; and the reverse, for position 0.
Expr index_along(Expr x, int along, const Dim& position);
Expr insert_axis(Expr x, int along);

Expr concatenate(const Exprs& pieces, int along);
Expr stack(Exprs layers, int along);
// x[i] goes to low + step * i, if that is within the shape. By default those are 0 and 1.
Expr pad(Expr x, Expr fill, const Shape& shape, Index low = {}, Index step = {});
// x in a row-major buffer of its own, so that what reads it does not fuse with what makes it.
Expr stored(Expr x);
// Where a position lies in an axis that is mirrored once about each of its end elements.
Dim reflected(const Dim& position, const Dim& size);

// A shape or an index, with one entry changed, added or taken out.
std::vector<Dim> replaced(std::vector<Dim> dims, int at, const Dim& entry);
std::vector<Dim> inserted(std::vector<Dim> dims, int at, const Dim& entry);
std::vector<Dim> erased(std::vector<Dim> dims, int at);

}  // namespace tenon::importing
