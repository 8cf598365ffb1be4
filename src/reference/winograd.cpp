#include "graph/winograd.h"

#include "reference/tensor_ops.h"
#include "support/polling.h"

namespace tenon::reference {
namespace {

using Matrix = graph::WinogradMatrices::Matrix;

// m x m', in which a 0 of m leaves out even a NaN
Matrix transform(const Matrix& m, const Matrix& x) {
  Matrix y(m.size(), std::vector<double>(m.size()));
  for (size_t i = 0; i < m.size() * m.size(); ++i) {
    const size_t row = i / m.size(), column = i % m.size();
    for (size_t j = 0; j < x.size() * x.size(); ++j) {
      const double share = m[row][j / x.size()] * m[column][j % x.size()];
      if (share != 0) y[row][column] += share * x[j / x.size()][j % x.size()];
    }
  }
  return y;
}

int64_t position(const Tensor& x, int64_t a, int64_t b, int64_t c, int64_t d) {
  return ((a * x.shape()[1] + b) * x.shape()[2] + c) * x.shape()[3] + d;
}

// Of the kernel from one channel to another.
Matrix transformed_kernel(const Tensor& u, int64_t c, int64_t o) {
  const int64_t side = u.shape()[0];
  Matrix given(side, std::vector<double>(side));
  for (int64_t i = 0; i < side * side; ++i)
    given[i / side][i % side] = u.at(position(u, i / side, i % side, c, o)).to_double();
  return side == 3 ? transform(graph::winograd_matrices(2).kernel, given) : given;
}

void convolve_tile(const Tensor& x, const Tensor& u, int64_t image, int64_t top, int64_t left,
                   Tensor& y) {
  const int64_t side = std::max<int64_t>(u.shape()[0], 4);
  const graph::WinogradMatrices& matrices = graph::winograd_matrices(side - 2);
  const Matrix zeros(side, std::vector<double>(side));
  std::vector<Matrix> sums(y.shape()[3], zeros);
  for (int64_t c = 0; c < u.shape()[2]; ++c) {
    count_steps(side * side * y.shape()[3]);
    Matrix patch = zeros;
    for (int64_t i = 0; i < side * side; ++i)
      patch[i / side][i % side] =
          x.at(position(x, image, top + i / side, left + i % side, c)).to_double();
    patch = transform(matrices.input, patch);
    for (int64_t o = 0; o < y.shape()[3]; ++o) {
      const Matrix kernel = transformed_kernel(u, c, o);
      for (int64_t i = 0; i < side * side; ++i)
        sums[o][i / side][i % side] += patch[i / side][i % side] * kernel[i / side][i % side];
    }
  }
  for (int64_t o = 0; o < y.shape()[3]; ++o) {
    const Matrix tile = transform(matrices.output, sums[o]);
    for (int64_t i = 0; i < std::min(side - 2, y.shape()[1] - top); ++i) {
      for (int64_t j = 0; j < std::min(side - 2, y.shape()[2] - left); ++j)
        y.set(position(y, image, top + i, left + j, o),
              Scalar::from_double(y.element(), tile[i][j]));
    }
  }
}

}  // namespace

void apply(const graph::Winograd&, const Operation& operation) {
  Tensor& y = operation.results[0];
  const int64_t tile = std::max<int64_t>(operation.operands[1]->shape()[0] - 2, 2);
  for (int64_t image = 0; image < y.shape()[0]; ++image) {
    for (int64_t top = 0; top < y.shape()[1]; top += tile) {
      for (int64_t left = 0; left < y.shape()[2]; left += tile)
        convolve_tile(*operation.operands[0], *operation.operands[1], image, top, left, y);
    }
  }
}

void apply(const graph::WinogradGradient&, const Operation& operation) {
  const Tensor &x = *operation.operands[0], &g = *operation.operands[1];
  Tensor& sums = operation.results[0];
  const int64_t across = g.shape()[2] / 2, down = g.shape()[1] / 2;
  const int64_t tiles = g.shape()[0] * down * across, channels = x.shape()[3];
  for (int64_t i = 0; i < sums.size(); ++i) {
    const int64_t share = (tiles + sums.shape()[0] - 1) / sums.shape()[0];
    const int64_t c = i % channels, tap = i / channels % 9, o = i / channels / 9 % g.shape()[3];
    const int64_t first = i / channels / 9 / g.shape()[3] * share;
    count_steps(4 * share);
    double sum = 0;
    for (int64_t at = 4 * first; at < 4 * std::min(first + share, tiles); ++at) {
      const int64_t tile = at / 4, image = tile / across / down;
      const int64_t row = tile / across % down * 2 + at % 4 / 2,
                    column = tile % across * 2 + at % 2;
      sum += x.at(position(x, image, row + tap / 3, column + tap % 3, c)).to_double() *
             g.at(position(g, image, row, column, o)).to_double();
    }
    sums.set(i, Scalar::from_double(sums.element(), sum));
  }
}

}  // namespace tenon::reference
