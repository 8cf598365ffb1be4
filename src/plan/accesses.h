// What one point of a loop nest reads, writes and costs. Graph fusions and stages of the kernel
// language both describe themselves this way. Indices are in terms of the domain's axes.
#pragma once

#include "plan/cost_model.h"

namespace tenon::plan {

struct Accesses {
  struct Position {
    Dim offset;  // in elements from the start of a buffer
    bool is_write = false;
    bool is_window = false;  // some index into the tensor is more than one axis
  };

  Shape domain;
  Axes inner;  // those that a reduction passes over
  Facts facts;
  int vector_bytes = 0;

  std::vector<Position> positions;
  std::vector<Dim> counters;  // indices that become data or conditions
  // Nonnegative wherever a read falls within its padding's edges, or in the main one of its pieces.
  std::vector<Dim> edges;
  // For each tensor that is read in several places: those places.
  std::vector<std::vector<Index>> stencils;
  bool is_indirect = false;  // whether data moves some position
  double arithmetic = 0;
  double narrow_arithmetic = 0;  // the part of that which is known to be on 32 bits or fewer
  int widest_bytes = 1;

  void note_width(ElementType element);

  // For one point.
  double work() const { return arithmetic + static_cast<double>(positions.size()); }
  // The same, if points along `along` go in vectors that are `filled` lanes full on average.
  double vector_work(int along, double filled) const;
  // How many points fit in a register, for the bulk of the work.
  int lanes() const;

  // Whether some access is dense along `dense`, and leaps along `leaping`.
  bool is_transposed(int dense, int leaping) const;

  // How many of the elements that change along an axis are also read by the next point.
  int64_t shared_reads(int along) const;

  // Whether a step along `outer` is, to every access, the same as `size` steps along `along`.
  bool continues(int outer, int along, const Dim& size) const;
};

}  // namespace tenon::plan
