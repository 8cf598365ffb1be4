// 3x3 convolutions of bytes by Winograd's F(4x4, 3x3), which in integers is exact.
#pragma once

#include "plan/product.h"

namespace tenon::plan {

// A tile of the result, and the patch of the input that it needs.
inline constexpr int64_t kIntegerTile = 4, kIntegerPatch = 6;
// The transforms scale each sum by 9 * 2^6, so it has to fit the bits that are left.
inline constexpr int kBitsLostToScale = 6;

struct IntegerWinogradPlan {
  Nest tasks;  // over blocks of panels, and blocks of tiles
  Factors factors;
  RegisterTiles tiles;
  int64_t block_tiles = 0, block_panels = 0;
  int64_t block_channels = 0;  // whose sums are transformed back together
};

// `product` is the same convolution as a product, which has so many tiles. Gives nothing if that is
// faster.
std::optional<IntegerWinogradPlan> plan_integer_winograd(const ProductProblem& product,
                                                         const Dim& tiles, int64_t channels,
                                                         const Target& target);

}  // namespace tenon::plan
