// What splits and fuses make of a band's axes.
#pragma once

#include "kernel/schedule/plan.h"
#include "kernel/schedule/spans.h"

namespace tenon::kernel {

struct BandShape {
  struct Constraint {
    Dim nonnegative;
    bool reduces;
  };

  std::map<Symbol, Span> spans;         // of every axis, as if no tail were cut
  Substitution values;                  // of every axis, in terms of the loops' counters
  std::vector<Constraint> constraints;  // which cut the tails
  std::map<Symbol, Dim> whole_counts;   // of an outer axis that is peeled
};

// `spans` has the axes that were written. `counters` stand for the loops that are left.
BandShape shape_band(const std::vector<Relation>& relations, std::map<Symbol, Span> spans,
                     const Substitution& counters, const Facts& facts);

// The spans that the axes were declared with.
std::map<Symbol, Span> declared_spans(const std::vector<Symbol>& axes);

// The other way round: the value of every axis, in terms of those that were written.
Substitution derive_loops(const std::vector<Relation>& relations, const std::vector<Symbol>& axes);

// The extents of the outer and the inner axis.
std::pair<Dim, Dim> split_extents(const Split& split, const Dim& extent);

}  // namespace tenon::kernel
