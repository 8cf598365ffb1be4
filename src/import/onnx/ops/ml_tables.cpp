#include "import/onnx/ops/ml_tables.h"

#include <algorithm>
#include <numbers>

#include "import/common/norms.h"
#include "import/onnx/tensors.h"
#include "import/onnx/translator.h"

namespace tenon::onnx {
namespace {

// ONNX Runtime's probit is Winitzki's formula for erf's inverse, which is good to three digits.
Expr approximate_probit(Expr p) {
  constexpr double kFit = 0.147;
  const Expr x = 2 * p - 1;
  const Expr logarithm = log((1 - x) * (1 + x));
  const Expr middle = 2 / (std::numbers::pi * kFit) + logarithm / 2;
  return std::numbers::sqrt2 *
         copy_sign(sqrt(sqrt(middle * middle - logarithm / kFit) - middle), x);
}

Expr softmax_of_nonzero(Expr scores) {
  constexpr double kNearlyZero = 1e-7;
  const auto over_row = [&](ScalarOp op, Expr x) {
    return unreduce(reduce(op, x, {1}), x.shape(), {1});
  };
  const Expr largest = over_row(ScalarOp::Maximum, scores);
  const Expr counts = abs(scores) > kNearlyZero;
  const Expr powers = select(counts, exp(scores - largest), scores * exp(-largest));
  return powers / over_row(ScalarOp::Add, select(counts, powers, 0));
}

}  // namespace

Tensor listed(const Node& node, std::string_view name) {
  if (!node.has(name)) return {kF32, {0}};
  const syntax::Attribute& attribute = node.attribute(name);
  if (attribute.tensor) return decode(*attribute.tensor, node.translator.file().file->name);
  const bool is_real = attribute.integers.empty();
  Tensor list(is_real ? kF32 : kI64,
              {is_real ? std::ssize(attribute.reals) : std::ssize(attribute.integers)});
  for (int64_t i = 0; i < list.size(); ++i) {
    list.set(i, is_real ? Scalar::from_double(kF32, attribute.reals[i])
                        : Scalar::from_int(kI64, attribute.integers[i]));
  }
  return list;
}

std::vector<double> listed_reals(const Node& node, std::string_view name) {
  const Tensor list = listed(node, name);
  std::vector<double> numbers(list.size());
  for (int64_t i = 0; i < list.size(); ++i) numbers[i] = list.at(i).to_double();
  return numbers;
}

std::vector<int64_t> listed_integers(const Node& node, std::string_view name) {
  const Tensor list = listed(node, name);
  node.require(list.size() == 0 || !list.element().is_float(), "has to have integers as its {}",
               name);
  std::vector<int64_t> numbers(list.size());
  for (int64_t i = 0; i < list.size(); ++i) numbers[i] = list.at(i).to_int();
  return numbers;
}

std::string_view first_present(const Node& node, std::initializer_list<std::string_view> names) {
  return *std::find_if(names.begin(), names.end() - 1, [&](auto name) { return node.has(name); });
}

void require_listed(const Node& node, std::string_view name, size_t found, size_t expected) {
  node.require(found == expected, "has {} {}; expected {}", found, name, expected);
}

Expr samples_of(const Node& node) {
  const Expr x = node.input(0);
  node.require(x.rank() == 1 || x.rank() == 2, "takes '{}', which is {}; expected rank 1 or 2",
               node.syntax.inputs[0], type_name(x));
  return x.rank() == 1 ? insert_axis(x, 0) : x;
}

Expr class_labels(const Node& node) {
  const std::vector<int64_t> labels = listed_integers(
      node, first_present(node, {"classlabels_strings", "classlabels_ints", "classlabels_int64s"}));
  node.require(!labels.empty(), "has no class labels");
  return table(node.builder, labels, kI64);
}

Expr best_class(Expr scores) {
  const Expr classes = iota(scores.builder(), scores.shape(), axis(1), kI32);
  if (scores.element().is_float())
    scores = select(is_nan(scores) & (classes > 0), identity_of(ScalarOp::Maximum, scores), scores);
  return extremes(scores, classes, {1}, true).positions;
}

Transform post_transform(const Node& node) {
  const std::initializer_list<std::string_view> names = {"NONE", "SOFTMAX", "LOGISTIC",
                                                         "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<Transform>(std::ranges::find(names, node.choice("post_transform", names)) -
                                names.begin());
}

Expr transformed(Expr scores, Transform transform) {
  if (transform == Transform::Probit) return approximate_probit(scores);
  if (scores.size(1) == 1 || transform == Transform::None) return scores;
  if (transform == Transform::Logistic) return logistic(scores);
  return transform == Transform::Softmax ? softmax(scores, {1}) : softmax_of_nonzero(scores);
}

Expr both_scores(Expr second, bool is_probability, Transform transform) {
  const bool is_margin = !is_probability || transform == Transform::Logistic;
  const Expr both = stack({is_margin ? -second : 1 - second, second}, 1);
  const bool is_elementwise = transform == Transform::Logistic || transform == Transform::Probit;
  return is_elementwise ? transformed(both, transform) : both;
}

}  // namespace tenon::onnx
