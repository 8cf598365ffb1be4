// What the ops of ai.onnx.ml share. They keep their parameters in attributes, take a row of
// features for each sample, and give a row of scores. encoding.h has made numbers of their strings.
#pragma once

#include <ranges>

#include "import/onnx/node.h"

namespace tenon::onnx {

// A list, which may be missing, or be a tensor.
Tensor listed(const Node& node, std::string_view name);
std::vector<double> listed_reals(const Node& node, std::string_view name);
std::vector<int64_t> listed_integers(const Node& node, std::string_view name);
// The first of these attributes that the node has, or else the last name.
std::string_view first_present(const Node& node, std::initializer_list<std::string_view> names);
void require_listed(const Node& node, std::string_view name, size_t found, size_t expected);

// A constant vector.
template <std::ranges::sized_range Numbers>
Expr table(Builder& builder, const Numbers& numbers, ElementType element) {
  Tensor tensor(element, {std::ssize(numbers)});
  for (int64_t i = 0; const auto number : numbers) {
    if constexpr (std::integral<decltype(number)>) {
      tensor.set(i++, Scalar::from_int(element, static_cast<int64_t>(number)));
    } else {
      tensor.set(i++, Scalar::from_double(element, number));
    }
  }
  return {builder, builder.constant(std::move(tensor))};
}

// The first input, as [samples, features]. A vector is one sample.
Expr samples_of(const Node& node);

// The i64 vector of a classifier's labels.
Expr class_labels(const Node& node);
// The position of the first of the largest scores in each row. A NaN wins only if it comes first.
Expr best_class(Expr scores);

// In the order of TreeEnsemble's codes.
enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };
Transform post_transform(const Node& node);
// Of [samples, scores]. As in ONNX Runtime, only Probit applies to a lone score.
Expr transformed(Expr scores, Transform transform);

// A binary classifier may compute only the score of its second class. That is a probability, or
// else a margin, as it always is for Logistic. This gives [samples, 2].
Expr both_scores(Expr second, bool is_probability, Transform transform);

}  // namespace tenon::onnx
