#include "import/common/sizes.h"

#include <algorithm>
#include <ranges>

namespace tenon::importing {

void Sizes::add_dimension(Symbol symbol) {
  dimensions_.insert(symbol);
  facts_.assume_nonnegative(symbol);
}

bool Sizes::require_nonnegative(const Dim& dim, const Complain& complain) {
  if (dim.is_constant()) return dim.offset() >= 0;
  if (facts_.proves_nonnegative(dim)) return true;
  if (facts_.proves_nonnegative(-dim - 1)) return false;
  if (std::ranges::count(checks_, dim, &graph::EntryCheck::nonnegative) > 0) return true;

  // Conditions arrive as minima and maxima of their comparisons. Taken apart, they are linear.
  const Atom* atom = dim.last_atom();
  const auto [slope, rest] = dim.split_multiples(Dim(atom));
  if ((atom->kind == Atom::Min || atom->kind == Atom::Max) && slope.is_constant()) {
    const Dim a = rest + slope * atom->lhs;
    const Dim b = rest + slope * atom->rhs;
    if ((atom->kind == Atom::Min) == (slope.offset() > 0)) {
      return require_nonnegative(a, complain) && require_nonnegative(b, complain);
    }
    if (facts_.proves_nonnegative(-a - 1)) return require_nonnegative(b, complain);
    if (facts_.proves_nonnegative(-b - 1)) return require_nonnegative(a, complain);
  }

  auto [message, details, is_assumption] = complain();
  use(dim);
  for (const Dim& detail : details) use(detail);
  checks_.push_back({dim, std::move(message), std::move(details), is_assumption});
  if (facts_.proves_nonnegative(-dim)) solve(resolve(dim));
  facts_.assume_nonnegative(dim);
  return true;
}

void Sizes::use(const Dim& dim) {
  for (const Symbol symbol : dim.symbols()) used_.insert(symbol);
}

Dim Sizes::resolve(const Dim& dim) const {
  return dim.substitute([&](Symbol symbol) {
    const auto found = solutions_.find(symbol);
    return found == solutions_.end() ? std::nullopt : std::optional(found->second);
  });
}

void Sizes::resolve(std::vector<graph::Port>& inputs,
                    std::vector<graph::SizeBinding>& symbols) const {
  for (graph::Port& port : inputs) {
    for (Dim& size : port.shape) size = resolve(size);
  }
  std::erase_if(symbols, [&](const auto& size) { return solutions_.contains(size.symbol); });
}

// The last dimension that can go does, so that the first input to have a size names it.
void Sizes::solve(const Dim& zero) {
  if (zero.is_constant()) return;
  const auto [reduced, remainder] = zero.split_multiples(zero.content());
  if (remainder != 0) return;
  const std::vector<Symbol> symbols = reduced.symbols();
  if (std::ranges::any_of(symbols, [&](Symbol each) { return measured_.contains(each); })) return;
  for (const Symbol symbol : std::views::reverse(symbols)) {
    const std::optional<Dim> stride = reduced.stride(symbol);
    if (!dimensions_.contains(symbol) || !stride || (*stride != 1 && *stride != -1)) continue;
    const Dim solution = symbol - *stride * reduced;
    for (auto& [solved, value] : solutions_) value = value.substitute(symbol, solution);
    solutions_[symbol] = solution;
    return;
  }
}

}  // namespace tenon::importing
