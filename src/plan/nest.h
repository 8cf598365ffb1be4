// Loop nests: which axes are joined, which one goes in vectors, and how they divide into tasks.
#pragma once

#include "plan/accesses.h"

namespace tenon::plan {

struct Nest {
  struct Level {
    Axes axes;  // joined, outermost first
    Dim size;
    bool is_ordered = false;  // its steps are taken one by one, on one thread
    int lanes = 1;
    int64_t steps_per_task = 0;  // or 0, if each task takes them all
    bool is_strip = false;       // a task takes a few cache lines of it, and no more
    int jam_factor = 1;          // points that share their loads, in the innermost loop
    int period = 1;              // vectors to a step, after which short rows line up again

    Dim steps() const { return ceil_div(size, lanes * jam_factor * period); }
    Dim tasks() const { return steps_per_task > 0 ? ceil_div(steps(), steps_per_task) : 1; }
  };

  struct Choice {
    size_t level;
    double work;  // for each point
  };

  Shape domain;
  std::vector<Level> levels;  // outermost first
  // Where these are all nonnegative, no access is near an edge. Such vectors get code of their own.
  std::vector<Dim> interior;

  Nest() = default;
  // A level for each axis of a shape, divided into tasks.
  Nest(Shape shape, double work_per_point);
  // Over some axes of a domain. Short ones are joined where the accesses allow.
  Nest(const Accesses& accesses, const Axes& axes, const Axes& ordered = {});

  // The level that is best run in vectors, if any may be.
  std::optional<Choice> best_vector_level(const Accesses& accesses) const;
  void vectorize(size_t level, int lanes);
  // Takes the best level, with enough lanes to hide the loop's own cost. A transpose is blocked.
  void vectorize(const Accesses& accesses);
  // Rows shorter than a vector or two run as one, if that leaves every store whole. Gives whether
  // so.
  bool join_short_rows(const Accesses& accesses);
  // For a stencil: each step of the vectorized level takes several rows.
  void unroll_and_jam_rows(const Accesses& accesses);
  void divide_into_tasks(double work_per_point);

  Axes axes() const;  // outermost first
  int lanes() const;
  Dim steps() const;
  Dim tasks() const;
};

// A whole plan for elementwise work, but for its tasks. Points along `ordered` go one by one.
Nest vectorized_map(Accesses accesses, const Axes& ordered = {});

// For example "d0: 128 by 4 to a task, d1 d2: 768 in 16 lanes".
std::string to_string(const Nest& nest);

}  // namespace tenon::plan
