// What is known about symbols, and what follows from it.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "support/shape.h"

namespace tenon {

// Both ends are included. The limits of int64_t stand for "unbounded".
struct Interval {
  static constexpr int64_t kNoLow = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kNoHigh = std::numeric_limits<int64_t>::max();

  int64_t low = kNoLow;
  int64_t high = kNoHigh;
};

// A stack of inequalities `dim >= 0`. Proofs are sound but not complete: they try intervals, then
// eliminate symbols from the innermost outward, within a fixed budget.
class Facts {
 public:
  void assume_nonnegative(const Dim& dim);
  void assume_in_range(Symbol symbol, const Dim& begin, const Dim& end);  // begin <= symbol < end
  void assume_axes_within(const Shape& shape);

  // Forgets, when it ends, all that was assumed while it lived.
  class Scope {
   public:
    explicit Scope(Facts& facts) : facts_(facts), size_(facts.facts_.size()) {}
    Scope(const Scope&) = delete;
    ~Scope() { facts_.facts_.resize(size_); }

   private:
    Facts& facts_;
    size_t size_;
  };

  bool proves_nonnegative(const Dim& dim) const;
  bool proves_at_most(const Dim& a, const Dim& b) const;
  bool proves_equal(const Dim& a, const Dim& b) const;
  Interval interval(const Dim& dim) const;

  // An equal Dim, without the divisions, minima and maxima that the facts decide.
  Dim simplify(const Dim& dim) const;
  std::vector<Dim> simplify(std::vector<Dim> dims) const;

  std::vector<Dim> inequalities() const;

 private:
  struct Fact {
    Dim nonnegative;
    const Atom* subject;  // its last atom
    int64_t slope;        // the subject's coefficient, or 0 if that is not a constant
    Interval bound;       // what that says of the subject
    uint64_t serial;      // stands for this fact and all that are below it
  };

  // Answers that have been worked out. Copies of these facts share them.
  struct Memo;
  uint64_t state_for(const Dim& dim) const;

  Interval interval(const Atom* atom) const;
  bool prove(const Dim& goal, int& budget) const;
  bool eliminate_last_atom(const Dim& goal, int& budget) const;
  Dim simplify_division(const Dim& dividend, const Dim& divisor) const;

  Dim simplify_atom(const Atom* atom) const;

  std::vector<Fact> facts_;
  std::shared_ptr<Memo> memo_;  // from the first fact on
};

}  // namespace tenon
