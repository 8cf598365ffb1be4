#include "import/aten/ops/spatial.h"

namespace tenon::aten {

Axes spatial_axes(const Node& node, Expr x) {
  const int count = node.syntax.op.at(node.syntax.op.find_first_of("123")) - '0';
  node.require(x.rank() > count, "has {}; expected a rank above {}", type_name(x), count);
  return axis_range(x.rank() - count, x.rank());
}

Dims per_axis(const Node& node, Node::Name name, size_t count, const Dims& otherwise) {
  Dims given = node.sizes(name);
  if (given.empty()) given = otherwise;
  node.require(given.size() == 1 || given.size() == count, "has {} entries in its {}; expected {}",
               given.size(), name, count);
  return given.size() == count ? given : Dims(count, given[0]);
}

Window read_window(const Node& node, const Axes& axes, const Dims& sizes, const Dims& strides) {
  const size_t count = axes.size();
  const Dims steps = per_axis(node, "stride", count, strides);
  const Dims dilations = per_axis(node, "dilation", count, {1});
  const bool is_named =
      node.has("padding") && node.argument("padding").kind == syntax::Argument::Text;
  const Dims padding = is_named ? Dims(count, 0) : per_axis(node, "padding", count, {0});
  Window window;
  for (size_t i = 0; i < count; ++i) {
    node.require_at_most(1, sizes[i], "has a window of size {1}");
    node.require_at_most(1, steps[i], "has the stride {1}");
    node.require_at_most(1, dilations[i], "has the dilation {1}");
    WindowAxis w = {axes[i], sizes[i], steps[i], dilations[i], padding[i], padding[i]};
    if (is_named && node.text("padding") == "same") {
      w.low = floor_div(w.span() - 1, 2);
      w.high = w.span() - 1 - w.low;
    }
    window.push_back(w);
  }
  return window;
}

}  // namespace tenon::aten
