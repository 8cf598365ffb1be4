#include "plan/register_tiles.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace tenon::plan {
namespace {

// Beside a multiply-add.
constexpr double kLoadCost = 0.25;
// With less depth, storing the sums takes most of the time.
constexpr double kShallowestTile = 8;

double cost_to_cover(RegisterTile tile, int64_t panels) {
  const auto covered = static_cast<double>(round_up(static_cast<double>(panels), tile.panels));
  return covered * (1 + kLoadCost * (tile.rows + tile.panels) / (tile.rows * tile.panels));
}

}  // namespace

std::vector<TileAxes> find_tile_axes(const Accesses& accesses) {
  const Shape& domain = accesses.domain;
  const Axes outer = other_axes(domain.size(), accesses.inner);
  const double depth = estimate_count(pick(domain, accesses.inner)), lanes = accesses.lanes();
  const auto only_on = [&](int a, int other) {
    return std::ranges::any_of(accesses.positions, [&](const Accesses::Position& at) {
      return !at.is_write && at.offset.depends_on(axis(a)) && !at.offset.depends_on(axis(other));
    });
  };
  std::vector<TileAxes> pairs;
  for (const int across : std::views::reverse(outer)) {
    for (const int down : std::views::reverse(outer)) {
      if (depth >= kShallowestTile && 2 * estimate(domain[across]) >= lanes && domain[down] != 1 &&
          only_on(across, down) && only_on(down, across))
        pairs.push_back({across, down});
    }
  }
  // Idle lanes cost time, and so do gathering windows, which cannot be packed, and scattering the
  // results.
  const auto efficiency = [&](TileAxes axes) {
    const auto is_streamed = [&](const Accesses::Position& at) {
      return at.is_write || !at.is_window || at.offset.stride(axis(axes.across)) == 0 ||
             at.offset.stride(axis(axes.across)) == 1;
    };
    const double count = estimate(domain[axes.across]), width = 2 * lanes;
    return count / (width * std::ceil(count / width)) *
           (std::ranges::all_of(accesses.positions, is_streamed) ? 1 : 0.25) *
           (axes.across == outer.back() ? 1 : depth / (depth + 2 * width));
  };
  const auto best = std::ranges::max_element(pairs, {}, efficiency);
  if (best != pairs.end()) std::rotate(pairs.begin(), best, best + 1);
  return pairs;
}

RegisterTiles tiles_to_cover(const Target& target, int64_t panels, double widest) {
  const auto cost = [&](RegisterTile tile) { return cost_to_cover(tile, panels); };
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

bool has_half_panels(const Target& target) { return target.architecture != Target::Portable; }

RegisterTiles tiles_of_half_panels(const Target& target, ElementType accumulator, int64_t columns) {
  const int lanes = native_lanes(target, accumulator);
  if (lanes > kHalfPanel || !has_half_panels(target)) return {};
  const auto sums = static_cast<int>(registers_for_sums(target) * lanes / kHalfPanel);
  const int64_t halves = ceil_div(columns, kHalfPanel).offset();
  const auto cost = [&](int width) {
    return width > sums ? HUGE_VAL : cost_to_cover({sums / width, width}, halves);
  };
  const int width = std::ranges::min({2, 3, 5, 1}, {}, cost), rows = sums / width;
  if (width == 2) return {};
  RegisterTiles tiles;
  for (int height = rows; height > 1; height = (height + 2) / 3) tiles.push_back({height, width});
  return join(tiles, {{1, width}});
}

std::string to_string(const RegisterTiles& tiles, int64_t panel_width) {
  std::vector<std::string> shapes;
  for (const RegisterTile tile : tiles)
    shapes.push_back(fmt::format("{}x{}", tile.rows, tile.panels * panel_width));
  return fmt::to_string(fmt::join(shapes, ", "));
}

}  // namespace tenon::plan
