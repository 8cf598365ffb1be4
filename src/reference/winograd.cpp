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

void convolve_tile(const Tensor& x, const Tensor& u, int64_t image, int64_t top, int64_t left,
                   Tensor& y) {
  const int64_t side = u.shape()[0];
  const graph::WinogradMatrices& matrices = graph::winograd_matrices(side - 2);
  const Matrix zeros(side, std::vector<double>(side));
  std::vector<Matrix> sums(u.shape()[3], zeros);
  for (int64_t c = 0; c < u.shape()[2]; ++c) {
    count_steps(side * side * u.shape()[3]);
    Matrix patch = zeros;
    for (int64_t i = 0; i < side * side; ++i)
      patch[i / side][i % side] =
          x.at(position(x, image, top + i / side, left + i % side, c)).to_double();
    patch = transform(matrices.input, patch);
    for (int64_t o = 0; o < u.shape()[3]; ++o) {
      for (int64_t i = 0; i < side * side; ++i)
        sums[o][i / side][i % side] +=
            patch[i / side][i % side] * u.at(position(u, i / side, i % side, c, o)).to_double();
    }
  }
  for (int64_t o = 0; o < u.shape()[3]; ++o) {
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
  const int64_t tile = operation.operands[1]->shape()[0] - 2;
  for (int64_t image = 0; image < y.shape()[0]; ++image) {
    for (int64_t top = 0; top < y.shape()[1]; top += tile) {
      for (int64_t left = 0; left < y.shape()[2]; left += tile)
        convolve_tile(*operation.operands[0], *operation.operands[1], image, top, left, y);
    }
  }
}

}  // namespace tenon::reference
