// RoiAlign, MaxRoiPool and CropAndResize, which make a grid of bins of each region of an image.
// They work with the channels last, so that a sample is a run of neighbouring elements.
#include <array>

#include "import/common/control_flow.h"
#include "import/common/real_math.h"
#include "import/common/resampling.h"
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/spellings.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum ScalarOp;

// Up to this many samples of a bin are taken in one kernel, and more in a loop.
constexpr int64_t kMostUnrolledSamples = 4;
// A region that asks for more is thousands of times the size of any image, and would take hours.
constexpr int64_t kMostSamplesOfBin = 1 << 20;
// Of a bin that is read from an image whose channels come first.
constexpr int64_t kPixelsCopiedInTheTimeOfABin = 32;

// Some regions. Their corners are in pixels, as x1, y1, x2, y2.
struct Regions {
  Expr images, corners;

  Dim count() const { return images.size(0); }
  // Side 0 runs down the image, and side 1 across it.
  Expr start(int side) const { return index_along(corners, 1, 1 - side); }
  Expr end(int side) const { return index_along(corners, 1, 3 - side); }
};

class RegionPooler {
 public:
  RegionPooler(const Node& node, Expr pixels, Shape bins)
      : node_(node), pixels_(pixels), bins_(std::move(bins)) {}

  // Regions differ in how many samples they need, so each takes a step of a loop.
  Expr one_by_one(const Regions& all, const std::function<Expr(const Regions&)>& pool) const {
    const Shape shape = {all.count(), pixels_.size(3), bins_[0], bins_[1]};
    const Expr room = full(node_.builder, shape, 0, pixels_.element());
    return repeat(node_.builder, all.count(), {room}, [&](Expr i, const Exprs& state) {
      const auto own = [&](Expr x) { return insert_axis(take(x, 0, i), 0); };
      const Expr pooled = pool({own(all.images), own(all.corners)});
      return Exprs{put(state[0], 0, i, index_along(pooled, 0, 0))};
    })[0];
  }

  // With a `ratio` of 0, there is one region.
  Expr aligned(const Regions& regions, int64_t ratio) const {
    const bool takes_largest = caseless_choice(node_, "mode", {"avg", "max"}) == "max";
    const ScalarOp op = takes_largest ? Maximum : Add;
    const std::array sides = {aligned_side(regions, 0, ratio), aligned_side(regions, 1, ratio)};
    const auto sample = [&](Expr row, Expr column) {
      const Exprs terms =
          weighted_pixels(pixels_, over_bins(regions, regions.images),
                          {taps(regions, 0, sides[0], row), taps(regions, 1, sides[1], column)});
      return combined(op, terms);
    };
    const Expr count = sides[0].samples * sides[1].samples;
    if (ratio == 0) {
      node_.require_in_call(count <= kMostSamplesOfBin,
                            "has a region so large that a bin would take {} samples", {count});
    }
    Exprs samples;
    if (ratio > 0 && ratio * ratio <= kMostUnrolledSamples) {
      for (int64_t i = 0; i < ratio * ratio; ++i)
        samples.push_back(sample(count.like(i / ratio), count.like(i % ratio)));
    } else {
      samples = {over_grid(regions, op, sides[0].samples, sides[1].samples, sample)};
    }
    const Expr total = combined(op, samples);
    return move_axis(select(count > 0, takes_largest ? total : total / count, 0), 3, 1);
  }

  // Of one region. A bin that lies outside the image is 0.
  Expr largest(const Regions& region) const {
    const std::array sides = {whole_side(region, 0), whole_side(region, 1)};
    const auto pixel = [&](Expr row, Expr column) {
      const auto at = [&](int side, Expr step) {
        return over_bins(region, minimum(sides[side].first + step, sides[side].end - 1), side);
      };
      return pixels_at(pixels_, {over_bins(region, region.images), at(0, row), at(1, column)});
    };
    const auto size = [&](int side) { return sides[side].end - sides[side].first; };
    const auto longest = [&](int side) { return reduce(Maximum, size(side), {0, 1}); };
    const Expr best = over_grid(region, Maximum, longest(0), longest(1), pixel);
    const Expr has_pixels = over_bins(region, size(0) > 0, 0) & over_bins(region, size(1) > 0, 1);
    return move_axis(select(unreduce(has_pixels, best.shape(), {3}), best, 0), 3, 1);
  }

  // One sample for each bin. Here the corners are fractions of the image.
  Expr resized(const Regions& regions) const {
    const std::array at = {spread_evenly(regions, 0), spread_evenly(regions, 1)};
    const auto is_within = [&](int side) {
      const Expr last = number(at[side], length(side) - 1);
      return over_bins(regions, (at[side] >= 0) & (at[side] <= last), side);
    };
    const auto nearest = [&](int side) {
      return over_bins(regions, round_away(at[side]).to(kI32), side);
    };
    const auto around = [&](int side) {
      Taps taps = linear_taps(at[side], length(side));
      for (auto& [position, weight] : taps) {
        position = over_bins(regions, position.to(kI32), side);
        weight = over_bins(regions, weight, side);
      }
      return taps;
    };
    const Expr images = over_bins(regions, regions.images);
    const Expr samples =
        caseless_choice(node_, "mode", {"bilinear", "nearest"}) == "nearest"
            ? pixels_at(pixels_, {images, nearest(0), nearest(1)})
            : combined(Add, weighted_pixels(pixels_, images, {around(0), around(1)}));
    return move_axis(select(unreduce(is_within(0) & is_within(1), samples.shape(), {3}), samples,
                            node_.real("extrapolation_value", 0)),
                     3, 1);
  }

 private:
  // Along one side, each [regions, bins]. Every bin takes as many samples, which is a scalar.
  struct AlignedBins {
    Expr first, size, samples;
  };
  struct WholeBins {
    Expr first, end;
  };

  Dim length(int side) const { return pixels_.size(1 + side); }

  Expr along_side(Expr of_regions, int side) const {
    return broadcast(of_regions, {of_regions.size(0), bins_[side]}, {0});
  }
  Expr bin_numbers(Expr like) const {
    return iota(node_.builder, like.shape(), axis(1), like.element());
  }
  Expr over_bins(const Regions& regions, Expr x, int side = 0) const {
    return broadcast(x, join({regions.count()}, bins_),
                     x.rank() == 1 ? Axes{0} : Axes{0, 1 + side});
  }

  static Expr combined(ScalarOp op, const Exprs& terms) {
    Expr total = terms[0];
    for (const Expr& term : std::span(terms).subspan(1)) total = Expr::apply(op, {total, term});
    return total;
  }

  // The total of a sample for each row and column of a grid, whose sizes are data.
  Expr over_grid(const Regions& regions, ScalarOp op, Expr rows, Expr columns,
                 const std::function<Expr(Expr row, Expr column)>& sample) const {
    const Shape shape = {regions.count(), bins_[0], bins_[1], pixels_.size(3)};
    const Expr width = columns.to(kI64), count = rows.to(kI64) * width;
    return iterate(
        node_.builder, {broadcast_to(identity_of(op, pixels_), shape)},
        [&](Expr step, const Exprs&) { return step < count; },
        [&](Expr step, const Exprs& state) {
          const Expr row = (step / width).to(rows.element());
          return Exprs{combined(op, {state[0], sample(row, (step % width).to(rows.element()))})};
        })[0];
  }

  AlignedBins aligned_side(const Regions& regions, int side, int64_t ratio) const {
    const bool is_centered =
        node_.version >= 16 && node_.choice("coordinate_transformation_mode",
                                            {"half_pixel", "output_half_pixel"}) == "half_pixel";
    const double shift = is_centered ? 0.5 : 0;
    const Expr start = regions.start(side) - shift, extent = regions.end(side) - shift - start;
    const Expr size = (is_centered ? extent : maximum(extent, 1)) / number(start, bins_[side]);
    const Expr samples =
        ratio > 0 ? start.like(ratio) : reshape(select(size > 0, ceil(size), 0), {});
    const Expr sizes = along_side(size, side);
    return {along_side(start, side) + bin_numbers(sizes) * sizes, sizes, samples};
  }

  // A sample that is up to a pixel outside the image takes the edge, and one further out is 0.
  Taps taps(const Regions& regions, int side, const AlignedBins& bins, Expr step) const {
    const Expr at = bins.first + (step + 0.5) * bins.size / bins.samples;
    const Expr last = number(at, length(side) - 1), is_near = (at >= -1) & (at <= last + 1);
    const Expr within = select(is_near, maximum(minimum(at, last), 0), 0);
    const Expr low = floor(within), share = within - low;
    const auto tap = [&](Expr position, Expr weight) -> Tap {
      return {over_bins(regions, position.to(kI32), side),
              over_bins(regions, select(is_near, weight, 0), side)};
    };
    return {tap(low, 1 - share), tap(low + 1, share)};
  }

  // From corner to corner, so that a region of the whole image stays within it however steps are
  // rounded. A lone sample lies in the middle.
  Expr spread_evenly(const Regions& regions, int side) const {
    const Expr start = along_side(regions.start(side), side);
    const Expr end = along_side(regions.end(side), side), bin = bin_numbers(start);
    const Expr last = number(start, length(side) - 1), steps = number(start, bins_[side] - 1);
    const Expr at =
        select(bin == steps, end * last, start * last + bin * ((end - start) * last / steps));
    return select(steps == 0, (start + end) * 0.5 * last, at);
  }

  WholeBins whole_side(const Regions& region, int side) const {
    const Expr start = round_away(region.start(side));
    const Expr extent = maximum(round_away(region.end(side)) - start + 1, 1);
    const Expr size = along_side(extent / number(start, bins_[side]), side);
    const auto clipped = [&](Expr offset) {
      const Expr at = offset + along_side(start, side);
      return select(at > 0, minimum(at, number(at, length(side))), 0).to(kI32);
    };
    return {clipped(floor(bin_numbers(size) * size)),
            clipped(ceil((bin_numbers(size) + 1) * size))};
  }

  const Node& node_;
  Expr pixels_;
  Shape bins_;
};

Regions checked_regions(const Node& node, Expr images, Expr corners) {
  const Shape shape = node.input(0, 4).shape();
  require_all_within(node, images, 0, shape[0],
                     "has the batch index {}, which is out of range for a batch of {}");
  node.require_at_most(min(images.size(0), 1), min(shape[2], shape[3]),
                       "pools an image that has no pixels");
  return {images.to(kI32), corners * node.real("spatial_scale", 1)};
}

// A few regions are read from the image as it lies, and more from a copy with the channels last.
Exprs pooled(const Node& node, const Regions& regions, const Shape& bins,
             const std::function<Expr(const RegionPooler&)>& pool) {
  const Expr pixels = move_axis(node.input(0), 1, 3);
  const Dim spare = element_count(erased(pixels.shape(), 3)) -
                    regions.count() * element_count(bins) * kPixelsCopiedInTheTimeOfABin;
  return branch(iota(node.builder, {}, spare) > 0, [&](bool are_few) {
    return Exprs{pool({node, are_few ? pixels : stored(pixels), bins})};
  });
}

Exprs roi_align(Node& node) {
  const Dim count = node.input(1, 2).size(0);
  const Regions regions = checked_regions(node, node.conform(node.indices(2), {count}),
                                          node.input_of_shape(1, {count, 4}));
  const int64_t ratio = node.integer("sampling_ratio", 0);
  node.require(ratio >= 0 && ratio <= kMostSamplesOfBin / std::max<int64_t>(ratio, 1),
               "has the sampling_ratio {}", ratio);
  const Shape bins = {node.positive("output_height", 1), node.positive("output_width", 1)};
  return pooled(node, regions, bins, [&](const RegionPooler& pooler) {
    const auto align = [&](const Regions& some) { return pooler.aligned(some, ratio); };
    return ratio > 0 ? align(regions) : pooler.one_by_one(regions, align);
  });
}

Exprs max_roi_pool(Node& node) {
  static_cast<void>(node.attribute("pooled_shape"));
  const Expr rows = node.input_of_shape(1, {node.input(1, 2).size(0), 5});
  const Regions regions =
      checked_regions(node, index_along(rows, 1, 0).to(kI64), slice(rows, 1, 1, 4));
  return pooled(
      node, regions, node.integers("pooled_shape", 2, 1), [&](const RegionPooler& pooler) {
        return pooler.one_by_one(regions, [&](const Regions& one) { return pooler.largest(one); });
      });
}

Exprs crop_and_resize(Node& node) {
  const Dim count = node.input(1, 2).size(0);
  // It has y before x.
  const Expr points = reshape(node.input_of_shape(1, {count, 4}), {count, 2, 2});
  const Regions regions = checked_regions(node, node.conform(node.indices(2), {count}),
                                          reshape(flip(points, {2}), {count, 4}));
  const Shape bins = node.sizes(3);
  node.require(bins.size() == 2, "has a crop_size of {} numbers; expected 2", bins.size());
  for (const Dim& size : bins) node.require_at_most(1, size, "has the crop_size {1}");
  return pooled(node, regions, bins,
                [&](const RegionPooler& pooler) { return pooler.resized(regions); });
}

constexpr OpDefinition kRegionOps[] = {
    {"MaxRoiPool", max_roi_pool, 2, "pooled_shape spatial_scale", OpDefinition::WidenedFloats},
    {"RoiAlign", roi_align, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     OpDefinition::WidenedFloats},
    {"com.microsoft.CropAndResize", crop_and_resize, 4, "extrapolation_value mode",
     OpDefinition::WidenedFloats},
};

}  // namespace

OpFamily region_ops() { return kRegionOps; }

}  // namespace tenon::onnx
