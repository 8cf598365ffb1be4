// Winograd's minimal filtering, F(t x t, 3 x 3). With d a patch of the input, of side t + 2, and g
// the kernel, a tile of the result is
//
//   output ((kernel g kernel') * (input d input')) output'
//
// where * is elementwise, and is the only step that is repeated for each pair of channels.
#pragma once

#include <cstdint>
#include <vector>

namespace tenon::graph {

struct WinogradMatrices {
  using Matrix = std::vector<std::vector<double>>;
  Matrix input, kernel, output;
};

// `tile` is 2 or 4. Only with 2, and the zeros skipped, is each result made from its own window
// alone.
const WinogradMatrices& winograd_matrices(int64_t tile);

}  // namespace tenon::graph
