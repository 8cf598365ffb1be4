// The innermost matrix product, whose sums stay in registers. Matmul and attention both use it.
//
// The right matrix and the sums are read in panels of 16 columns. The left one is read an element
// at a time, so it may lie in memory in any way.
#pragma once

#include <optional>
#include <span>

#include "lower/kernel.h"
#include "plan/register_tiles.h"

namespace tenon::lower {

struct Product {
  using Matrix = std::function<Address(const Dim& row, const Dim& column)>;
  using Hint = std::function<void(const Dim& position, const Dim& panel)>;

  Matrix left, right;
  Matrix sums;  // wide enough for whole tiles
  Dim depth;
  Dim panels = 1;
  // Tiles count their width in strips of this many columns: a panel, or half of one. Where they are
  // stored, sums are made for whole panels, so then a tile takes two passes.
  int lanes = graph::kPanelWidth;
  Dim depth_done;                  // if this is not zero, the product adds to what the sums hold
  std::optional<int64_t> run;      // the most steps that are summed in one chain; by default, all
  std::optional<int64_t> segment;  // if the left matrix is evenly spaced only within so many steps
  int unroll = plan::kDepthUnroll;

  // Where the panel starts that is read after this one. As tiles go down `rows` rows of one panel,
  // they ask for that one at an even pace.
  int64_t rows = 0;
  std::function<Address(const Dim& panel)> following;

  // Chances to prefetch: before each tile, given its number down the panel; at each step in depth.
  Hint before_tile, at_step;

  // Runs when a tile's sums are stored, given its number down the panel and its number across.
  std::function<void(const Dim& down, const Dim& across)> after_tile;

  // If set, it gets each row of each panel as it leaves the registers, and `sums` gets nothing. Its
  // active lanes are those that `columns` has.
  std::function<void(const Dim& row, const Dim& column, Value sums)> finish;
  Dim columns;

  // Makes one tile of sums. By default, it multiplies and adds elements of the sums' type.
  std::function<void(const Product&, RegisterTile, const Dim& first_row, const Dim& first_panel)>
      make_tile;
};

// By row, and then by panel.
using TileSums = std::vector<loops::Variable>;

// A tile that reaches past the last panel repeats it, and no one reads those sums.
Dim existing_panel(const Kernel& k, const Product& product, const Dim& panel);

// Gives a tile's sums to `finish`, or else stores them. Unless `earlier` is zero, that adds to what
// was there.
void hand_over(Kernel& k, const Product& product, RegisterTile tile, const Dim& first_row,
               const Dim& first_panel, const TileSums& sums, const Dim& earlier);

// Makes `count` rows of the sums, from `first` on. Each kind of tile takes all that it can of the
// rows that those before it have left.
void multiply(Kernel& k, const Product& product, std::span<const RegisterTile> tiles, Dim first,
              Dim count);

// The same, but with each tile going across all panels before the next.
void multiply_across_panels(Kernel& k, const Product& product, std::span<const RegisterTile> tiles,
                            Dim first, Dim count);

// The same, from the first row, but with all kinds of tile going down a panel before the next.
void multiply_down_panels(Kernel& k, const Product& product, std::span<const RegisterTile> tiles,
                          const Dim& count);

}  // namespace tenon::lower
