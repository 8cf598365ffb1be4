// Loop nests: which axes merge, which one goes in vectors, and how they divide into tiles.
#pragma once

#include "lower/accesses.h"

namespace tenon::lower {

// A tile does about this many simple scalar operations: far more than handing it to a thread costs.
inline constexpr double kTileWork = 131072;

// Counted in vectors. It starts before the end of the indices, and may reach past it.
struct VectorRange {
  Dim first;
  int64_t count;
};

// Runs `body` for each index below `size`, a vector at a time. The last may be partly active.
void for_each_vector(Kernel& k, const Dim& size, int lanes, const Kernel::IndexedBody& body,
                     const std::optional<VectorRange>& range = {});

class Nest {
 public:
  using PointBody = std::function<void(const Index&)>;

  struct Level {
    Axes axes;  // merged, outermost first
    Dim size;
    bool is_ordered = false;  // its steps are taken one by one, on one thread
    int lanes = 1;
    int64_t steps_per_tile = 0;  // or 0, if each tile takes them all
    bool is_strip = false;       // a tile takes a few cache lines of it, and no more
    int jam_factor = 1;          // points that share their loads, in the innermost loop

    Dim steps() const { return ceil_div(size, lanes * jam_factor); }
    Dim tiles() const { return steps_per_tile > 0 ? ceil_div(steps(), steps_per_tile) : 1; }
  };

  struct Choice {
    size_t level;
    double work;  // for each point
  };

  // A level for each axis of a shape.
  explicit Nest(const Shape& domain);
  // Over some axes of a domain. Short ones merge where the accesses allow.
  Nest(const Accesses& accesses, const Axes& axes, const Axes& ordered = {});

  // The level that is best run in vectors, if any may be.
  std::optional<Choice> best_vector_level(const Accesses& accesses) const;
  void vectorize(size_t level, int lanes);
  // Takes the best level, with enough lanes to hide the loop's own cost. A transpose is blocked.
  void vectorize(const Accesses& accesses);
  // For a stencil: each step of the vectorized level takes several rows.
  void unroll_and_jam_rows(const Accesses& accesses);
  Axes axes() const;  // outermost first
  int lanes() const;
  Dim steps() const;

  // Decides the tiles, and returns their number.
  Dim divide(double work_per_point);

  // Visits all points. Axes outside the nest keep their entries of `origin`.
  void run(Kernel& k, const Index& origin, const PointBody& body) const;
  void run_tile(Kernel& k, const Dim& tile, const PointBody& body) const;
  // Makes the nest's tiles the kernel's.
  void run_in_parallel(Kernel& k, double work_per_point, const PointBody& body);

 private:
  void run_levels(Kernel& k, size_t depth, const Index& tile, Index point,
                  const PointBody& body) const;

  Shape domain_;
  std::vector<Level> levels_;
};

}  // namespace tenon::lower
