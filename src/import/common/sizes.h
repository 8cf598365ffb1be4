// What the ops of one entry require of its symbolic sizes.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace tenon::importing {

// An entry is imported in rounds, each with what the one before has found of its inputs' sizes.
// A round finds nearly every equality between dimensions. Any that are left stay entry checks.
constexpr int kMaxRounds = 4;

class Sizes {
 public:
  // What to tell a caller whose inputs break a requirement.
  struct Complaint {
    std::string message;
    std::vector<Dim> details;
    bool is_assumption = false;
  };
  using Complain = std::function<Complaint()>;

  // A dimension of an input, which an equality may turn out to determine.
  void add_dimension(Symbol symbol);
  // A size that is known only once part of the program has run, and so determines no input.
  void add_measured(Symbol symbol) { measured_.insert(symbol); }
  void assume_nonnegative(const Dim& dim) { facts_.assume_nonnegative(dim); }

  // Makes `dim >= 0` an entry check, unless it is already known. False if it cannot hold.
  bool require_nonnegative(const Dim& dim, const Complain& complain);

  // Records that the generated code depends on these symbols.
  void use(const Dim& dim);
  bool is_used(Symbol symbol) const { return used_.contains(symbol); }

  const Facts& facts() const { return facts_; }
  const std::vector<graph::EntryCheck>& checks() const { return checks_; }

  // The dimensions that the requirements determine, in terms of the remaining symbols.
  const std::map<Symbol, Dim>& solutions() const { return solutions_; }
  Dim resolve(const Dim& dim) const;
  // Puts the solutions into the inputs' shapes, and drops the symbols that they replace.
  void resolve(std::vector<graph::Port>& inputs, std::vector<graph::SizeBinding>& symbols) const;

 private:
  void solve(const Dim& zero);

  Facts facts_;
  std::set<Symbol> dimensions_;
  std::set<Symbol> measured_;
  std::set<Symbol> used_;
  std::map<Symbol, Dim> solutions_;
  std::vector<graph::EntryCheck> checks_;
};

}  // namespace tenon::importing
