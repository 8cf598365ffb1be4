#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "reference/scalar_ops.h"
#include "reference/tensor_ops.h"
#include "support/polling.h"

namespace tenon::reference {
namespace {

// An operand of a dot, read as [batch, free, depth].
struct Matrices {
  Matrices(const Tensor& tensor, const Axes& batch_axes, const Axes& contracting_axes)
      : tensor(tensor),
        batch(offsets_along(tensor.shape(), batch_axes)),
        free(offsets_along(tensor.shape(),
                           other_axes(tensor.shape().size(), join(batch_axes, contracting_axes)))),
        depth(offsets_along(tensor.shape(), contracting_axes)) {}

  Scalar at(size_t b, size_t i, size_t k) const { return tensor.at(batch[b] + free[i] + depth[k]); }

  const Tensor& tensor;
  std::vector<int64_t> batch, free, depth;
};

// Sum is double, or uint64_t, which wraps as every integer type does. Operands are converted to
// `factor_type`. A whole column is summed at a time, so that each rhs element is read once.
template <typename Sum>
void multiply(const Matrices& lhs, const Matrices& rhs, ElementType factor_type, Tensor& result) {
  constexpr ElementType kSumType = std::is_floating_point_v<Sum> ? kF64 : kU64;
  const auto widen = [&](Scalar x) {
    count_steps();
    return std::bit_cast<Sum>(convert(convert(x, factor_type), kSumType).bits);
  };
  const size_t rows = lhs.free.size();
  const size_t columns = rhs.free.size();
  const size_t depth = lhs.depth.size();
  TENON_ASSERT(depth == rhs.depth.size() && lhs.batch.size() == rhs.batch.size());

  std::vector<Sum> transposed(depth * rows);
  std::vector<Sum> sums(rows);
  for (size_t b = 0; b < lhs.batch.size(); ++b) {
    for (size_t i = 0; i < rows; ++i) {
      for (size_t k = 0; k < depth; ++k) transposed[k * rows + i] = widen(lhs.at(b, i, k));
    }
    for (size_t j = 0; j < columns; ++j) {
      std::ranges::fill(sums, 0);
      for (size_t k = 0; k < depth; ++k) {
        count_steps(rows / 8);
        const Sum factor = widen(rhs.at(b, j, k));
        for (size_t i = 0; i < rows; ++i) sums[i] += transposed[k * rows + i] * factor;
      }
      for (size_t i = 0; i < rows; ++i) {
        const Scalar sum = {kSumType, std::bit_cast<uint64_t>(sums[i])};
        result.set((b * rows + i) * columns + j, convert(sum, result.element()));
      }
    }
  }
}

void contract(const Tensor& lhs, const Tensor& rhs, const graph::Dot& dot, ElementType factor_type,
              Tensor& result) {
  if (result.size() == 0) return;
  const auto with_sum_type = factor_type.is_float() ? multiply<double> : multiply<uint64_t>;
  with_sum_type(Matrices(lhs, dot.lhs_batch, dot.lhs_contracting),
                Matrices(rhs, dot.rhs_batch, dot.rhs_contracting), factor_type, result);
}

// Contracts the lhs's last axis with the rhs's axis that is `from_end` before its last.
graph::Dot batched_matmul(int rank, int from_end) {
  Axes batch(rank - 2);
  std::iota(batch.begin(), batch.end(), 0);
  return {batch, batch, {rank - 1}, {rank - 1 - from_end}};
}

// Along the last axis, in f64.
Tensor softmax(const Tensor& x, bool guards_nan) {
  Tensor result(kF64, x.shape());
  std::vector<double> row(x.shape().back());
  for (int64_t start = 0; start < x.size(); start += std::ssize(row)) {
    for (size_t i = 0; i < row.size(); ++i) row[i] = x.at(start + i).to_double();
    count_steps(std::ssize(row));
    const double largest = std::ranges::max(row);
    for (double& value : row) value = std::exp(value - largest);
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    for (size_t i = 0; i < row.size(); ++i) {
      result.set(start + i,
                 Scalar::from_double(kF64, guards_nan && std::isnan(sum) ? 0 : row[i] / sum));
    }
  }
  return result;
}

}  // namespace

void apply(const graph::Dot& dot, const Operation& operation) {
  Tensor& result = operation.results[0];
  contract(*operation.operands[0], *operation.operands[1], dot, accumulator_type(result.element()),
           result);
}

void attention_scores(const Tensor& queries, const Tensor& keys, Tensor& scores) {
  contract(queries, keys, batched_matmul(scores.shape().size(), 0), kF64, scores);
}

void attention_average(const graph::Attention& attention, const Tensor& scores,
                       const Tensor& values, Tensor& result) {
  contract(softmax(scores, attention.guards_nan), values, batched_matmul(scores.shape().size(), 1),
           kF64, result);
}

}  // namespace tenon::reference
