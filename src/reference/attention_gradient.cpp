#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference/tensor_ops.h"
#include "support/polling.h"

namespace tenon::reference {
namespace {

using Row = std::vector<double>;

// One head of a tensor [n, length, h, width], in f64.
struct Head {
  Head(const Tensor& tensor, int64_t batch, int64_t head) : batch(batch), head(head) {
    rows.assign(tensor.shape()[1], Row(tensor.shape()[3]));
    for_each(tensor, [&](int64_t at, double& x) { x = tensor.at(at).to_double(); });
  }

  void for_each(const Tensor& tensor, const std::function<void(int64_t, double&)>& visit) {
    const std::vector<int64_t>& shape = tensor.shape();
    for (int64_t i = 0; i < shape[1]; ++i) {
      for (int64_t j = 0; j < shape[3]; ++j)
        visit(((batch * shape[1] + i) * shape[2] + head) * shape[3] + j, rows[i][j]);
    }
  }

  int64_t batch, head;
  std::vector<Row> rows;
};

double inner_product(const Row& a, const Row& b) {
  count_steps(std::ssize(a));
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add_multiple(Row& sum, double factor, const Row& row) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * row[i];
}

Row weights_of(Row logits) {
  if (std::ranges::all_of(logits, [](double x) { return x == -HUGE_VAL; }))
    return Row(logits.size());
  const double largest = std::ranges::max(logits);
  for (double& x : logits) x = std::exp(x - largest);
  const double sum = std::accumulate(logits.begin(), logits.end(), 0.0);
  for (double& x : logits) x /= sum;
  return logits;
}

void differentiate_head(const Operation& operation, int64_t batch, int64_t head) {
  const auto read = [&](size_t i) { return Head(*operation.operands[i], batch, head); };
  const Head q = read(0), k = read(1), v = read(2), incoming = read(3);
  std::vector<Head> gradients = {q, k, v};
  for (Head& each : gradients) {
    for (Row& row : each.rows) std::ranges::fill(row, 0);
  }
  const double scale = operation.operands[4]->at(0).to_double();
  const Tensor* bias = operation.operands.size() > 5 ? operation.operands[5] : nullptr;
  const int64_t queries = std::ssize(q.rows), keys = std::ssize(k.rows);
  for (int64_t i = 0; i < queries; ++i) {
    Row logits(keys), of_weights(keys);
    for (int64_t j = 0; j < keys; ++j) {
      logits[j] = scale * inner_product(q.rows[i], k.rows[j]);
      if (bias)
        logits[j] +=
            bias->at(((batch * bias->shape()[1] + head) * queries + i) * keys + j).to_double();
      of_weights[j] = inner_product(incoming.rows[i], v.rows[j]);
    }
    const Row weights = weights_of(logits);
    const double expected = inner_product(weights, of_weights);
    for (int64_t j = 0; j < keys; ++j) {
      const double of_score = scale * weights[j] * (of_weights[j] - expected);
      add_multiple(gradients[0].rows[i], of_score, k.rows[j]);
      add_multiple(gradients[1].rows[j], of_score, q.rows[i]);
      add_multiple(gradients[2].rows[j], weights[j], incoming.rows[i]);
    }
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    Tensor& result = operation.results[i];
    gradients[i].for_each(result, [&](int64_t at, double x) {
      result.set(at, Scalar::from_double(result.element(), x));
    });
  }
}

}  // namespace

void apply(const graph::AttentionGradient&, const Operation& operation) {
  const std::vector<int64_t>& shape = operation.operands[0]->shape();
  for (int64_t batch = 0; batch < shape[0]; ++batch) {
    for (int64_t head = 0; head < shape[2]; ++head) differentiate_head(operation, batch, head);
  }
}

}  // namespace tenon::reference
