// Positions that are worked out from data, or with powers of two, are i64 values. They become
// indices by being clamped, which changes none of them, and is all that the prover needs.
#pragma once

#include "lower/math/expr.h"

namespace tenon::lower::sorting {

using math::Expr;

inline Expr number(loops::Builder& b, const Dim& index) { return {b, b.index_value(index)}; }

inline Expr power_of_two(Expr exponent) {
  return compute(ScalarOp::ShiftLeft, exponent.like(1), exponent);
}

inline Dim within(Expr position, const Dim& low, const Dim& high) {
  return position.builder().bind_index(position.value(), low, high);
}

inline Dim within(loops::Builder& b, const Dim& index, const Dim& low, const Dim& high) {
  const bool is_plain = index.is_polynomial() && b.facts().proves_at_most(low, index) &&
                        b.facts().proves_at_most(index, high);
  return is_plain ? index : within(number(b, index), low, high);
}

inline Index moved(Index point, int along, const Dim& position) {
  point[along] = position;
  return point;
}

// A position that a loop moves.
class Cursor {
 public:
  explicit Cursor(Expr start) : b_(start.builder()), variable_(b_.variable(start.value())) {}

  Expr get() const { return {b_, b_.read(variable_)}; }
  void set(Expr position) const { b_.write(variable_, position.value()); }
  void while_below(Expr end, const loops::Builder::Body& body) const {
    b_.loop_while([&] { return (get() < end).value(); }, body);
  }

 private:
  loops::Builder& b_;
  loops::Variable variable_;
};

// The first position from `begin` at which `holds` does not, or else `end`, by bisection.
inline Expr partition_point(Expr begin, Expr end, const std::function<Expr(Expr)>& holds) {
  const Cursor low(begin), high(end);
  begin.builder().loop_while([&] { return (low.get() < high.get()).value(); },
                             [&] {
                               const Expr middle = (low.get() + high.get()) >> 1;
                               const Expr is_beyond = holds(middle);
                               low.set(select(is_beyond, middle + 1, low.get()));
                               high.set(select(is_beyond, high.get(), middle));
                             });
  return low.get();
}

}  // namespace tenon::lower::sorting
