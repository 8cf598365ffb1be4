// What the language knows of its vars and axes. Only TemporarySymbols are ever forgotten, so a Dim
// alone says what it ranges over.
#pragma once

#include "kernel/types.h"
#include "support/diagnostics.h"
#include "support/facts.h"

namespace tenon::kernel {

struct SymbolInfo {
  enum Role : uint8_t { Size, Counter, Reduction, Data /* an index that was read */ };

  std::string name;
  Role role;
  Dim begin, end;
  Type type = Int(32);
  Location location;
};

// A Size symbol for a size, and otherwise an Axis symbol.
Symbol declare(SymbolInfo info);
const SymbolInfo& info(Symbol symbol);
inline Symbol symbol_of(const Axis& axis) { return {Symbol::Axis, axis.id}; }

// A counter of the type that its ends need.
Symbol declare_counter(const std::string& name, SymbolInfo::Role role, const Dim& begin,
                       const Dim& end, const Location& location = {});

// The symbols of these Dims and of their ranges, in order.
std::vector<Symbol> reached_symbols(const std::vector<Dim>& dims);
// That each of those is in its range.
std::vector<Dim> declared_ranges(const std::vector<Dim>& dims);
Facts facts_from(const std::vector<Dim>& nonnegative);

using Substitution = std::map<Symbol, Dim>;
Dim substitute(const Dim& dim, const Substitution& values);
std::vector<Dim> substitute(std::vector<Dim> dims, const Substitution& values);

// A multiple of a quotient that, with other terms, makes a remainder: the atom, and how many times.
std::optional<std::pair<const Atom*, int64_t>> find_remainder(const Dim& dim);

// A condition is a Dim that is at least zero when it holds, so that `min` is "and".
inline Dim negation(const Dim& condition) { return -condition - 1; }
std::vector<Dim> conjuncts(const Dim& condition);

}  // namespace tenon::kernel
