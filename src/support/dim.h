// Symbolic integers: tensor sizes, index maps and loop indices are all this one type.
//
// A Dim is a polynomial in normal form over atoms: symbols, floor divisions, minima and maxima.
// `mod` is written with floor division, so splitting an index and joining it again cancels by
// plain arithmetic. Atoms are interned, and ordered by structure, never by address. A pointer to an
// atom or a monomial is good while some Dim holds it.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenon {

// Symbols are ordered from the outermost scope to the innermost.
struct Symbol {
  enum Kind : uint8_t {
    Size,  // s0: known when a function is entered; numbered across the module
    Axis,  // d0: the position along an axis, in an index map
    Loop,  // i0: a loop counter or an index taken from data; numbered within a loop-IR function
    Lane,  // lane: the position within a vector
  };

  Kind kind = Size;
  uint32_t index = 0;

  friend auto operator<=>(Symbol, Symbol) = default;
};

inline constexpr Symbol kLane = {Symbol::Lane, 0};

struct Atom;
struct Monomial;

class Dim {
 public:
  struct Term {
    int64_t coefficient;
    const Monomial* monomial;
    friend bool operator==(const Term&, const Term&) = default;
  };

  Dim() = default;
  Dim(std::integral auto constant) : offset_(static_cast<int64_t>(constant)) {}
  Dim(Symbol symbol);
  explicit Dim(const Atom* atom);
  explicit Dim(Term term) { terms_.push_back(term); }

  // The value is offset() plus the sum of terms().
  int64_t offset() const { return offset_; }
  std::span<const Term> terms() const { return terms_.list; }

  bool is_constant() const { return terms_.list.empty(); }
  std::optional<int64_t> constant() const;
  std::optional<Symbol> symbol() const;  // if it is one symbol and nothing more

  bool depends_on(Symbol symbol) const;
  std::vector<Symbol> symbols() const;  // in order
  bool is_polynomial() const;           // has no division, minimum or maximum
  int64_t complexity() const;           // the number of atoms, written out as a tree

  // The outermost atom that is last in the order, and so holds the innermost symbol; or null.
  const Atom* last_atom() const;
  int64_t content() const;  // the greatest common divisor of the terms' coefficients

  // Returns q and r of `q * factor + r`, where q takes each term that the factor divides. The
  // factor is a positive constant or one positive term.
  std::pair<Dim, Dim> split_multiples(const Dim& factor) const;

  // If this is `stride * symbol + rest` and neither part depends on the symbol: the stride.
  std::optional<Dim> stride(Symbol symbol) const;

  // Replaces all symbols at once. The function returns nothing for a symbol that stays.
  Dim substitute(const std::function<std::optional<Dim>(Symbol)>& replacement) const;
  Dim substitute(Symbol symbol, const Dim& replacement) const;

  // Rebuilds the polynomial from the image of each of its outermost atoms.
  Dim map_atoms(const std::function<Dim(const Atom*)>& image) const;

  int64_t evaluate(const std::function<int64_t(Symbol)>& value) const;

  size_t hash() const;

  // Arithmetic throws Overflow.
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);

  // Both compare structure. For what holds of the values, ask Facts.
  friend bool operator==(const Dim&, const Dim&) = default;
  friend std::strong_ordering structural_order(const Dim& a, const Dim& b);

 private:
  // Holds a reference to each of its monomials.
  struct Terms {
    Terms() = default;
    Terms(const Terms& other);
    Terms(Terms&& other) noexcept = default;
    Terms& operator=(Terms other) noexcept {
      list.swap(other.list);
      return *this;
    }
    ~Terms() {
      if (!list.empty()) release();
    }
    void push_back(Term term);
    void release();
    bool operator==(const Terms&) const = default;

    std::vector<Term> list;
  };

  int64_t offset_ = 0;
  Terms terms_;
};

struct Atom {
  enum Kind : uint8_t { Variable, FloorDiv, Min, Max };

  Kind kind;
  Symbol symbol;  // the variable, or else the innermost symbol of the operands
  Dim lhs, rhs;
  int64_t complexity = 1;
  mutable uint64_t references = 0;
};

struct Monomial {
  std::vector<const Atom*> atoms;  // ordered, with repeats for powers
  bool is_symbol = false;          // those are few, and are kept for good
  mutable uint64_t references = 0;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);
inline Dim operator-(const Dim& a) { return a * -1; }
inline Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

// A divisor below 1 divides as 1, so that nothing traps. So b / b is not always 1, and it takes
// Facts to cancel a divisor that is not a constant.
Dim floor_div(const Dim& a, const Dim& b);
inline Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + b - 1, b); }
inline Dim mod(const Dim& a, const Dim& b) { return a - b * floor_div(a, b); }

Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);

// An atom of this kind over other operands.
Dim combine(Atom::Kind kind, const Dim& a, const Dim& b);

// For example "2*s0 + div(i1 + 7, 8) - min(lane, s0)".
std::string to_string(const Dim& dim);
std::string to_string(Symbol symbol);

// While one lives, its thread prints symbols as a user's program names them.
class SymbolNames {
 public:
  SymbolNames();
  SymbolNames(const SymbolNames&) = delete;
  ~SymbolNames();

  std::map<Symbol, std::string> names;

 private:
  const SymbolNames* outer_;
};

}  // namespace tenon

template <>
struct std::hash<tenon::Dim> {
  size_t operator()(const tenon::Dim& dim) const { return dim.hash(); }
};
