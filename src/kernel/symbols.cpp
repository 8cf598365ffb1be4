#include "kernel/symbols.h"

#include <array>
#include <exception>
#include <set>
#include <unordered_map>
#include <utility>

#include "kernel/range.h"
#include "kernel/temporary_symbols.h"
#include "support/fork_safe_mutex.h"

namespace tenon::kernel {
namespace {

struct Registry {
  ForkSafeMutex<Registry> mutex;
  std::array<std::unordered_map<uint32_t, SymbolInfo>, 2> by_kind;
  std::array<uint32_t, 2> counts{};  // no index is used again, since their order is that of scopes
};

thread_local std::vector<Symbol>* temporaries = nullptr;

Registry& registry() {
  static auto* const all = new Registry;
  return *all;
}

void reach(const Dim& dim, std::set<Symbol>& reached) {
  for (const Symbol symbol : dim.symbols()) {
    if (symbol.kind > Symbol::Axis || !reached.insert(symbol).second) continue;
    reach(info(symbol).begin, reached);
    reach(info(symbol).end, reached);
  }
}

}  // namespace

Symbol declare(SymbolInfo info) {
  const Symbol::Kind kind = info.role == SymbolInfo::Size ? Symbol::Size : Symbol::Axis;
  const std::scoped_lock lock(registry().mutex);
  const Symbol symbol = {kind, registry().counts[kind]++};
  registry().by_kind[kind].emplace(symbol.index, std::move(info));
  if (temporaries != nullptr) temporaries->push_back(symbol);
  return symbol;
}

void TemporarySymbols::collect(const std::function<void()>& work) {
  struct Restore {
    std::vector<Symbol>* enclosing;
    ~Restore() { temporaries = enclosing; }
  } const restore = {std::exchange(temporaries, &symbols_)};
  work();
}

TemporarySymbols::~TemporarySymbols() {
  if (std::uncaught_exceptions() > 0) return;
  for (const Symbol symbol : symbols_) {
    std::unique_lock lock(registry().mutex);
    const auto forgotten = registry().by_kind[symbol.kind].extract(symbol.index);
    lock.unlock();  // its Dims take a lock of their own as they go
  }
}

const SymbolInfo& info(Symbol symbol) {
  const std::scoped_lock lock(registry().mutex);
  return registry().by_kind.at(symbol.kind).at(symbol.index);
}

Symbol declare_counter(const std::string& name, SymbolInfo::Role role, const Dim& begin,
                       const Dim& end, const Location& location) {
  const Facts facts = facts_from(declared_ranges({begin, end}));
  const bool is_small =
      Range(facts.interval(begin).low, facts.interval(end - 1).high).fits(Int(32));
  return declare({name, role, begin, end, Int(is_small ? 32 : 64), location});
}

std::vector<Symbol> reached_symbols(const std::vector<Dim>& dims) {
  std::set<Symbol> reached;
  for (const Dim& dim : dims) reach(dim, reached);
  return {reached.begin(), reached.end()};
}

std::vector<Dim> declared_ranges(const std::vector<Dim>& dims) {
  std::vector<Dim> ranges;
  for (const Symbol symbol : reached_symbols(dims)) {
    ranges.push_back(symbol - info(symbol).begin);
    ranges.push_back(info(symbol).end - 1 - symbol);
  }
  return ranges;
}

Facts facts_from(const std::vector<Dim>& nonnegative) {
  Facts facts;
  for (const Dim& dim : nonnegative) facts.assume_nonnegative(dim);
  return facts;
}

Dim substitute(const Dim& dim, const Substitution& values) {
  return dim.substitute([&](Symbol symbol) {
    const auto found = values.find(symbol);
    return found == values.end() ? std::nullopt : std::optional(found->second);
  });
}

std::vector<Dim> substitute(std::vector<Dim> dims, const Substitution& values) {
  for (Dim& dim : dims) dim = substitute(dim, values);
  return dims;
}

std::optional<std::pair<const Atom*, int64_t>> find_remainder(const Dim& dim) {
  for (const Dim::Term& term : dim.terms()) {
    for (const Atom* atom : term.monomial->atoms) {
      if (atom->kind != Atom::FloorDiv || atom->rhs.terms().size() + (atom->rhs.offset() != 0) > 1)
        continue;
      const Dim product = atom->rhs * Dim(atom);
      if (product.terms().size() != 1 || product.terms()[0].monomial != term.monomial) continue;
      const int64_t times = -term.coefficient / product.terms()[0].coefficient;
      const Dim rest = dim - times * (atom->lhs - product);
      if (times != 0 && rest.complexity() < dim.complexity() - Dim(term).complexity())
        return std::pair(atom, times);
    }
  }
  return std::nullopt;
}

std::vector<Dim> conjuncts(const Dim& condition) {
  for (const Dim::Term& term : condition.terms()) {
    const Atom& atom = *term.monomial->atoms[0];
    const Atom::Kind both = term.coefficient > 0 ? Atom::Min : Atom::Max;
    if (term.monomial->atoms.size() > 1 || atom.kind != both) continue;
    const Dim rest = condition - Dim(term);
    return join(conjuncts(rest + term.coefficient * atom.lhs),
                conjuncts(rest + term.coefficient * atom.rhs));
  }
  return {condition};
}

}  // namespace tenon::kernel
