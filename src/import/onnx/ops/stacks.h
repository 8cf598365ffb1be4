// Formulas for sequences whose lengths are not known while importing.
#pragma once

#include "import/onnx/node.h"
#include "import/onnx/sequence.h"

namespace tenon::onnx {

// The list must not be empty.
Stack stack_of(const Node& node, const Exprs& members);
Stack stack_of(const Node& node, const Sequence& sequence);
// The size of each member along one of its axes.
Expr sizes_along(const Stack& stack, int along);

Stack part_of(const Stack& stack, const Dim& start, const Dim& count);
Stack joined(const Node& node, const std::vector<Stack>& stacks);
Sequence joined(const Node& node, const Sequence& front, const Stack& back);

// At a scalar position that is in range.
Expr member_of(const Node& node, const Stack& stack, Expr position);
// The layers without padding. Requires that the members are of one size, but along `uneven`.
Expr even_layers(const Node& node, const Stack& stack, std::optional<int> uneven = {});
Expr concatenated(const Node& node, const Stack& stack, int along);

}  // namespace tenon::onnx
