#include "optimize/convolution/winograd.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/indexing.h"
#include "graph/winograd.h"
#include "optimize/convolution/patches.h"
#include "support/remarks.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// With fewer channels, the transforms cost what the products save.
constexpr int64_t kFewestChannels = 32;
// With fewer tiles, the time goes to reading or making the larger weights.
constexpr double kFewestTiles = 12;
constexpr double kFewestTilesInCall = 24;
// A gradient's tiles are summed in parts, until there are enough blocks of work for the threads.
constexpr double kFewestTilesInAPart = 192;
constexpr double kEnoughGradientBlocks = 16;
constexpr double kChannelsInAGradientBlock = 64;

// A 3x3 window that moves one element at a time over a batch of images, in f32.
class SmallWindow {
 public:
  // For a kernel's gradient, the window's axes are the places, and the Dot sums over the images.
  static std::optional<SmallWindow> find(const Rewriter& r, const Op& dot, bool is_gradient) {
    SmallWindow found(r, dot);
    const Patches& patches = found.patches;
    const auto is_f32 = [&](Value value) { return r.element(value) == kF32; };
    const auto is_even = [](const Patches::Slide& s) { return s.stride == s.dilation; };
    if (patches.shape.size() != 6 || patches.axes.lhs_contracting.size() != 3 ||
        !patches.axes.lhs_batch.empty() || r.type(dot.operands[1]).rank() != 4 ||
        patches.slides.size() != 2 || !std::ranges::all_of(patches.slides, is_even) ||
        !std::ranges::all_of(join(dot.operands, dot.results), is_f32)) {
      return std::nullopt;
    }
    const int summed = other_axes(6, join(patches.free_axes(), patches.taps))[0];
    const int kept = other_axes(6, join(patches.axes.lhs_contracting, patches.places))[0];
    found.images = is_gradient ? join({summed}, patches.taps) : join({kept}, patches.places);
    found.window = is_gradient ? join(patches.places, {kept}) : join(patches.taps, {summed});
    found.image = pick(patches.shape, found.images);
    found.inputs = patches.shape[found.window[2]].constant().value_or(0);
    found.outputs = r.shape(dot.results[0]).back().constant().value_or(0);
    const bool suits = pick(patches.shape, found.window) == Shape{3, 3, found.inputs} &&
                       std::min(found.inputs, found.padded_outputs()) >= kFewestChannels &&
                       (!is_gradient || found.inputs % kPanelWidth == 0);
    return suits ? std::optional(found) : std::nullopt;
  }

  int64_t padded_outputs() const { return ceil_div(outputs, kPanelWidth).offset() * kPanelWidth; }

  // The kernel of the Dot, with zeros that fill the last panel of its outputs.
  Value in_whole_panels(Rewriter& r, Value kernel) const {
    if (outputs == padded_outputs()) return kernel;
    Shape shape = r.shape(kernel);
    shape[partners_of(window).back()] = padded_outputs();
    return r.append_one(Pad{Index(4, 0), Index(4, 1)}, {kernel, r.splat({kF32})}, {kF32, shape});
  }

  double tiles_in_an_image(int64_t tile) const {
    return estimate(ceil_div(image[1], tile) * ceil_div(image[2], tile));
  }

  // [n, h, w, c], with the borders that whole tiles reach.
  Value input(Rewriter& r, int64_t tile) const {
    Index corner(patches.shape.size());
    place(corner, join(images, {window[2]}), identity_map(4));
    const IndexMap source = apply_map(patches.source, corner);
    Value x = r.view(patches.image, {image[0], image[1] + 2, image[2] + 2, inputs}, source);
    if (source.back() != axis(3)) x = stored_as(r, x, {0, 1, 2, 3});
    return in_whole_tiles(r, x, tile, 2);
  }

  Value in_whole_tiles(Rewriter& r, Value x, int64_t tile, int64_t border) const {
    const Shape covered = {image[0], ceil_div(image[1], tile) * tile + border,
                           ceil_div(image[2], tile) * tile + border, r.shape(x)[3]};
    return r.append_one(Pad{Index(4, 0), Index(4, 1)}, {x, r.splat({kF32})}, {kF32, covered});
  }

  // The right operand's axes that go with these three, and then that of its outputs.
  Axes partners_of(const Axes& summed) const {
    Axes partners;
    for (const int a : summed) partners.push_back(patches.partner_of(a));
    return join(partners, other_axes(4, partners));
  }

  Value convolve(Rewriter& r, Value kernel, int64_t tile) const {
    const Value y =
        r.append_one(Winograd{}, {input(r, tile), kernel}, {kF32, join(image, {outputs})});
    return sorted_by(r, y, join(images, {6}));
  }

  Patches patches;
  Axes images;  // the batch, the rows and the columns
  Axes window;  // its rows and columns, and the channels
  Shape image;
  int64_t inputs = 0, outputs = 0;

 private:
  SmallWindow(const Rewriter& r, const Op& dot) : patches(r, dot) {}
};

// A tensor with its axes in this order, the last of which is dense.
Value with_dense_end(Rewriter& r, Value x, const Axes& order) {
  return dense_axis(r, x) == order.back() ? r.transpose(x, order) : stored_as(r, x, order);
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

// A norm may have been folded into it.
std::optional<WeightId> weight_of_kernel(const Rewriter& r, Value kernel) {
  const Op* op = r.definition(kernel);
  while (op && op->is<View, Elementwise>()) op = r.definition(op->operands[0]);
  return op && op->is<Weight>() ? std::optional(op->as<Weight>()->id) : std::nullopt;
}

}  // namespace

std::optional<Value> try_winograd(Rewriter& r, const Op& dot, bool allows_large_tiles,
                                  WinogradBudget& budget) {
  const std::optional<SmallWindow> found = SmallWindow::find(r, dot, false);
  if (!found) return std::nullopt;
  const std::optional<WeightId> weight = weight_of_kernel(r, dot.operands[1]);
  int64_t tile = allows_large_tiles && found->tiles_in_an_image(4) >= kFewestTiles ? 4 : 2;
  if (weight && budget.tiles.contains(*weight)) {
    tile = budget.tiles.at(*weight);
  } else {
    // A batch of unknown size is often one image.
    const auto batch = static_cast<double>(found->image[0].constant().value_or(1));
    const auto growth = static_cast<double>(
        ((tile + 2) * (tile + 2) * found->padded_outputs() - 9 * found->outputs) * found->inputs *
        kF32.bytes());
    if (batch * found->tiles_in_an_image(tile) < kFewestTiles) return std::nullopt;
    if (growth > budget.spare_bytes) {
      remark(dot.location,
             "this convolution is direct, since earlier layers have taken all the memory that "
             "Winograd's larger weights may add",
             "compile the layers as several modules, each of which has an allowance");
      return std::nullopt;
    }
    budget.spare_bytes -= growth;
    if (weight) budget.tiles[*weight] = tile;
  }
  Axes order = found->partners_of(found->window);
  std::swap(order[2], order[3]);
  const Value kernel = r.transpose(found->in_whole_panels(r, dot.operands[1]), order);
  return found->convolve(r, transformed_kernel(r, kernel, tile), tile);
}

std::optional<Value> try_winograd_in_call(Rewriter& r, const Op& dot) {
  const std::optional<SmallWindow> found = SmallWindow::find(r, dot, false);
  if (!found || estimate(found->image[0]) * found->tiles_in_an_image(2) < kFewestTilesInCall)
    return std::nullopt;
  const Axes order = found->partners_of(found->window);
  Value kernel = found->in_whole_panels(r, dot.operands[1]);
  if (dense_axis(r, kernel) != order[3])
    kernel = in_panels(r, kernel, {order[3]}, {order[0], order[1], order[2]});
  return found->convolve(r, r.transpose(kernel, order), 2);
}

std::optional<Value> try_winograd_gradient(Rewriter& r, const Op& dot) {
  const std::optional<SmallWindow> found = SmallWindow::find(r, dot, true);
  const double tiles = found ? estimate(found->image[0]) * found->tiles_in_an_image(2) : 0;
  if (tiles < kFewestTilesInCall) return std::nullopt;
  const auto blocks_of = [](int64_t channels) {
    return std::ceil(static_cast<double>(channels) / kChannelsInAGradientBlock);
  };
  const double wanted =
      kEnoughGradientBlocks / blocks_of(found->inputs) / blocks_of(found->outputs);
  const auto parts = std::bit_ceil(
      static_cast<uint32_t>(std::ceil(std::min(wanted, tiles / kFewestTilesInAPart))));

  const Value incoming = with_dense_end(r, dot.operands[1], found->partners_of(found->images));
  const Values operands = {found->input(r, 2), found->in_whole_tiles(r, incoming, 2, 0)};
  const Shape kernel = {found->outputs, 3, 3, found->inputs};
  const Value partial = r.append_one(WinogradGradient{}, operands, {kF32, join({parts}, kernel)});
  const Value sums = parts == 1 ? r.reshape(partial, kernel)
                                : r.reduce(ScalarOp::Add, partial, r.splat({kF32}), {0});
  return sorted_by(r, sums, join({6}, found->window));
}

}  // namespace tenon::optimize
