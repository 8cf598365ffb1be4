#include "import/onnx/ops/activations.h"

#include <algorithm>

#include "import/common/real_math.h"
#include "import/onnx/ops/spellings.h"

namespace tenon::onnx {
namespace {

Expr hard_sigmoid(Expr x, double a, double b) { return maximum(minimum(x * a + b, 1), 0); }

constexpr Activation kActivations[] = {
    {"Affine", [](Expr x, double a, double b) { return x * a + b; }, 1, 0},
    {"Celu", [](Expr x, double a, double) { return select(x > 0, x, a * expm1(x / a)); }, 1},
    {"Elu", [](Expr x, double a, double) { return select(x > 0, x, a * expm1(x)); }, 1},
    {"HardSigmoid", hard_sigmoid, 0.2, 0.5},
    {"HardSwish", [](Expr x, double, double) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }},
    {"LeakyRelu", [](Expr x, double a, double) { return select(x < 0, x * a, x); }, 0.01},
    {"Mish", [](Expr x, double, double) { return x * tanh(softplus(x)); }},
    {"ParametricSoftplus", [](Expr x, double a, double b) { return a * softplus(x * b); }, 1, 1},
    {"QuickGelu", [](Expr x, double a, double) { return x * logistic(x * a); }, 1.702},
    {"Relu", [](Expr x, double, double) { return maximum(x, 0); }},
    {"ScaledTanh", [](Expr x, double a, double b) { return a * tanh(x * b); }, 1, 1},
    {"Sigmoid", [](Expr x, double, double) { return logistic(x); }},
    {"Softplus", [](Expr x, double, double) { return softplus(x); }},
    {"Softsign", [](Expr x, double, double) { return x / (1 + abs(x)); }},
    {"Swish", [](Expr x, double a, double) { return x * logistic(x * a); }, 1},
    {"Tanh", [](Expr x, double, double) { return tanh(x); }},
    {"ThresholdedRelu", [](Expr x, double a, double) { return select(x > a, x, 0); }, 1},
};

}  // namespace

const Activation* find_activation(std::string_view name) {
  const auto* found = std::ranges::find_if(
      kActivations, [&](const Activation& each) { return is_same_word(each.name, name); });
  return found == std::end(kActivations) ? nullptr : found;
}

}  // namespace tenon::onnx
