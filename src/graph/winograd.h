// Winograd's minimal filtering, F(2 x 2, 3 x 3). With d a 4 x 4 patch of the input and g the
// kernel, a tile of the result is
//
//   output ((kernel g kernel') * (input d input')) output'
//
// where * is elementwise, and is the only step that is repeated for each pair of channels. As long
// as zeros of the matrices are skipped, no result is made from an input outside its own window.
// Larger tiles lack that property.
#pragma once

#include <cstdint>
#include <vector>

namespace tenon::graph {

inline constexpr int64_t kWinogradTile = 2;
inline constexpr int64_t kWinogradPatch = kWinogradTile + 2;

struct WinogradMatrices {
  using Matrix = std::vector<std::vector<double>>;
  Matrix input, kernel, output;
};

const WinogradMatrices& winograd_matrices();

}  // namespace tenon::graph
