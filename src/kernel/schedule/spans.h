// Bounds inference: symbolic intervals of indices over loops.
#pragma once

#include "kernel/statement.h"

namespace tenon::kernel {

// Both ends are included.
struct Span {
  Dim low, high;
  Dim extent() const { return high - low + 1; }
  bool depends_on(Symbol symbol) const { return low.depends_on(symbol) || high.depends_on(symbol); }
};
using Box = std::vector<Span>;

// A place in a loop nest.
struct Context {
  Facts facts;
  std::vector<Access::Binder> binders;

  void enter(const Statement& statement);
  bool proves(const Dim& nonnegative) const;

  // A bound on `dim` wherever this place is reached, which mentions only sizes.
  Dim most(const Dim& dim) const;
};

// What `span` covers as the binders run.
Span hull_over(Span span, std::span<const Access::Binder> binders, const Facts& facts);

// The least box that these find, holding all that the accesses touch.
Box touched_box(const std::vector<Access>& accesses, const Facts& facts);
Box hull(const Box& a, const Box& b, const Facts& facts);
Box within_shape(Box box, const Shape& shape, const Facts& facts);

}  // namespace tenon::kernel
