// Decides which ops share a kernel.
//
// The walk goes from the results backward. Each group tells the makers of its operands which
// elements it wants. An op joins the earliest group that wants it if that costs no recomputation,
// and otherwise starts a group of its own. Free ops join every group that wants them.
#pragma once

#include "graph/graph.h"

namespace tenon::optimize {

struct FusionGroup {
  std::vector<const graph::Op*> members;  // last first; the kernel takes the first one's place
  const graph::Block* block = nullptr;
  graph::Values results;
  Shape domain;
  Axes inner;
  std::vector<IndexMap> outputs;
};

// Whether the op runs on the host, between kernels.
inline bool is_host_op(const graph::Op& op) {
  return op.is<graph::Weight, graph::Call, graph::CustomCall, graph::Assert, graph::While,
               graph::Case>();
}

std::vector<FusionGroup> find_fusion_groups(const graph::Function& function, Facts facts,
                                            bool recomputes);

}  // namespace tenon::optimize
