// Reading a tensor between its elements. Element i lies at the coordinate i. Formats differ in
// where their samples lie, and in how that is rounded, so the coordinates are the importer's.
#pragma once

#include "import/common/expr.h"

namespace tenon::importing {

// An element that each sample takes in along one axis. The position is a whole float.
struct Tap {
  Expr position, weight;
};
using Taps = std::vector<Tap>;

struct Filter {
  bool is_cubic = false;          // or else linear
  double sharpness = -0.75;       // of a cubic: its slope at a distance of 1
  bool excludes_outside = false;  // or else the first and last elements go on for ever

  int radius() const { return is_cubic ? 2 : 1; }
  Expr weight(Expr distance) const;
};

Expr is_outside(Expr position, const Dim& size);

// Two taps, which share the last element evenly, for coordinates that are within the axis.
Taps linear_taps(Expr at, const Dim& size);
// As many as the filter reaches, with weights that add up to 1.
Taps filter_taps(Expr at, const Dim& size, const Filter& filter);

// Stretches the filter where `scale` is below 1. It then takes `reach` elements on each side, which
// lie along a second axis of the one tap.
Taps antialiased_taps(Expr at, const Dim& size, const Filter& filter, Expr scale, const Dim& reach);

// Resizes one axis, along which the taps run. Integers give f32.
Expr blend(Expr x, int along, const Taps& taps);
// Its transpose: adds each sample's shares to the elements, of which there are `size`.
Expr spread(Expr samples, int along, const Taps& taps, const Dim& size);

// A grid spans an axis from -1 to 1: from the middles of its end elements if it `aligns`, or else
// from their outer edges. Those are also the mirrors of a reflection.
Expr grid_coordinates(Expr unit, const Dim& size, bool aligns);
Expr reflected(Expr at, const Dim& size, bool aligns);
// Maps the points of such a grid by matrices, which are [batch, axes, axes + 1]. The result is
// [batch, grid..., axes]. A point's coordinates go from the last axis to the first.
Expr affine_grid(Expr matrices, const Shape& grid, bool aligns);
// The taps around a point, which may lie anywhere.
Taps point_taps(Expr at, const Filter& filter);

// Samples x, which is [batch, channels, spatial...], at points. There are taps for each spatial
// axis, all [batch, points...], and the result is [batch, channels, points...].
Expr sample_points(Expr x, const std::vector<Taps>& taps, bool is_zero_outside);

// With many channels it is quicker to read whole pixels, from a tensor that has the channels last.
// There are positions for each axis but the channels', all of one shape. The channels follow that.
Expr pixels_at(Expr pixels, const Exprs& positions);
// For each way to choose a tap along every spatial axis, the pixels there times the taps' weights.
Exprs weighted_pixels(Expr pixels, Expr images, const std::vector<Taps>& taps);

}  // namespace tenon::importing
