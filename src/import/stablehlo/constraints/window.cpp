#include "import/stablehlo/constraints/window.h"

namespace tenon::stablehlo {
namespace {

// max(rising(size), 0), for a function that never falls. It is taken inside a size that is itself
// clamped, so that the sizes in a stack of strided layers stay as simple as the first.
Dim clamped(const Dim& size, const std::function<Dim(const Dim&)>& rising) {
  const Atom* atom = size.last_atom();
  if (atom && atom->kind == Atom::Max && size == Dim(atom) + size.offset()) {
    const Dim least = rising(atom->rhs + size.offset());
    if (least.is_constant()) return max(rising(atom->lhs + size.offset()), max(least, 0));
  }
  return max(rising(size), 0);
}

}  // namespace

Dims padding_attribute(const Op& op, size_t rank) {
  Dims padding(2 * rank);
  if (!op.attributes.has("padding")) return padding;
  const mlir::Attribute& given = op.attributes.get("padding", mlir::Attribute::Elements);
  op.require(given.type->element.is_integer() &&
                 given.type->shape == std::vector<int64_t>{static_cast<int64_t>(rank), 2},
             "has {} as its padding; expected tensor<{}x2xi64>", *given.type, rank);
  for (int64_t i = 0; i < std::ssize(padding); ++i) {
    padding[i] = given.elements->at(given.is_splat ? 0 : i).to_int();
  }
  return padding;
}

Array slide(const Op& op, const Array& x, const Array& fill, const Window& window,
            const Axes& axes) {
  Shape padded = x.shape;
  graph::Pad placement = {Index(x.rank(), 0), Index(x.rank(), 1)};
  Shape shape = join(x.shape, window.sizes);
  IndexMap source = identity_map(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    op.require_at_most(1, window.sizes[i], "has a window of size $1; expected at least 1");
    op.require_at_most(1, window.strides[i], "has the stride $1; expected at least 1");
    for (const Dim& dilation : {window.base_dilations[i], window.dilations[i]}) {
      op.require_at_most(1, dilation, "has the dilation $1; expected at least 1");
    }
    const int along = axes[i];
    const Dim span = (window.sizes[i] - 1) * window.dilations[i] + 1;
    const auto room = [&](const Dim& size) {
      const Dim holes = op.facts().simplify(max(size - 1, 0) * (window.base_dilations[i] - 1));
      return window.low(i) + size + holes + window.high(i);
    };
    const auto positions = [&](const Dim& size) {
      return floor_div(room(size) - span, window.strides[i]) + 1;
    };
    padded[along] = op.facts().simplify(max(room(x.shape[along]), 0));
    placement.low[along] = window.low(i);
    placement.step[along] = window.base_dilations[i];
    shape[along] = op.facts().simplify(clamped(x.shape[along], positions));
    source[along] = source[along] * window.strides[i] + axis(x.rank() + i) * window.dilations[i];
  }
  return view(op.builder, pad(op.builder, x, fill, padded, placement), shape, source);
}

}  // namespace tenon::stablehlo
