// The shapes of the sums that a product holds in registers.
#pragma once

#include <span>

#include "plan/accesses.h"

namespace tenon::plan {

// Steps in depth to a turn of a tile's loop, which hides the loop's own instructions.
inline constexpr int kDepthUnroll = 4;

// The first is for bulk work. The others, with fewer and fewer rows, take what it leaves.
using RegisterTiles = std::vector<RegisterTile>;

// A reduction suits register tiles if one operand serves all rows, and another all lanes.
struct TileAxes {
  int across, down;
};

// The best comes first.
std::vector<TileAxes> find_tile_axes(const Accesses& accesses);

// A target's tiles, with the first in the shape that covers `panels` fastest. It is not widened
// past `widest`.
RegisterTiles tiles_to_cover(const Target& target, int64_t panels, double widest);

// A target's tiles, fitted to sums of this type and a matrix of no more than `panels` panels.
RegisterTiles fit_tiles(std::span<const RegisterTile> offered, ElementType accumulator,
                        int64_t panels);

// The bytecode's instruction for a tile takes only whole panels.
bool has_half_panels(const Target& target);

// Tiles that count their width in half panels, if those cover the columns faster; or else none.
inline constexpr int kHalfPanel = kPanelWidth / 2;
RegisterTiles tiles_of_half_panels(const Target& target, ElementType accumulator, int64_t columns);

// For example "6x16, 2x32".
std::string to_string(const RegisterTiles& tiles, int64_t panel_width = kPanelWidth);

}  // namespace tenon::plan
