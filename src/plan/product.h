// How a product is cut into blocks that stay in cache, and which operands are copied on the way.
#pragma once

#include "plan/nest.h"
#include "plan/register_tiles.h"

namespace tenon::plan {

// A batch of matrix products, and how its operands lie.
struct ProductProblem {
  struct Operand {
    // An element is made on demand, or loaded, or is one of a group that shares a scale.
    enum Source : uint8_t { Computed, Stored, Quantized };

    Source source = Stored;
    ElementType element;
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
  // If one task makes a band of rows: how many panels of it at a time.
  std::optional<int64_t> band_panels;
  Location location;
};

struct ProductPlan {
  // An operand is read where it lies, or each block is first copied, in the order of its memory.
  enum Reading : uint8_t { InPlace, CopyByRows, CopyByColumns, CopyBySquares };

  // Bytes are exact products of 8-bit integers. Quantized operands have a scale for each group.
  enum Arithmetic : uint8_t { Plain, Bytes, Quantized };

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
  Reading left = InPlace, right = InPlace;
  bool interleaves_right = false;  // bytes are put in words once, for all the tiles of a block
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
  std::optional<int64_t> run;      // the most steps that are summed in one chain; by default, all
  std::optional<int64_t> segment;  // if the left matrix is evenly spaced only within so many steps
  int unroll = kDepthUnroll;
  std::optional<DotProducts> dot_products;

  int64_t block_columns() const { return block_panels * kPanelWidth; }
};

ProductPlan plan_product(const ProductProblem& problem, const Target& target);

}  // namespace tenon::plan
