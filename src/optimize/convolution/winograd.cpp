#include "optimize/convolution/winograd.h"

#include <algorithm>

#include "graph/indexing.h"
#include "graph/winograd.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// With fewer channels, the transforms cost what the products save.
constexpr int64_t kFewestChannels = 32;
// With fewer tiles to an image, the time goes to reading the larger weights.
constexpr double kFewestTiles = 12;

// Axes of the patches, and of the kernel for those that it has too.
struct Roles {
  Axes images;               // the batch, the rows and the columns
  Axes depth, kernel_depth;  // the window's rows and columns, and the channels
};

// A window moves one element at a time if a step within it is the same as a step of it.
std::optional<Roles> find_roles(const Shape& shape, const IndexMap& source, const Dot& dot) {
  const Axes free = other_axes(shape.size(), dot.lhs_contracting);
  if (!dot.lhs_batch.empty() || free.size() != 3 || dot.lhs_contracting.size() != 3)
    return std::nullopt;
  Roles roles;
  Axes taps;
  for (const int a : free) {
    for (int k = 0; k < 3; ++k) {
      const int within = dot.lhs_contracting[k];
      const auto moves_alike = [&](const Dim& at) {
        return at.stride(axis(a)) && at.stride(axis(a)) == at.stride(axis(within));
      };
      if (shape[within] != 3 || !depends_on_any(source, {a}) ||
          !std::ranges::all_of(source, moves_alike))
        continue;
      roles.images.push_back(a);
      taps.push_back(k);
    }
  }
  if (taps.size() != 2 || taps[0] == taps[1] || roles.images[0] == roles.images[1])
    return std::nullopt;
  roles.images =
      join(other_axes(shape.size(), join(dot.lhs_contracting, roles.images)), roles.images);
  for (const int k : join(taps, other_axes(3, taps))) {
    roles.depth.push_back(dot.lhs_contracting[k]);
    roles.kernel_depth.push_back(dot.rhs_contracting[k]);
  }
  return roles;
}

// [side, side, inputs, outputs] from [3, 3, outputs, inputs]. It is made with the inputs last, as
// most files have them.
Value transformed_kernel(Rewriter& r, Value kernel, int64_t tile) {
  const WinogradMatrices::Matrix& matrix = winograd_matrices(tile).kernel;
  const int64_t side = tile + 2;
  const Shape shape = {side, side, r.shape(kernel)[2], r.shape(kernel)[3]};
  std::optional<Value> sum;
  for (int tap = 0; tap < 9; ++tap) {
    Tensor shares(kF32, {side, side});
    for (int64_t i = 0; i < shares.size(); ++i)
      shares.set(i,
                 Scalar::from_double(kF32, matrix[i / side][tap / 3] * matrix[i % side][tap % 3]));
    const Values factors = {r.view(kernel, shape, {tap / 3, tap % 3, axis(2), axis(3)}),
                            r.broadcast(r.constant(std::move(shares)), shape, {0, 1})};
    sum = sum ? r.compute(ScalarOp::MultiplyAdd, join(factors, {*sum}))
              : r.compute(ScalarOp::Multiply, factors);
  }
  return r.transpose(r.append_one(Copy{}, {*sum}, {kF32, shape}), {0, 1, 3, 2});
}

}  // namespace

std::optional<Value> try_winograd(Rewriter& r, const Op& dot, bool allows_large_tiles,
                                  double& spare_bytes) {
  const Op& view = *r.definition(dot.operands[0]);
  const Shape patches = r.shape(dot.operands[0]);
  const std::optional<Roles> roles = find_roles(patches, view.as<View>()->source, *dot.as<Dot>());
  const auto is_f32 = [&](Value value) { return r.element(value) == kF32; };
  if (!roles || r.shape(dot.operands[1]).size() != 4 ||
      !std::ranges::all_of(join(dot.operands, dot.results), is_f32))
    return std::nullopt;

  const Shape image = pick(patches, roles->images);
  const int64_t inputs = patches[roles->depth[2]].constant().value_or(0);
  const int64_t outputs = r.shape(dot.results[0]).back().constant().value_or(0);
  const auto tiles_of = [&](int64_t size) {
    return estimate(ceil_div(image[1], size) * ceil_div(image[2], size));
  };
  const int64_t tile = allows_large_tiles && tiles_of(4) >= kFewestTiles ? 4 : 2;
  const auto growth =
      static_cast<double>(((tile + 2) * (tile + 2) - 9) * inputs * outputs * kF32.bytes());
  if (std::min(inputs, outputs) < kFewestChannels || outputs % kPanelWidth != 0 ||
      tiles_of(tile) < kFewestTiles || growth > spare_bytes)
    return std::nullopt;
  spare_bytes -= growth;

  Index corner(patches.size());
  place(corner, join(roles->images, {roles->depth[2]}), identity_map(4));
  const IndexMap source = apply_map(view.as<View>()->source, corner);
  Value x = r.view(view.operands[0], {image[0], image[1] + 2, image[2] + 2, inputs}, source);
  if (source.back() != axis(3)) x = r.append_one(Copy{}, {x}, {kF32, r.shape(x)});
  const Shape covered = {image[0], ceil_div(image[1], tile) * tile + 2,
                         ceil_div(image[2], tile) * tile + 2, inputs};
  x = r.append_one(Pad{Index(4, 0), Index(4, 1)}, {x, r.splat({kF32})}, {kF32, covered});

  const Axes& depth = roles->kernel_depth;
  const Value kernel =
      r.transpose(dot.operands[1], {depth[0], depth[1], other_axes(4, depth)[0], depth[2]});
  const Value y = r.append_one(Winograd{}, {x, transformed_kernel(r, kernel, tile)},
                               {kF32, join(image, {outputs})});

  // The Dot's result has the patches' free axes in their own order.
  Axes order;
  for (const int a : other_axes(patches.size(), roles->depth))
    order.push_back(static_cast<int>(std::ranges::find(roles->images, a) - roles->images.begin()));
  return r.transpose(y, join(order, {3}));
}

}  // namespace tenon::optimize
