#include "import/aten/formulas.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <map>
#include <utility>

#include "support/diagnostics.h"

namespace tenon::aten {
namespace {

constexpr int kMaxFormulaDepth = 64;
constexpr int64_t kMaxExponent = 8;
constexpr int64_t kMaxFormulaComplexity = 2000;
constexpr int kMaxFractionBits = 16;

// A float that is made from sizes is followed for as long as it is exact, so that ceil(n / 2) and
// int(n * 1.5) are Dims.
struct Ratio {
  Dim above, below = 1;

  bool is_exact() const {
    return below.is_constant() && std::has_single_bit(static_cast<uint64_t>(below.offset()));
  }
};

// Functions have SymPy's names.
class FormulaReader {
 protected:
  FormulaReader(std::string_view text, const LookUp& look_up)
      : rest_(text), look_up_(look_up), whole_(text) {}

  Dim finish(const Ratio& formula) const {
    require(rest_.empty());
    return whole_number(formula);
  }

  Ratio apply(std::string_view function, const Ratio& x) const {
    if (function == "Identity" || function == "ToFloat") return x;
    if (function == "Not") return {-whole_number(x) - 1};
    const Dim down = floor_div(x.above, x.below), up = -floor_div(-x.above, x.below);
    if (function == "FloorToInt" || function == "floor") return {down};
    if (function == "CeilToInt" || function == "ceiling") return {up};
    require(function == "TruncToInt");
    return {max(down, 0) + min(up, 0)};
  }

  Ratio apply(std::string_view function, const Ratio& x, const Ratio& y) const {
    const auto weight = [](const Ratio& r) { return r.above.complexity() + r.below.complexity(); };
    require(x.is_exact() && y.is_exact() &&
            (weight(x) + 1) * (weight(y) + 1) <= kMaxFormulaComplexity);
    const Dim a = x.above * y.below, b = y.above * x.below, below = x.below * y.below;
    if (function == "Add") return {a + b, below};
    if (function == "Sub") return {a - b, below};
    if (function == "Mul") return {x.above * y.above, below};
    if (function == "Max" || function == "Or") return {max(a, b), below};
    if (function == "Min" || function == "And") return {min(a, b), below};
    if (function == "GreaterThan") return {a - b};
    if (function == "LessThan") return {b - a};
    if (function == "StrictGreaterThan") return {a - b - 1};
    if (function == "StrictLessThan") return {b - a - 1};
    if (function == "Equality") return {min(a - b, b - a)};
    if (function == "Unequality") return {max(a - b, b - a) - 1};
    if (function == "Pow" || function == "PowByNatural") {
      const int64_t exponent = whole_number(y).constant().value_or(0);
      require(exponent >= 1 && exponent <= kMaxExponent);
      return exponent == 1 ? x : apply("Mul", x, apply(function, x, {exponent - 1}));
    }
    // A Dim divides only by what is positive, as a divisor that is made of sizes is.
    require(b != 0);
    const int64_t sign = b.constant().value_or(1) < 0 ? -1 : 1;
    if (function == "IntTrueDiv" || function == "FloatTrueDiv") return {a * sign, b * sign};
    if (function == "FloorDiv" || function == "CleanDiv") return {floor_div(a * sign, b * sign)};
    require(function == "Mod" || function == "PythonMod");
    return {mod(a * sign, b * sign) * sign, below};
  }

  Ratio number(std::string_view digits) const {
    const char *const begin = digits.data(), *const end = begin + digits.size();
    int64_t integer = 0;
    if (std::from_chars(begin, end, integer) == std::from_chars_result{end}) return {integer};
    double real = 0;
    require(std::from_chars(begin, end, real) == std::from_chars_result{end} &&
            std::abs(real) < 1 << kMaxFractionBits);
    int bits = 0;
    while (std::fmod(std::ldexp(real, bits), 1) != 0) require(++bits <= kMaxFractionBits);
    return {static_cast<int64_t>(std::ldexp(real, bits)), 1 << bits};
  }

  std::string_view take(size_t length) {
    length = std::min(length, rest_.size());
    return std::exchange(rest_, rest_.substr(length)).substr(0, length);
  }

  std::string_view until(char mark) {
    const std::string_view text = take(rest_.find(mark));
    require(!take(1).empty());
    return text;
  }

  bool skip(std::string_view text) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    return rest_.starts_with(text) && !take(text.size()).empty();
  }

  // Those of a function, after its opening parenthesis.
  Ratio apply_to_operands(std::string_view function, const std::function<Ratio()>& operand) {
    Ratio result = operand();
    if (skip(")")) return apply(function, result);
    while (skip(", ")) result = apply(function, result, operand());
    require(skip(")"));
    return result;
  }

  void require(bool holds) const {
    if (!holds)
      fail({}, "the size {:.300} is not a sum, product, quotient or extreme of integers", whole_);
  }

  std::string_view rest_;
  const LookUp& look_up_;

 private:
  const Dim& whole_number(const Ratio& x) const {
    require(x.below == 1);
    return x.above;
  }

  std::string_view whole_;
};

class SympyReader : FormulaReader {
 public:
  SympyReader(std::string_view text, const LookUp& look_up) : FormulaReader(text, look_up) {}
  Dim read() { return finish(term(0)); }

 private:
  Ratio term(int depth) {
    require(depth <= kMaxFormulaDepth);
    if (skip("true")) return {0};
    if (skip("false")) return {-1};
    const std::string_view function = until('(');
    if (function == "Integer") return number(until(')'));
    if (function != "Symbol" && function != "Float")
      return apply_to_operands(function, [&] { return term(depth + 1); });
    until('\'');
    const std::string_view quoted = until('\'');
    until(')');
    return function == "Float" ? number(quoted) : Ratio{look_up_(std::string(quoted))};
  }
};

class GuardReader : FormulaReader {
 public:
  GuardReader(std::string_view text, const LookUp& look_up) : FormulaReader(text, look_up) {}
  Dim read() { return finish(expression(0, 0)); }

 private:
  struct Operator {
    std::string_view text, function;
    int precedence;
  };
  static constexpr int kNot = 3, kNegation = 7;
  // Each comes before those with which it starts.
  static constexpr auto kOperators = std::to_array<Operator>({
      {"or ", "Or", 1},
      {"and ", "And", 2},
      {"==", "Equality", 4},
      {"!=", "Unequality", 4},
      {"<=", "LessThan", 4},
      {">=", "GreaterThan", 4},
      {"<", "StrictLessThan", 4},
      {">", "StrictGreaterThan", 4},
      {"+", "Add", 5},
      {"-", "Sub", 5},
      {"**", "Pow", 8},
      {"*", "Mul", 6},
      {"//", "FloorDiv", 6},
      {"/", "IntTrueDiv", 6},
      {"%", "PythonMod", 6},
  });

  Ratio expression(int precedence, int depth) {
    Ratio left = operand(depth);
    while (true) {
      const auto* next = std::ranges::find_if(kOperators, [&](const Operator& each) {
        return each.precedence > precedence && skip(each.text);
      });
      if (next == kOperators.end()) return left;
      left = apply(next->function, left, expression(next->precedence, depth + 1));
    }
  }

  Ratio operand(int depth) {
    static const std::map<std::string_view, std::string_view> functions = {
        {"(", "Identity"},
        {"max(", "Max"},
        {"min(", "Min"},
        {"torch.sym_max(", "Max"},
        {"torch.sym_min(", "Min"},
        {"float(", "ToFloat"},
        {"torch.sym_float(", "ToFloat"},
        {"math.floor(", "FloorToInt"},
        {"math.ceil(", "CeilToInt"},
        {"math.trunc(", "TruncToInt"},
    };
    require(depth <= kMaxFormulaDepth);
    if (skip("not ")) return apply("Not", expression(kNot, depth + 1));
    if (skip("-")) return apply("Sub", {0}, expression(kNegation, depth + 1));
    if (skip("L[")) return {look_up_(source())};
    for (const auto& [text, function] : functions) {
      if (skip(text)) return apply_to_operands(function, [&] { return expression(0, depth + 1); });
    }
    return number(take(rest_.find_first_not_of("0123456789.")));
  }

  std::string source() {
    const auto key = [&] {
      const std::string_view text = until(']');
      return text.starts_with('\'') ? text.substr(1, text.size() - 2) : text;
    };
    std::string name(key());
    while (!skip(".size()[")) {
      const bool is_item = skip("[");
      if (!is_item && !skip(".")) return name;
      name += fmt::format("_{}", is_item ? key() : take(rest_.find_first_of(".[ )*,")));
    }
    return fmt::format("{}.shape[{}]", name, until(']'));
  }
};

}  // namespace

Dim read_sympy(std::string_view text, const LookUp& look_up) {
  return SympyReader(text, look_up).read();
}

Dim read_guard(std::string_view text, const LookUp& look_up) {
  return GuardReader(text, look_up).read();
}

}  // namespace tenon::aten
