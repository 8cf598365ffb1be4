// Experimental ops of the first opsets. The standard has dropped them, but old files have them.
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

Exprs image_scaler(Node& node) {
  const Expr x = node.input(0, 4);
  const std::vector<double>& biases = node.attribute("bias").reals;
  Tensor bias(x.element(), {std::ssize(biases)});
  for (int64_t i = 0; i < bias.size(); ++i)
    bias.set(i, Scalar::from_double(x.element(), biases[i]));
  return {x * node.real("scale", 1) +
          node.vector_along(x.with(node.builder.constant(std::move(bias))), x.shape(), 1)};
}

// The border is left, top, right and bottom. A `scale` is a height and a width to take instead.
Exprs crop_border(Node& node) {
  Expr x = node.input(0, 4);
  static_cast<void>(node.attribute("border"));
  const Dims border = node.integers("border", 4, 0);
  for (const int along : {2, 3}) {
    const Dim& first = border[3 - along];
    const Dim inner = x.size(along) - first - border[5 - along];
    const Dim count = node.has("scale") ? node.integers("scale", 2, 0)[along - 2] : inner;
    node.require_at_most(0, count, "leaves an axis with the size {1}");
    node.require_at_most(first + count, x.size(along), "needs {0} elements of an axis of size {1}");
    x = slice(x, along, first, count);
  }
  return {x};
}

constexpr OpDefinition kRetiredOps[] = {
    {"Crop", crop_border, 1, "border scale", Moves},
    {"ImageScaler", image_scaler, 1, "bias scale", WidenedFloats},
    {"Scale", [](Node& node) { return Exprs{node.input(0) * node.real("scale", 1)}; }, 1, "scale",
     WidenedFloats},
};

}  // namespace

OpFamily retired_ops() { return kRetiredOps; }

}  // namespace tenon::onnx
