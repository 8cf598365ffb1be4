#include "import/stablehlo/constraints/window.h"

namespace tenon::stablehlo {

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

Window make_window(const Axes& axes, const Dims& sizes, const Dims& strides, const Dims& padding,
                   const Dims& base_dilations, const Dims& dilations) {
  Window window;
  for (size_t i = 0; i < axes.size(); ++i) {
    window.push_back({axes[i], sizes[i], strides[i], dilations[i], padding[2 * i],
                      padding[2 * i + 1], base_dilations[i]});
  }
  return window;
}

Window fit_window(const Op& op, Window window, const Shape& shape) {
  for (WindowAxis& w : window) {
    op.require_at_most(1, w.size, "has a window of size $1; expected at least 1");
    op.require_at_most(1, w.stride, "has the stride $1; expected at least 1");
    for (const Dim& dilation : {w.base_dilation, w.dilation})
      op.require_at_most(1, dilation, "has the dilation $1; expected at least 1");
    w.fit(op.facts(), shape[w.along]);
  }
  return window;
}

}  // namespace tenon::stablehlo
