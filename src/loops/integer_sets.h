// Exact reasoning about affine inequalities, by isl. Products of symbols, and divisions by them,
// are taken as unknowns, which only adds points. Each question gives up after a fixed amount of
// work.
#pragma once

#include <map>
#include <optional>

#include "support/facts.h"

namespace tenon::loops {

// Whether no integers satisfy the facts and make `goal` negative: the prover's second opinion.
bool isl_proves_nonnegative(const Facts& facts, const Dim& goal);

// Whether no integers make all of these at least zero.
bool isl_proves_empty(const std::vector<Dim>& nonnegative);

// Values of the symbols that do make them so: the least, taking the symbols in order, where there
// is a least.
using Point = std::map<Symbol, int64_t>;
std::optional<Point> isl_find_point(const std::vector<Dim>& nonnegative);

// Whether each point of `part` is one of `whole`, once both forget all but the `kept` symbols.
bool isl_proves_subset(const std::vector<Dim>& part, const std::vector<Dim>& whole,
                       const std::vector<Symbol>& kept);

}  // namespace tenon::loops
