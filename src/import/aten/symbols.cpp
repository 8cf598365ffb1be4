#include "import/aten/symbols.h"

#include <charconv>
#include <numeric>
#include <utility>
#include <vector>

#include "support/diagnostics.h"

namespace tenon::aten {
namespace {

constexpr int kMaxFormulaDepth = 64;
constexpr int64_t kMaxExponent = 8;
constexpr int64_t kMaxFormulaComplexity = 2000;

// Reads, say: FloorDiv(Add(Symbol('s0', positive=True, integer=True), Integer(1)), Integer(2))
class FormulaReader {
 public:
  FormulaReader(std::string_view text, Symbols::Unknown look_up)
      : whole_(text), rest_(text), look_up_(std::move(look_up)) {}

  Dim read(int depth = 0) {
    const std::string_view function = until('(');
    if (function == "Integer") return integer(until(')'));
    if (function == "Symbol") {
      until('\'');
      const std::string name(until('\''));
      until(')');
      return look_up_(name);
    }
    if (depth > kMaxFormulaDepth) refuse();
    std::vector<Dim> operands = {read(depth + 1)};
    while (skip(", ")) operands.push_back(read(depth + 1));
    if (!skip(")")) refuse();
    return std::accumulate(operands.begin() + 1, operands.end(), first(function, operands),
                           [&](const Dim& a, const Dim& b) { return apply(function, a, b); });
  }

 private:
  const Dim& first(std::string_view function, const std::vector<Dim>& operands) const {
    if (operands.size() == 1 && function != "Identity") refuse();
    return operands[0];
  }

  Dim apply(std::string_view function, const Dim& a, const Dim& b) const {
    if (a.complexity() * b.complexity() > kMaxFormulaComplexity) refuse();
    if (function == "Add") return a + b;
    if (function == "Mul") return a * b;
    if (function == "Max") return max(a, b);
    if (function == "Min") return min(a, b);
    // A Dim divides only by what is positive, as a divisor that is made of sizes is.
    const int64_t sign = b.constant().value_or(1) < 0 ? -1 : 1;
    if (function == "FloorDiv" || function == "CleanDiv") return floor_div(a * sign, b * sign);
    if (function == "Mod" || function == "PythonMod") return mod(a * sign, b * sign) * sign;
    const int64_t exponent = b.constant().value_or(0);
    if ((function != "Pow" && function != "PowByNatural") || exponent < 1 ||
        exponent > kMaxExponent)
      refuse();
    return exponent == 1 ? a : apply("Mul", a, apply(function, a, exponent - 1));
  }

  int64_t integer(std::string_view digits) const {
    int64_t number = 0;
    const char* const end = std::to_address(digits.end());
    if (std::from_chars(std::to_address(digits.begin()), end, number) !=
        std::from_chars_result{end})
      refuse();
    return number;
  }

  std::string_view until(char mark) {
    const size_t at = rest_.find(mark);
    if (at == std::string_view::npos) refuse();
    return std::exchange(rest_, rest_.substr(at + 1)).substr(0, at);
  }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  [[noreturn]] void refuse() const {
    fail({}, "the size {:.300} is not a sum, product, quotient or extreme of integers", whole_);
  }

  std::string_view whole_, rest_;
  Symbols::Unknown look_up_;
};

}  // namespace

Dim Symbols::evaluate(const syntax::Size& size, const Unknown& unknown) const {
  if (const auto* number = std::get_if<int64_t>(&size)) return *number;
  const auto look_up = [&](const std::string& name) {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    if (!unknown) fail({}, "the size {} depends on data", name);
    return unknown(name);
  };
  return FormulaReader(std::get<std::string>(size), look_up).read();
}

}  // namespace tenon::aten
