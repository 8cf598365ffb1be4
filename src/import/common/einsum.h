// NumPy's einsum. It checks its equation, and the sizes of its operands.
#pragma once

#include "import/common/checked_node.h"

namespace tenon::importing {

Expr einsum(const CheckedNode& node, std::string_view equation, const Exprs& operands);

}  // namespace tenon::importing
