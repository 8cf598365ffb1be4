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

// These resize one axis, so coordinates and taps are vectors. Integers give f32.
Expr blend(Expr x, int along, const Taps& taps);
// Stretches the filter where `scale` is below 1. It then takes `reach` elements on each side.
Expr blend_antialiased(Expr x, int along, Expr at, const Filter& filter, Expr scale,
                       const Dim& reach);

// Samples x, which is [batch, channels, spatial...], at points. There are taps for each spatial
// axis, all [batch, points...], and the result is [batch, channels, points...].
Expr sample_points(Expr x, const std::vector<Taps>& taps, bool is_zero_outside);

}  // namespace tenon::importing
