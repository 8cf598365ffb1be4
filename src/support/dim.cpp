#include "support/dim.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "support/checked.h"
#include "support/hash.h"
#include "support/interner.h"

namespace tenon {
namespace {

struct AtomTraits {
  size_t operator()(const Atom& a) const {
    const size_t head = size_t{a.symbol.index} << 16 | size_t{a.symbol.kind} << 8 | a.kind;
    return hash_combine(hash_combine(head, a.lhs.hash()), a.rhs.hash());
  }
  bool operator()(const Atom& a, const Atom& b) const {
    return a.kind == b.kind && a.symbol == b.symbol && a.lhs == b.lhs && a.rhs == b.rhs;
  }
};

struct MonomialTraits {
  size_t operator()(const Monomial& m) const {
    size_t hash = 0;
    for (const Atom* atom : m.atoms) hash = hash_combine(hash, std::hash<const Atom*>()(atom));
    return hash;
  }
  bool operator()(const Monomial& a, const Monomial& b) const { return a.atoms == b.atoms; }
};

// A Dim holds its monomials, a monomial its atoms, and an atom its operands.
struct Tables {
  Interner<Atom, AtomTraits> atoms;
  Interner<Monomial, MonomialTraits> monomials;
};

// Never destroyed, since a Dim may be.
Tables& tables() {
  static auto* const tables = new Tables;
  return *tables;
}

const Atom* intern(Atom atom) {
  return tables().atoms.intern(std::move(atom), [](const Atom&) {});
}

const Monomial* intern(Monomial monomial) {
  return tables().monomials.intern(std::move(monomial), [](const Monomial& made) {
    for (const Atom* atom : made.atoms) decltype(Tables::atoms)::retain(*atom);
  });
}

void retain(const Monomial& monomial) {
  if (!monomial.is_symbol) decltype(Tables::monomials)::retain(monomial);
}

void release(const Monomial& monomial) {
  if (monomial.is_symbol) return;
  if (const auto gone = tables().monomials.release(monomial)) {
    for (const Atom* atom : gone.value().atoms) tables().atoms.release(*atom);
  }
}

// Symbols are made all the time, so each thread remembers their monomials and skips the lock.
const Monomial* monomial(Symbol symbol) {
  thread_local std::array<std::vector<const Monomial*>, Symbol::Lane + 1> known;
  std::vector<const Monomial*>& of_kind = known[symbol.kind];
  if (symbol.index >= of_kind.size()) of_kind.resize(symbol.index + size_t{1});
  const Monomial*& found = of_kind[symbol.index];
  if (found == nullptr) found = intern(Monomial{{intern(Atom{Atom::Variable, symbol})}, true});
  return found;
}

// The atoms are in order.
Dim product_of(int64_t coefficient, std::vector<const Atom*> atoms) {
  if (atoms.empty()) return coefficient;
  if (atoms.size() == 1 && atoms[0]->kind == Atom::Variable)
    return Dim(Dim::Term{coefficient, monomial(atoms[0]->symbol)});
  const Monomial* made = intern(Monomial{std::move(atoms)});
  Dim product(Dim::Term{coefficient, made});
  release(*made);
  return product;
}

// An atom comes after every atom that it contains.
std::strong_ordering order(const Atom* a, const Atom* b) {
  if (a == b) return std::strong_ordering::equal;
  const auto key = [](const Atom* x) { return std::tuple(x->symbol, x->complexity, x->kind); };
  if (const auto by_key = key(a) <=> key(b); by_key != 0) return by_key;
  const auto by_lhs = structural_order(a->lhs, b->lhs);
  return by_lhs != 0 ? by_lhs : structural_order(a->rhs, b->rhs);
}

bool precedes(const Atom* a, const Atom* b) { return order(a, b) < 0; }

std::strong_ordering order(const Monomial* a, const Monomial* b) {
  if (a == b) return std::strong_ordering::equal;
  return std::lexicographical_compare_three_way(
      a->atoms.rbegin(), a->atoms.rend(), b->atoms.rbegin(), b->atoms.rend(),
      [](const Atom* x, const Atom* y) { return order(x, y); });
}

Dim make_atom(Atom::Kind kind, const Dim& a, const Dim& b) {
  Symbol innermost;
  for (const Dim* operand : {&a, &b}) {
    if (const Atom* last = operand->last_atom()) innermost = std::max(innermost, last->symbol);
  }
  const int64_t complexity = checked_add(1, checked_add(a.complexity(), b.complexity()));
  const Atom* made = intern(Atom{kind, innermost, a, b, complexity});
  Dim dim(made);
  tables().atoms.release(*made);
  return dim;
}

bool atom_depends_on(const Atom* atom, Symbol symbol) {
  if (atom->symbol == symbol) return true;
  return atom->symbol > symbol && (atom->lhs.depends_on(symbol) || atom->rhs.depends_on(symbol));
}

template <typename Predicate>
bool any_atom(const Dim& dim, Predicate predicate) {
  return std::ranges::any_of(dim.terms(), [&](const Dim::Term& term) {
    return std::ranges::any_of(term.monomial->atoms, predicate);
  });
}

Dim floor_div_by_constant(const Dim& dividend, int64_t divisor) {
  auto [quotient, rest] = dividend.split_multiples(divisor);
  if (rest.is_constant()) return quotient;
  if (const int64_t common = std::gcd(rest.content(), divisor); common > 1) {
    rest = rest.split_multiples(common).first;
    divisor /= common;
  }
  const Atom* inner = rest.last_atom();
  if (inner->kind == Atom::FloorDiv && inner->rhs.is_constant() &&
      rest == Dim(inner) + rest.offset()) {
    return quotient + floor_div(inner->lhs + inner->rhs * rest.offset(), inner->rhs * divisor);
  }
  return quotient + make_atom(Atom::FloorDiv, rest, divisor);
}

Dim extreme(Atom::Kind kind, const Dim& a, const Dim& b) {
  if (std::ranges::equal(a.terms(), b.terms())) {
    return (a.offset() < b.offset()) == (kind == Atom::Min) ? a : b;
  }
  // max(max(x, 0) - 2, 0) is max(x - 2, 0), so a chain of crops keeps one form.
  for (const auto& [bounded, bound] : {std::tie(a, b), std::tie(b, a)}) {
    const Atom* inner = bound.is_constant() ? bounded.last_atom() : nullptr;
    if (inner == nullptr || inner->kind != kind || !inner->rhs.is_constant()) continue;
    if (const Dim shift = bounded - Dim(inner); shift.is_constant())
      return extreme(kind, inner->lhs + shift, extreme(kind, inner->rhs + shift, bound));
  }
  return structural_order(a, b) > 0 ? make_atom(kind, a, b) : make_atom(kind, b, a);
}

thread_local const SymbolNames* innermost_names = nullptr;

std::string to_string(const Atom* atom) {
  constexpr std::array kNames = {"", "div", "min", "max"};
  if (atom->kind == Atom::Variable) return to_string(atom->symbol);
  return fmt::format("{}({}, {})", kNames[atom->kind], to_string(atom->lhs), to_string(atom->rhs));
}

}  // namespace

Dim::Terms::Terms(const Terms& other) : list(other.list) {
  for (const Term& term : list) retain(*term.monomial);
}

void Dim::Terms::push_back(Term term) {
  list.push_back(term);
  retain(*term.monomial);
}

void Dim::Terms::release() {
  for (const Term& term : list) tenon::release(*term.monomial);
}

Dim::Dim(Symbol symbol) : Dim(Term{1, monomial(symbol)}) {}

Dim::Dim(const Atom* atom)
    : Dim(atom->kind == Atom::Variable ? Dim(atom->symbol) : product_of(1, {atom})) {}

std::optional<int64_t> Dim::constant() const {
  return is_constant() ? std::optional(offset_) : std::nullopt;
}

std::optional<Symbol> Dim::symbol() const {
  if (offset_ != 0 || terms().size() != 1 || terms()[0].coefficient != 1) return std::nullopt;
  return complexity() == 1 ? std::optional(last_atom()->symbol) : std::nullopt;
}

const Atom* Dim::last_atom() const {
  return is_constant() ? nullptr : terms().back().monomial->atoms.back();
}

int64_t Dim::content() const {
  uint64_t common = 0;
  for (const Term& term : terms()) {
    const auto coefficient = static_cast<uint64_t>(term.coefficient);
    common = std::gcd(common, term.coefficient < 0 ? -coefficient : coefficient);
  }
  return static_cast<int64_t>(common == 1ULL << 63 ? common / 2 : common);
}

bool Dim::depends_on(Symbol symbol) const {
  return any_atom(*this, [&](const Atom* atom) { return atom_depends_on(atom, symbol); });
}

std::vector<Symbol> Dim::symbols() const {
  std::vector<Symbol> found;
  for (const Term& term : terms()) {
    for (const Atom* atom : term.monomial->atoms) {
      found.push_back(atom->symbol);
      std::ranges::copy(atom->lhs.symbols(), std::back_inserter(found));
      std::ranges::copy(atom->rhs.symbols(), std::back_inserter(found));
    }
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

bool Dim::is_polynomial() const {
  return !any_atom(*this, [](const Atom* atom) { return atom->kind != Atom::Variable; });
}

int64_t Dim::complexity() const {
  int64_t total = 0;
  for (const Term& term : terms()) {
    for (const Atom* atom : term.monomial->atoms) total = checked_add(total, atom->complexity);
  }
  return total;
}

std::pair<Dim, Dim> Dim::split_multiples(const Dim& factor) const {
  Dim quotient;
  Dim rest = offset_;
  if (factor.is_constant()) {
    quotient.offset_ = floor_divide(offset_, factor.offset_);
    rest.offset_ = offset_ % factor.offset_ + (offset_ % factor.offset_ < 0 ? factor.offset_ : 0);
    for (const Term& term : terms()) {
      if (term.coefficient % factor.offset_ == 0) {
        quotient.terms_.push_back({term.coefficient / factor.offset_, term.monomial});
      } else {
        rest.terms_.push_back(term);
      }
    }
    return {quotient, rest};
  }
  TENON_ASSERT(factor.terms().size() == 1 && factor.offset_ == 0);
  const auto& [coefficient, divisor] = factor.terms()[0];
  for (const Term& term : terms()) {
    const std::vector<const Atom*>& atoms = term.monomial->atoms;
    std::vector<const Atom*> left;
    std::ranges::set_difference(atoms, divisor->atoms, std::back_inserter(left), precedes);
    if (term.coefficient % coefficient != 0 ||
        left.size() + divisor->atoms.size() != atoms.size()) {
      rest.terms_.push_back(term);
      continue;
    }
    quotient = quotient + product_of(term.coefficient / coefficient, std::move(left));
  }
  return {quotient, rest};
}

std::optional<Dim> Dim::stride(Symbol symbol) const {
  const auto [multiples, rest] = split_multiples(symbol);
  if (multiples.depends_on(symbol) || rest.depends_on(symbol)) return std::nullopt;
  return multiples;
}

Dim Dim::map_atoms(const std::function<Dim(const Atom*)>& image) const {
  Dim sum = offset_;
  for (const Term& term : terms()) {
    Dim product = term.coefficient;
    for (const Atom* atom : term.monomial->atoms) product = product * image(atom);
    sum = sum + product;
  }
  return sum;
}

Dim Dim::substitute(const std::function<std::optional<Dim>(Symbol)>& replacement) const {
  if (const std::optional<Symbol> alone = symbol()) return replacement(*alone).value_or(*this);
  return map_atoms([&](const Atom* atom) {
    if (atom->kind == Atom::Variable) return replacement(atom->symbol).value_or(atom->symbol);
    return combine(atom->kind, atom->lhs.substitute(replacement),
                   atom->rhs.substitute(replacement));
  });
}

Dim Dim::substitute(Symbol symbol, const Dim& replacement) const {
  if (!depends_on(symbol)) return *this;
  return substitute(
      [&](Symbol s) { return s == symbol ? std::optional(replacement) : std::nullopt; });
}

int64_t Dim::evaluate(const std::function<int64_t(Symbol)>& value) const {
  const auto of_atom = [&](const Atom* atom) {
    if (atom->kind == Atom::Variable) return value(atom->symbol);
    const int64_t a = atom->lhs.evaluate(value);
    const int64_t b = atom->rhs.evaluate(value);
    if (atom->kind == Atom::FloorDiv) return floor_divide(a, std::max<int64_t>(b, 1));
    return atom->kind == Atom::Min ? std::min(a, b) : std::max(a, b);
  };
  int64_t sum = offset_;
  for (const Term& term : terms()) {
    int64_t product = term.coefficient;
    for (const Atom* atom : term.monomial->atoms)
      product = checked_multiply(product, of_atom(atom));
    sum = checked_add(sum, product);
  }
  return sum;
}

size_t Dim::hash() const {
  size_t hash = offset_;
  for (const Term& term : terms()) {
    hash = hash_combine(hash_combine(hash, std::hash<const Monomial*>()(term.monomial)),
                        term.coefficient);
  }
  return hash;
}

Dim operator+(const Dim& a, const Dim& b) {
  Dim sum = checked_add(a.offset_, b.offset_);
  sum.terms_.list.reserve(a.terms().size() + b.terms().size());
  auto x = a.terms().begin();
  auto y = b.terms().begin();
  while (x != a.terms().end() && y != b.terms().end()) {
    const auto first = order(x->monomial, y->monomial);
    if (first != 0) {
      sum.terms_.push_back(first < 0 ? *x++ : *y++);
      continue;
    }
    const int64_t coefficient = checked_add(x->coefficient, y->coefficient);
    if (coefficient != 0) sum.terms_.push_back({coefficient, x->monomial});
    ++x;
    ++y;
  }
  while (x != a.terms().end()) sum.terms_.push_back(*x++);
  while (y != b.terms().end()) sum.terms_.push_back(*y++);
  return sum;
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && !b.is_constant()) return b * a;
  Dim product;
  if (b.offset_ != 0) {
    product = a;
    product.offset_ = checked_multiply(a.offset_, b.offset_);
    for (Dim::Term& term : product.terms_.list) {
      term.coefficient = checked_multiply(term.coefficient, b.offset_);
    }
  }
  for (const Dim::Term& y : b.terms()) {
    product = product + Dim(y) * a.offset_;
    for (const Dim::Term& x : a.terms()) {
      std::vector<const Atom*> atoms;
      std::ranges::merge(x.monomial->atoms, y.monomial->atoms, std::back_inserter(atoms), precedes);
      const int64_t coefficient = checked_multiply(x.coefficient, y.coefficient);
      product = product + product_of(coefficient, std::move(atoms));
    }
  }
  return product;
}

std::strong_ordering structural_order(const Dim& a, const Dim& b) {
  const auto by_terms = std::lexicographical_compare_three_way(
      a.terms().rbegin(), a.terms().rend(), b.terms().rbegin(), b.terms().rend(),
      [](const Dim::Term& x, const Dim::Term& y) {
        const auto by_monomial = order(x.monomial, y.monomial);
        return by_monomial != 0 ? by_monomial : x.coefficient <=> y.coefficient;
      });
  return by_terms != 0 ? by_terms : a.offset_ <=> b.offset_;
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b.is_constant()) return b.offset() <= 1 ? a : floor_div_by_constant(a, b.offset());
  return a == 0 ? 0 : make_atom(Atom::FloorDiv, a, b);
}

Dim min(const Dim& a, const Dim& b) { return extreme(Atom::Min, a, b); }
Dim max(const Dim& a, const Dim& b) { return extreme(Atom::Max, a, b); }

Dim combine(Atom::Kind kind, const Dim& a, const Dim& b) {
  return kind == Atom::FloorDiv ? floor_div(a, b) : extreme(kind, a, b);
}

SymbolNames::SymbolNames() : outer_(std::exchange(innermost_names, this)) {}
SymbolNames::~SymbolNames() { innermost_names = outer_; }

std::string to_string(Symbol symbol) {
  if (innermost_names && innermost_names->names.contains(symbol))
    return innermost_names->names.at(symbol);
  return symbol == kLane ? "lane" : "sdi"[symbol.kind] + std::to_string(symbol.index);
}

std::string to_string(const Dim& dim) {
  std::string text;
  const auto add = [&](int64_t coefficient, std::span<const Atom* const> atoms) {
    std::string factors = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (factors == "1" && !atoms.empty()) factors.clear();
    for (const Atom* atom : atoms) factors += (factors.empty() ? "" : "*") + to_string(atom);
    if (coefficient < 0) text += text.empty() ? "-" : " - ";
    if (coefficient >= 0 && !text.empty()) text += " + ";
    text += factors;
  };
  for (const Dim::Term& term : dim.terms()) add(term.coefficient, term.monomial->atoms);
  if (dim.offset() != 0 || text.empty()) add(dim.offset(), {});
  return text;
}

}  // namespace tenon
