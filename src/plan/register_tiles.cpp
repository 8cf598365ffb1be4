#include "plan/register_tiles.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace tenon::plan {
namespace {

// Beside a multiply-add.
constexpr double kLoadCost = 0.25;

}  // namespace

RegisterTiles tiles_to_cover(const Target& target, int64_t panels, double widest) {
  const auto cost = [&](RegisterTile tile) {
    const auto covered = static_cast<double>(ceil_div(panels, tile.panels).offset() * tile.panels);
    return covered * (1 + kLoadCost * (tile.rows + tile.panels) / (tile.rows * tile.panels));
  };
  RegisterTiles tiles = target.matmul_tiles;
  for (const RegisterTile wide : target.wide_tiles) {
    if (wide.panels > widest || cost(wide) >= cost(tiles[0])) continue;
    tiles[0] = wide;
    for (RegisterTile& tile : tiles) tile.panels = wide.panels;
  }
  return tiles;
}

RegisterTiles fit_tiles(std::span<const RegisterTile> offered, ElementType accumulator,
                        int64_t panels) {
  RegisterTiles tiles;
  for (RegisterTile tile : offered) {
    // The target's tiles are for 32-bit sums.
    if (accumulator.bytes() > 4 && tile.panels > 1) {
      tile.panels /= 2;
    } else if (accumulator.bytes() > 4) {
      tile.rows = std::max(1, tile.rows / 2);
    }
    tile.panels = static_cast<int>(std::clamp<int64_t>(panels, 1, tile.panels));
    if (tiles.empty() || tile.rows < tiles.back().rows) tiles.push_back(tile);
  }
  return tiles;
}

std::string to_string(const RegisterTiles& tiles) {
  std::vector<std::string> shapes;
  for (const RegisterTile tile : tiles)
    shapes.push_back(fmt::format("{}x{}", tile.rows, tile.panels * kPanelWidth));
  return fmt::to_string(fmt::join(shapes, ", "));
}

}  // namespace tenon::plan
