// What the ops on signals, images and volumes share: arguments with an entry for each axis.
#pragma once

#include "import/aten/node.h"
#include "import/common/windows.h"

namespace tenon::aten {

// The last axes of x, as many as the op's name says: 2 for max_pool2d.
Axes spatial_axes(const Node& node, Expr x);

// One entry stands for all, and none for `otherwise`.
Dims per_axis(const Node& node, Node::Name name, size_t count, const Dims& otherwise);

// From the stride, the dilation and the padding. It has no output sizes yet.
Window read_window(const Node& node, const Axes& axes, const Dims& sizes,
                   const Dims& strides = {1});

}  // namespace tenon::aten
