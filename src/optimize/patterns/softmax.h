// One form for all the ways in which programs spell a softmax.
#pragma once

#include "optimize/patterns/element_tracer.h"

namespace tenon::optimize {

// That a Bool element has this value.
struct Condition {
  Element test;
  bool value;
  bool operator==(const Condition&) const = default;
};

// exp(logits - max(logits)) / sum(exp(logits - max(logits))), along the last axis of a space.
struct Softmax {
  // Why a quotient of exponentials may not be replaced by that form.
  enum Flaw : uint8_t {
    None,
    Inexact,  // it differs by more than rounding, as exp(x) / sum(exp(x)) does, which overflows
    Shared,   // it has a second user, and so has to be stored anyway
  };

  Element logits;
  Flaw flaw = None;
  bool guards_nan = false;  // a weight that is NaN counts as 0
  // A row is all zeros unless each of these holds somewhere along it.
  std::vector<Condition> guards;
};

struct Quotient {
  Element dividend, divisor;
};

// Of an element of the op's result, if that is a / b or a * (1 / b).
std::optional<Quotient> match_quotient(const ElementTracer& tracer, const graph::Op& op,
                                       const Index& index);

// The softmax that `weights` are, once they are divided by `divisor` if there is one. Without a
// flaw, the two agree but for rounding, and have their NaNs in the same rows.
std::optional<Softmax> match_softmax(const ElementTracer& tracer, const Element& weights,
                                     const std::optional<Element>& divisor,
                                     const graph::ValueMap<int>& uses);

}  // namespace tenon::optimize
