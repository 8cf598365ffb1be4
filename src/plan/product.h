// How a product is cut into blocks that stay in cache, and which operands are copied on the way.
#pragma once

#include <memory>

#include "plan/factors.h"
#include "plan/nest.h"
#include "plan/register_tiles.h"

namespace tenon::plan {

// A batch of matrix products, and how its operands lie.
struct ProductProblem {
  struct Operand {
    enum Source : uint8_t {
      Computed,  // on demand
      Stored,
      Interleaved,  // bytes in panels, with a word of steps for each lane
      Quantized,    // by Tenon, in groups that share a scale
      Coded,        // likewise, as the program says, with the codes' bytes interleaved
    };

    Source source = Stored;
    ElementType element;  // of the last two: that of their integers
    // In elements, if they are even: along the depth, and along the operand's rows or columns.
    std::optional<int64_t> depth_stride, free_stride;
  };

  Dim batches = 1, rows, columns, depth;
  ElementType accumulator;
  Operand left, right;
  // The windows of a convolution are not a matrix, but so many steps at a time are evenly spaced.
  std::optional<int64_t> even_steps;
  // Nor need they be evenly spaced from row to row, but they are within each line of the image.
  std::optional<Dim> line;
  Dim lines = 1;                    // in all batches
  bool right_has_panels = false;    // it was packed
  bool right_fills_panels = false;  // its last panel can be read whole
  double epilogue_work = 0;         // for each element of the result
  int64_t most_rows = INT64_MAX;    // that there can be
  bool sums_in_result = false;      // each block of depth adds to the result itself, not to scratch
  bool finds_range = false;         // of what the fusion makes
  // If one task makes a band of rows: how many panels of it at a time.
  std::optional<int64_t> band_panels;
  Location location;
};

// A long epilogue waits on its own results, unless it has several vectors under way.
inline constexpr int kMostFinishLanes = 64;

struct ProductPlan {
  // An operand is read where it lies, or each block is first copied, in the order of its memory.
  enum Reading : uint8_t { InPlace, CopyByRows, CopyByColumns, CopyBySquares, Decode };

  enum Arithmetic : uint8_t {
    Plain,
    Words,          // of narrow elements, on a dot instruction
    Groups,         // the same, of quantized operands, with a scale for each group
    DecodedGroups,  // a coded weight becomes floats in registers
  };

  // What of the right operand the bulk tiles ask for ahead of time.
  enum Prefetch : uint8_t {
    Nothing,
    NextPanelByStep,  // a little at each step in depth
    NextPanelByTile,  // a share before each tile
    NextSteps,        // of their own panels
    NextCopy,         // a share of the block that is copied next
  };

  // Where the fusion's other ops take the sums from.
  enum Finish : uint8_t {
    ByBlock,
    ByTile,  // so that stores reach memory while the next tile is multiplied
    // The right operand stays in cache whole, so tiles move across it, and never store their sums.
    FromRegisters,
  };

  // Lanes along the depth, for few rows and a right operand whose columns lie that way.
  struct DotProducts {
    int64_t most_rows;
    int64_t height, width;  // of a tile
  };

  Arithmetic arithmetic = Plain;
  Factors factors;  // for Words and Groups
  // For each block of the weight that suits them, with this reading of the left.
  std::optional<Factors> split_factors;
  Reading split_left = InPlace;
  Reading left = InPlace, right = InPlace;
  bool flips_left = false;         // its copy has bytes of the other sign
  bool right_has_words = false;    // where it lies
  bool interleaves_right = false;  // it is put in words, once for all the tiles of a block
  RegisterTiles tiles;
  int tile_lanes = kPanelWidth;  // the width of the panels that tiles count in
  bool by_lines = false;         // each line counts as a batch
  int64_t block_rows = 0;        // a multiple of the first tile's
  int64_t block_panels = 0;      // a multiple of every tile's
  int64_t block_depth = 0;
  Nest blocks;  // over batches, blocks of rows and blocks of columns

  Prefetch prefetch = Nothing;
  int64_t steps_ahead = 0;      // for NextSteps, and for the tiles that take what is left; or 0
  bool streams_panels = false;  // it reads packed panels once, from end to end
  Finish finish = ByBlock;
  int finish_lanes = kPanelWidth;  // at most, of sums in scratch
  std::optional<int64_t> run;      // the most steps that are summed in one chain; by default, all
  std::optional<int64_t> segment;  // if the left matrix is evenly spaced only within so many steps
  int unroll = kDepthUnroll;
  std::optional<DotProducts> dot_products;
  bool finds_range = false;  // each block has its own, which a second phase merges
  // For the same blocks, if the rows turn out to be so few that a copy of the right would not pay.
  std::shared_ptr<const ProductPlan> for_few_rows;

  int phases() const { return finds_range ? 2 : 1; }
  int64_t block_columns() const { return block_panels * kPanelWidth; }
};

// The most that `for_few_rows` takes.
inline constexpr int64_t kFewUnknownRows = 3;

ProductPlan plan_product(const ProductProblem& problem, const Target& target);

}  // namespace tenon::plan
