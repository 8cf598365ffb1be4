// The linear models and support vector machines of ai.onnx.ml.
#include <algorithm>
#include <numeric>

#include "import/common/control_flow.h"
#include "import/common/products.h"
#include "import/onnx/ops/ml_tables.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// The first numbers of a list.
Expr parameter_vector(const Node& node, std::string_view name, int64_t count) {
  const std::vector<double> numbers = listed_reals(node, name);
  node.require(std::ssize(numbers) >= count, "has {} {}; expected {}", numbers.size(), name, count);
  return table(node.builder, std::span(numbers).first(count), kF32);
}

// The samples, and [features, count] of a list that holds `count` vectors of features.
std::pair<Expr, Expr> samples_and_vectors(const Node& node, std::string_view name, int64_t count) {
  const std::vector<double> numbers = listed_reals(node, name);
  const int64_t features = std::ssize(numbers) / count;
  node.require(features > 0 && features * count == std::ssize(numbers),
               "has {} {}; expected as many for each of {} vectors", numbers.size(), name, count);
  std::vector<double> columns(numbers.size());
  for (int64_t i = 0; i < std::ssize(numbers); ++i)
    columns[i % features * count + i / features] = numbers[i];
  const Expr x = samples_of(node).to(kF32);
  node.require_equal(features, x.size(1), "is made for {0} features, and is given {1}");
  return {node.conform(x, {x.size(0), features}),
          reshape(table(node.builder, columns, kF32), {features, count})};
}

Expr row_products(Expr x, Expr columns) { return dot(x, columns, {{}, {}, {1}, {0}}); }

Expr linear_scores(const Node& node, int64_t count) {
  const auto [x, coefficients] = samples_and_vectors(node, "coefficients", count);
  return row_products(x, coefficients);
}

Expr plus_each_row(Expr scores, Expr row) { return scores + broadcast_to(row, scores.shape()); }

Exprs linear_regressor(Node& node) {
  const int64_t targets = node.positive("targets", 1);
  Expr scores = linear_scores(node, targets);
  if (listed(node, "intercepts").size() == targets)
    scores = plus_each_row(scores, parameter_vector(node, "intercepts", targets));
  return {transformed(scores, post_transform(node))};
}

Exprs linear_classifier(Node& node) {
  const Expr labels = class_labels(node);
  const int64_t classes = labels.size(0).offset();
  const int64_t count = node.has("intercepts") ? listed(node, "intercepts").size() : classes;
  node.require(count > 0 && count <= classes, "has {} intercepts, for {} classes", count, classes);
  Expr scores = linear_scores(node, count);
  if (node.has("intercepts"))
    scores = plus_each_row(scores, parameter_vector(node, "intercepts", count));
  const Transform transform = post_transform(node);
  if (count > 1 || classes != 2)
    return {take(labels, 0, best_class(scores)), transformed(scores, transform)};
  const Expr second = index_along(scores, 1, 0);
  return {take(labels, 0, (second > 0).to(kI32)), both_scores(second, true, transform)};
}

// [samples, count]: the kernel function of each sample with each support vector.
Expr support_kernels(const Node& node, int64_t count) {
  const auto [x, supports] = samples_and_vectors(node, "support_vectors", count);
  std::vector<double> parameters = listed_reals(node, "kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0], shift = parameters[1], degree = parameters[2];
  const std::string_view kind = node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kind == "RBF") {
    const Shape pairs = {x.size(0), x.size(1), count};
    const Expr gap = broadcast(x, pairs, {0, 1}) - broadcast_to(supports, pairs);
    return exp(-gamma * reduce(ScalarOp::Add, gap * gap, {1}));
  }
  const Expr products = row_products(x, supports);
  if (kind == "LINEAR") return products;
  return kind == "POLY" ? pow(gamma * products + shift, degree) : tanh(gamma * products + shift);
}

Exprs svm_regressor(Node& node) {
  const int64_t count = node.integer("n_supports", 0);
  const Expr sums =
      count <= 0 ? linear_scores(node, 1)
                 : row_products(support_kernels(node, count),
                                insert_axis(parameter_vector(node, "coefficients", count), 1));
  const Expr scores = plus_each_row(sums, parameter_vector(node, "rho", 1));
  return {node.flag("one_class") ? select(scores > 0, scores.like(1), -1) : scores};
}

// A classifier has a contest for each pair of classes i < j, in row-major order.
class ClassPairs {
 public:
  ClassPairs(Builder& builder, int64_t classes) : builder_(builder), classes_(classes) {
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) pairs_.emplace_back(i, j);
    }
  }

  int64_t count() const { return std::ssize(pairs_); }

  // From [samples, classes, other classes], each pair's sum of its two entries.
  Expr sums(Expr entries) const {
    const int64_t others = classes_ - 1;
    const Expr flat = reshape(entries, {entries.size(0), classes_ * others});
    std::vector<int64_t> upper, lower;
    for (const auto& [i, j] : pairs_) {
      upper.push_back(i * others + j - 1);
      lower.push_back(j * others + i);
    }
    return take(flat, 1, table(builder_, upper, kI32)) +
           take(flat, 1, table(builder_, lower, kI32));
  }

  // From each pair's share for its first class, [samples, classes, classes]: the share of each
  // class against each other, and 0 against itself.
  Expr shares(Expr first) const {
    std::vector<int64_t> contests(classes_ * classes_);
    for (int64_t number = 0; const auto& [i, j] : pairs_)
      contests[i * classes_ + j] = contests[j * classes_ + i] = number++;
    const Expr each =
        take(first, 1, reshape(table(builder_, contests, kI32), {classes_, classes_}));
    const Expr ahead = iota(builder_, each.shape(), axis(2) - axis(1), kI32);
    return select(ahead > 0, each, select(ahead < 0, 1 - each, 0));
  }

 private:
  Builder& builder_;
  int64_t classes_;
  std::vector<std::pair<int64_t, int64_t>> pairs_;
};

// [samples, classes, other classes]: what the support vectors of each class add to its contests.
Expr class_contributions(const Node& node, const std::vector<int64_t>& counts) {
  const int64_t classes = std::ssize(counts), others = classes - 1, most = std::ranges::max(counts);
  const int64_t total = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  const std::vector<double> coefficients = listed_reals(node, "coefficients");
  require_listed(node, "coefficients", coefficients.size(), others * total);
  // Each class gets as many vectors, of which the last may weigh nothing.
  std::vector<int64_t> vectors(classes * most);
  std::vector<double> weights(classes * most * others);
  for (int64_t c = 0, next = 0; c < classes; ++c) {
    for (int64_t place = c * most; place < c * most + counts[c]; ++place, ++next) {
      vectors[place] = next;
      for (int64_t k = 0; k < others; ++k)
        weights[place * others + k] = coefficients[k * total + next];
    }
  }
  const Expr kernels = take(support_kernels(node, total), 1,
                            reshape(table(node.builder, vectors, kI32), {classes, most}));
  const Expr by_class = reshape(table(node.builder, weights, kF32), {classes, most, others});
  return swap_axes(dot(kernels, by_class, {{1}, {0}, {2}, {1}}), 0, 1);
}

// The probabilities that best explain pairwise ones, by the second method of Wu, Lin and Weng: the
// p that minimizes p'Qp, by coordinate descent. Each sample stops when libsvm would.
Expr couple_probabilities(Expr shares) {
  constexpr int kMostSweeps = 100;
  Builder& builder = shares.builder();
  const Shape cube = shares.shape(), rows = {cube[0], cube[1]};
  const auto classes = static_cast<double>(cube[1].offset());
  const Expr against = swap_axes(shares, 1, 2);
  const Expr diagonal = reduce(ScalarOp::Add, against * against, {2});
  const Expr q = select(iota(builder, cube, axis(2) - axis(1), kI32) == 0,
                        broadcast(diagonal, cube, {0, 1}), -against * shares);
  const auto each_class = [&](Expr x) { return broadcast(x, rows, {0}); };
  const auto gradient = [&](Expr p) {
    const Expr qp = reduce(ScalarOp::Add, q * broadcast(p, cube, {0, 2}), {2});
    return qp - each_class(reduce(ScalarOp::Add, p * qp, {1}));
  };
  const auto is_unsettled = [&](Expr p) {
    return reduce(ScalarOp::Maximum, abs(gradient(p)), {1}) >= 0.005 / classes;
  };
  const auto descend = [&](Expr i, const Exprs& p) -> Exprs {
    const Expr step = each_class(-take(gradient(p[0]), 1, i) / take(diagonal, 1, i));
    return {(p[0] + select(iota(builder, rows, axis(1)) == i, step, 0)) / (1 + step)};
  };
  const auto goes_on = [&](Expr sweep, const Exprs& p) {
    return (sweep < kMostSweeps) & reduce(ScalarOp::Maximum, is_unsettled(p[0]), {0});
  };
  return iterate(builder, {full(builder, rows, 1 / classes, kF32)}, goes_on,
                 [&](Expr, const Exprs& p) -> Exprs {
                   const Expr swept = repeat(builder, cube[1], p, descend)[0];
                   return {select(each_class(is_unsettled(p[0])), swept, p[0])};
                 })[0];
}

// Without support vectors, there is a row of coefficients for each class.
Exprs linear_svm_classifier(const Node& node, Expr labels) {
  const int64_t classes = labels.size(0).offset();
  const Expr scores = plus_each_row(linear_scores(node, classes), parameter_vector(node, "rho", 1));
  Expr winner = best_class(scores);
  if (classes == 2 && !node.has("prob_a")) {
    const Expr best = reduce(ScalarOp::Maximum, scores, {1});
    const bool has_negatives = std::ranges::min(listed_reals(node, "coefficients")) < 0;
    winner = select(has_negatives ? best > 0 : best >= 0.5, 1, winner);
  }
  return {take(labels, 0, winner), transformed(scores, post_transform(node))};
}

Exprs svm_classifier(Node& node) {
  const Expr labels = class_labels(node);
  const std::vector<int64_t> counts = listed_integers(node, "vectors_per_class");
  if (std::ranges::count(counts, 0) == std::ssize(counts))
    return linear_svm_classifier(node, labels);
  const int64_t classes = labels.size(0).offset();
  node.integers("vectors_per_class", classes, 0);
  node.require(classes > 1, "has support vectors, and only one class");
  const Expr rho = parameter_vector(node, "rho", classes * (classes - 1) / 2);
  const ClassPairs pairs(node.builder, classes);
  const Expr margins = plus_each_row(pairs.sums(class_contributions(node, counts)), rho);
  const Expr votes = reduce(ScalarOp::Add, pairs.shares((margins > 0).to(kI32)), {2});
  const Expr label = take(labels, 0, best_class(votes));
  const Transform transform = post_transform(node);
  if (listed(node, "prob_a").size() > 0) {
    constexpr double kLeastShare = 1e-7;
    const Expr slopes = parameter_vector(node, "prob_a", pairs.count());
    const Expr share = logistic(-plus_each_row(margins * broadcast_to(slopes, margins.shape()),
                                               parameter_vector(node, "prob_b", pairs.count())));
    const Expr shares = pairs.shares(minimum(maximum(share, kLeastShare), 1 - kLeastShare));
    return {label, transformed(couple_probabilities(shares), transform)};
  }
  if (classes > 2) return {label, transformed(margins, transform)};
  return {label, both_scores(index_along(margins, 1, 0), transform != Transform::None, transform)};
}

constexpr OpDefinition kMlLinearOps[] = {
    {"ai.onnx.ml.LinearClassifier", linear_classifier, 1,
     "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform"},
    {"ai.onnx.ml.LinearRegressor", linear_regressor, 1,
     "coefficients intercepts post_transform targets"},
    {"ai.onnx.ml.SVMClassifier", svm_classifier, 1,
     "classlabels_ints classlabels_strings coefficients kernel_params kernel_type post_transform "
     "prob_a prob_b rho support_vectors vectors_per_class"},
    {"ai.onnx.ml.SVMRegressor", svm_regressor, 1,
     "coefficients kernel_params kernel_type n_supports one_class post_transform rho "
     "support_vectors"},
};

}  // namespace

OpFamily ml_linear_ops() { return kMlLinearOps; }

}  // namespace tenon::onnx
