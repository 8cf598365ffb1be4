#include "lower/winograd_transforms.h"

#include <algorithm>
#include <cmath>

#include "lower/nest.h"

namespace tenon::lower {

Matrix transposed(const Matrix& matrix) {
  Matrix columns(matrix[0].size());
  for (const std::vector<double>& row : matrix) {
    for (size_t i = 0; i < row.size(); ++i) columns[i].push_back(row[i]);
  }
  return columns;
}

Values transform_line(Kernel& k, const Matrix& matrix, const Values& x) {
  Values transformed;
  for (const std::vector<double>& row : matrix) {
    // Starting from a coefficient of 1, which most rows have, saves a multiplication.
    auto start = std::ranges::find(row, 1.0);
    if (start == row.end()) start = std::ranges::find_if(row, [](double c) { return c != 0; });
    const size_t first = start - row.begin();
    Value sum = x[first];
    if (*start != 1) sum = k.compute(ScalarOp::Multiply, {k.constant_like(sum, *start), sum});
    for (size_t i = 0; i < row.size(); ++i) {
      if (i == first || row[i] == 0) continue;
      sum = std::abs(row[i]) == 1
                ? k.compute(row[i] > 0 ? ScalarOp::Add : ScalarOp::Subtract, {sum, x[i]})
                : k.compute(ScalarOp::MultiplyAdd, {k.constant_like(sum, row[i]), x[i], sum});
    }
    transformed.push_back(sum);
  }
  return transformed;
}

void transform_square(Kernel& k, const Matrix& matrix, const std::function<Value(int, int)>& x,
                      const std::function<Address(int, int)>& place) {
  const int side = static_cast<int>(matrix[0].size());
  std::vector<Values> columns(matrix.size());
  for (int row = 0; row < side; ++row) {
    Values line;
    for (int column = 0; column < side; ++column) line.push_back(x(row, column));
    line = transform_line(k, matrix, line);
    for (size_t column = 0; column < line.size(); ++column) columns[column].push_back(line[column]);
  }
  for (int column = 0; column < columns.size(); ++column) {
    const Values line = transform_line(k, matrix, columns[column]);
    for (int row = 0; row < line.size(); ++row) k.store(place(row, column), line[row]);
  }
}

void transform_patch(Kernel& k, const Matrix& matrix, graph::Value image, const Index& corner,
                     const Dim& channels, loops::BufferId planes, const Dim& number) {
  for_each_vector(k, channels, k.native_lanes(kF32), [&](const Dim& channel) {
    const auto element = [&](int row, int column) {
      return k.element(image,
                       {corner[0], corner[1] + row, corner[2] + column, corner[3] + channel});
    };
    transform_square(k, matrix, element, [&](int row, int column) {
      return Address{planes, {row, column, number, channel}};
    });
  });
}

}  // namespace tenon::lower
