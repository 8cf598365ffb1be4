// What a Resize or an Upsample asks of each axis, from its scales or its sizes, and its region.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// An f32 scalar, and its value if that is known when compiling.
struct MaybeKnown {
  Expr value;
  std::optional<double> known;
};

struct ResizeRequest {
  int along;
  Dim from, to;
  std::optional<MaybeKnown> scale;       // if it is not the ratio of the sizes
  std::optional<MaybeKnown> begin, end;  // of the part that is cropped

  // A Bool scalar, for a request that only the call can tell to change nothing.
  std::optional<Expr> turns_out_idle() const;
};
using ResizeRequests = std::vector<ResizeRequest>;

// Of the axes that may change, from the first to the last.
ResizeRequests resize_requests(const Node& node, bool crops);

}  // namespace tenon::onnx
