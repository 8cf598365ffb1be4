// Names that ONNX Runtime reads in any case.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

bool is_same_word(std::string_view a, std::string_view b);

// As Node::choice, and gives the choice as the list spells it.
std::string_view caseless_choice(const Node& node, std::string_view name,
                                 std::initializer_list<std::string_view> choices);

}  // namespace tenon::onnx
