// Winograd's small matrices, applied to vectors of channels that stay in registers.
#pragma once

#include "graph/winograd.h"
#include "lower/kernel.h"

namespace tenon::lower {

using Matrix = graph::WinogradMatrices::Matrix;

Matrix transposed(const Matrix& matrix);

// matrix x, with its zeros skipped
Values transform_line(Kernel& k, const Matrix& matrix, const Values& x);

// Stores matrix x matrix'. Both functions are given a row and a column.
void transform_square(Kernel& k, const Matrix& matrix, const std::function<Value(int, int)>& x,
                      const std::function<Address(int, int)>& place);

// The same of a patch of an image [n, h, w, c], for so many channels from the corner's on. They go
// to planes[row, column, number, channel].
void transform_patch(Kernel& k, const Matrix& matrix, graph::Value image, const Index& corner,
                     const Dim& channels, loops::BufferId planes, const Dim& number);

}  // namespace tenon::lower
