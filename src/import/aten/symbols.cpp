#include "import/aten/symbols.h"

#include <fmt/ranges.h>

#include <set>

#include "import/aten/formulas.h"

namespace tenon::aten {

using namespace importing;

CheckedNode Symbols::checks_of(const std::string& subject) {
  return {builder_, sizes_, {builder_.location.file}, subject};
}

void Symbols::define(const std::string& name, const Dim& value) {
  define(name, value, "the size " + name);
}

void Symbols::define(const std::string& name, const Dim& value, const std::string& subject) {
  values_.emplace(name, value);
  const auto range = ranges_.find(name);
  if (range == ranges_.end()) return;
  const auto [low, high] = range->second;
  const CheckedNode checks = checks_of(subject);
  // Tracing takes a size to be 2 or more, but PyTorch itself lets a program run at 0 and 1.
  if (low && *low > -kBeyondAnySize)
    checks.require_at_most(*low == 2 ? 0 : *low, value, "is {1}; expected at least {0}");
  if (high && *high < kBeyondAnySize)
    checks.require_at_most(value, *high, "is {0}; expected at most {1}");
}

void Symbols::define_as_data(const std::string& name, Expr scalar) {
  if (is_outermost(builder_)) data_.emplace(name, scalar);
}

Dim Symbols::measure(const std::string& name, Expr scalar) {
  if (!is_outermost(builder_))
    fail({}, "a size depends on data inside a loop or a branch, where sizes must be known");
  return stages_.measure({scalar}, {name})[0];
}

Dim Symbols::evaluate(const syntax::Size& size) {
  if (const auto* number = std::get_if<int64_t>(&size)) return *number;
  const auto& formula = std::get<std::string>(size);
  if (const auto found = formulas_.find(formula); found != formulas_.end()) return found->second;
  const Dim value = read_sympy(formula, [&](const std::string& name) {
    if (!values_.contains(name)) {
      if (!data_.contains(name)) fail({}, "the size {} depends on data", name);
      define(name, measure(name, data_.at(name)));
    }
    return values_.at(name);
  });
  return formulas_[formula] = sizes_.facts().simplify(value);
}

std::optional<Dim> Symbols::known(const syntax::Size& size) {
  const auto* formula = std::get_if<std::string>(&size);
  if (formula && !formulas_.contains(*formula)) {
    try {
      read_sympy(*formula, [&](const std::string& name) {
        if (!values_.contains(name)) fail({}, "the size {} depends on data", name);
        return values_.at(name);
      });
    } catch (const Error&) {
      return std::nullopt;
    }
  }
  return evaluate(size);
}

std::optional<std::string> Symbols::undefined(const syntax::Size& size) const {
  constexpr std::string_view kStart = "Symbol('";
  const auto* formula = std::get_if<std::string>(&size);
  if (!formula || !formula->starts_with(kStart)) return std::nullopt;
  const std::string name =
      formula->substr(kStart.size(), formula->find('\'', kStart.size()) - kStart.size());
  return values_.contains(name) || data_.contains(name) ? std::nullopt : std::optional(name);
}

void Symbols::solve(const syntax::Size& size, const Dim& given, const std::string& subject) {
  constexpr Symbol kUnknown = {Symbol::Loop, 0};
  if (const std::optional<Dim> value = known(size)) {
    checks_of(subject).require_equal(given, *value, "is {0}; expected {1}");
    return;
  }
  std::set<std::string> unknown;
  const Dim formula = read_sympy(std::get<std::string>(size), [&](const std::string& name) {
    if (values_.contains(name)) return values_.at(name);
    unknown.insert(name);
    return Dim(kUnknown);
  });
  const int64_t slope = formula.stride(kUnknown).value_or(0).constant().value_or(0);
  if (unknown.size() != 1 || slope < 1)
    fail({}, "no input gives the size {} by itself", fmt::join(unknown, " or "));
  const Dim rest = formula - kUnknown * Dim(slope), value = floor_div(given - rest, slope);
  checks_of(subject).require_nonnegative(
      value * slope + rest - given, given, rest,
      fmt::format("is {{0}}; expected a multiple of {}{}", slope, rest == 0 ? "" : ", plus {1}"));
  const bool is_plain = slope == 1 && rest == 0;
  define(*unknown.begin(), value, is_plain ? subject : "the size behind " + subject);
}

}  // namespace tenon::aten
