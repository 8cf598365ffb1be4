// Requirements on the values in a tensor. They are checked as the call runs, and only in the branch
// that it takes. A message continues the node's description, and each "{}" stands for a number.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

// That each of the Bools holds.
void require_all(const Node& node, Expr conditions, std::string_view message);

// That `dim >= 0`. Outside loops and branches, it is checked before the call starts.
void require_in_branch(const Node& node, const Dim& dim, std::string_view message);

// That low <= x < end for each of the integers, in one pass over them. The message gets one that is
// not, and then `end`.
void require_all_within(const Node& node, Expr integers, const Dim& low, const Dim& end,
                        std::string_view message);

}  // namespace tenon::onnx
