#include <algorithm>
#include <cmath>

#include "codegen/hls/expressions.h"

namespace tenon::kernel::hls {
namespace {

// A bound on the size of the Dim, and of every part of it.
double magnitude(const Dim& dim, const Facts& facts) {
  double sum = std::abs(static_cast<double>(dim.offset()));
  for (const Dim::Term& term : dim.terms()) {
    double product = std::abs(static_cast<double>(term.coefficient));
    for (const Atom* atom : term.monomial->atoms) {
      const Interval values = facts.interval(Dim(atom));
      product *= std::max({1.0, std::abs(static_cast<double>(values.low)),
                           std::abs(static_cast<double>(values.high))});
      sum = std::max({sum, magnitude(atom->lhs, facts), magnitude(atom->rhs, facts)});
    }
    sum += product;
  }
  return sum;
}

}  // namespace

void Code::line(const std::string& words) {
  text +=
      (words.starts_with('#') || words.empty() ? "" : std::string(2 * depth, ' ')) + words + "\n";
}

void Code::block(const std::string& head, const std::function<void()>& body,
                 const std::string& tail) {
  if (!head.empty()) line(head + " {");
  const std::set<std::string> outer = names;
  ++depth;
  body();
  --depth;
  names = outer;
  line(tail);
}

void Code::loop(Symbol symbol, const std::string& wish, const Dim& begin, const Dim& end,
                const std::string& label, const std::function<void()>& body) {
  const std::string name = spelling.symbols[symbol] = claim(wish);
  const bool is_long = std::max(magnitude(begin, facts), magnitude(end, facts)) > INT32_MAX;
  const std::string head =
      fmt::format("{0}for ({1} {2} = {3}; {2} < {4}; ++{2})", label.empty() ? "" : label + ": ",
                  is_long ? "long long" : "int", name, index(begin), index(end));
  const Facts::Scope scope(facts);
  facts.assume_in_range(symbol, begin, end);
  block(head, body);
  names.erase(name);
}

std::string Code::type(const Type& type) {
  widest_bits = std::max(widest_bits, type.bits);
  return cpp_type(type);
}

Spelling Code::spelling_for(const Dim& dim) const {
  Spelling own = {.is_cpp = true};
  const bool is_long = magnitude(dim, facts) > INT32_MAX;
  for (const Symbol symbol : dim.symbols())
    own.symbols[symbol] = (is_long ? "(long long)" : "") + spelling.symbols.at(symbol);
  return own;
}

std::string Code::index(const Dim& dim) const {
  return spell(facts.simplify(dim), spelling_for(dim));
}
std::string Code::condition(const Dim& nonnegative) const {
  return spell_condition(nonnegative, spelling_for(nonnegative));
}

}  // namespace tenon::kernel::hls
