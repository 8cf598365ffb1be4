// Pooling and depthwise convolutions. Padding is read through, never stored.
#pragma once

#include "graph/windows.h"
#include "lower/nest.h"
#include "plan/windows.h"

namespace tenon::lower {

// A fusion whose results each come from the total of one window.
struct FusedWindows {
  const graph::Op& reduce;
  graph::WindowTotal total;
  plan::WindowsProblem problem;
};

std::optional<FusedWindows> find_fused_windows(const Kernel& k);

// Makes the results of one group of windows, for all channels or for some. Along the axis that they
// slide on, `group` counts groups.
void total_windows(Kernel& k, const FusedWindows& windows, const plan::WindowsPlan& plan,
                   const Index& group, const std::optional<VectorRange>& channels = {});

}  // namespace tenon::lower
