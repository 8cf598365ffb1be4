// A tensor's elements as text: "1,2,3,4", "1 2 3 4" or "[[1, 2], [3, 4]]".
#pragma once

#include <string>

#include "support/tensor.h"

namespace tenon::tools {

// A single element fills the tensor. Brackets are optional, but must agree with its shape.
void parse_elements(std::string_view text, Tensor& tensor);

// The tensor is not empty.
std::string format_elements(const Tensor& tensor);

// An element of fewer than 8 bits takes a byte. Throws unless the other bits are zeros, or the sign
// of an integer.
void check_narrow_elements(const Tensor& tensor);

}  // namespace tenon::tools
