// What a Reduce node does with its values.
#pragma once

#include "kernel/node.h"

namespace tenon::kernel {

struct Reduction {
  enum Kind : uint8_t { Sum, Min, Max, Custom };

  Kind kind;
  std::vector<Type> totals;
  std::optional<Type> declared;  // of a sum
  bool is_commutative = true;
  // The value is a product, which is added without being rounded. This is decided where the sum is
  // written, so that inlining cannot change a result.
  bool fuses_product = false;
  Exprs parameters, combined, identity;  // of a Custom; the totals' Parameters come first

  Exprs first_totals() const;
  Exprs next_totals(const Exprs& totals, const Exprs& values) const;
};

// A Reduce, whose totals' types are inferred from its values. `node` has all else.
Expr infer_reduce(Node node);
// One result of it.
Expr pick(const Expr& reduce, int number);

// Makes each sum only as wide as what reads it needs.
Exprs narrow_sums(const Exprs& roots);

// Replaces each Reduce with a Fold.
Exprs expand_reductions(const Exprs& roots);

// The Reduce whose loops a schedule can reach: the first that every element evaluates, over a box.
// If `axes` are given, it is over those.
std::optional<Expr> main_reduction(const Exprs& values, const std::vector<Symbol>& axes = {});

}  // namespace tenon::kernel
