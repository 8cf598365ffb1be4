// Winograd's convolutions and their gradients, as blocks of tiles that stay in cache.
#pragma once

#include "plan/nest.h"
#include "plan/register_tiles.h"

namespace tenon::plan {

struct WinogradProblem {
  Dim tiles;     // of the result
  int64_t side;  // of a transformed one
  int64_t channels, outputs;
  bool transforms_kernel;  // in the call
};

struct WinogradPlan {
  Nest tasks;           // over blocks of panels, and runs of blocks of tiles
  RegisterTiles tiles;  // all of one width, which divides a block's
  int64_t block_tiles = 0;
  int64_t block_panels = 0;
  int64_t task_blocks = 1;
};

WinogradPlan plan_winograd(const WinogradProblem& problem, const Target& target);

struct WinogradGradientPlan {
  Nest tasks;  // over parts, blocks of outputs and blocks of inputs
  RegisterTiles tiles;
  int64_t block_tiles = 0;
  int64_t block_inputs = 0, block_outputs = 0;
  int64_t widest_block = 0;
};

WinogradGradientPlan plan_winograd_gradient(const Dim& parts, int64_t inputs, int64_t outputs,
                                            const Target& target);

}  // namespace tenon::plan
