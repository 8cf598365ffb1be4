#include "import/common/matmul.h"

#include <algorithm>

namespace tenon::importing {

Product matrix_product(const CheckedNode& node, Expr a, Expr b) {
  node.require(a.rank() > 0 && b.rank() > 0, "cannot multiply a scalar");
  graph::Dot axes;
  Shape shape;
  if (b.rank() > 2) {
    const int own = std::min(a.rank(), 2);
    const auto leading = [](Expr x, int kept) {
      return pick(x.shape(), axis_range(0, x.rank() - kept));
    };
    const auto trailing = [](Expr x, int kept) {
      return pick(x.shape(), axis_range(x.rank() - kept, x.rank()));
    };
    const Shape batch = node.common_shape(leading(a, own), leading(b, 2));
    a = node.broadcast(a, join(batch, trailing(a, own)));
    b = node.broadcast(b, join(batch, trailing(b, 2)));
    axes.lhs_batch = axes.rhs_batch = axis_range(0, std::ssize(batch));
  }
  axes.lhs_contracting = {a.rank() - 1};
  axes.rhs_contracting = {std::max(0, b.rank() - 2)};
  shape = pick(a.shape(), axis_range(0, a.rank() - 1));
  if (b.rank() > 1) shape.push_back(b.shape().back());
  return {a, b, axes, shape, identity_map(shape.size()), static_cast<int>(shape.size()) - 1};
}

}  // namespace tenon::importing
