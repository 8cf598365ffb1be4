// Activation functions, which are ops of their own and attributes of the recurrent ops.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

struct Activation {
  std::string_view name;
  Expr (*apply)(Expr x, double alpha, double beta);
  std::optional<double> alpha, beta;  // the defaults of those that it takes
};

// Null if there is none of that name, in any case.
const Activation* find_activation(std::string_view name);

}  // namespace tenon::onnx
