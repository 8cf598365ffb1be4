// Activation functions, which are ops of their own and attributes of the recurrent ops.
#pragma once

#include "import/onnx/node.h"

namespace tenon::onnx {

struct Activation {
  std::string_view name;
  Expr (*apply)(Expr x, double alpha, double beta);
  std::optional<double> alpha, beta;  // the defaults of those that it takes
};

inline constexpr double kSeluAlpha = 1.6732632423543772, kSeluGamma = 1.0507009873554805;
inline Expr selu(Expr x, double alpha, double gamma) {
  return gamma * select(x > 0, x, alpha * expm1(x));
}

// Null if there is none of that name, in any case.
const Activation* find_activation(std::string_view name);

}  // namespace tenon::onnx
