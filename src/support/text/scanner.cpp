#include "support/text/scanner.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/checked.h"
#include "support/text/spelling.h"

namespace tenon {
namespace {

// Twice what the importers allow, since regions and formulas both count.
constexpr int kMaxTextNesting = 400;

// Tables are indexed by the numbers of values and symbols, so a huge one must not get that far.
constexpr uint64_t kMaxTableIndex = 1 << 24;

// Far beyond what the compiler makes. A short product of sums could otherwise fill the memory.
constexpr size_t kMaxFormulaTerms = 1024;
constexpr int64_t kMaxFormulaAtoms = 1 << 14;
constexpr size_t kMaxIndexLength = 1024;

constexpr uint64_t kLargestInteger = std::numeric_limits<int64_t>::max();

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

size_t prefix_length(std::string_view text, const auto& belongs) {
  return std::ranges::find_if_not(text, belongs) - text.begin();
}

std::optional<Scalar> scalar_of(std::string_view text, ElementType type) {
  if (type.is_bool() && (text == "true" || text == "false")) return Scalar{type, text == "true"};
  const bool is_bits = text.starts_with("0x");
  if (is_bits || type.is_unsigned() || type.is_bool()) {
    const auto bits = to_number<uint64_t>(text.substr(is_bits ? 2 : 0), is_bits ? 16 : 10);
    if (bits && Scalar::from_bits(type, *bits).bits == *bits) return Scalar{type, *bits};
  } else if (type.is_signed()) {
    const auto value = to_number<int64_t>(text);
    if (value && Scalar::from_int(type, *value).to_int() == *value)
      return Scalar::from_int(type, *value);
  } else if (type == kF64) {
    if (const auto value = to_number<double>(text)) return Scalar::from_double(type, *value);
  } else if (const auto value = to_number<float>(text)) {
    return Scalar::from_double(type, *value);
  }
  return std::nullopt;
}

}  // namespace

Scanner::Nested::Nested(Scanner& scanner) : scanner_(scanner) {
  if (++scanner.depth_ > kMaxTextNesting) scanner.refuse("the text is nested too deeply");
}

Location Scanner::location() {
  rest();
  return {&source_, position_};
}

void Scanner::refuse(const std::string& message) const {
  throw Error(message, {&source_, token_start_});
}

std::string_view Scanner::rest() {
  const std::string_view text = source_.contents;
  while (true) {
    position_ = std::min(text.find_first_not_of(" \t\r\n", position_), text.size());
    if (!text.substr(position_).starts_with("//")) return text.substr(position_);
    position_ = text.find('\n', position_);
  }
}

std::string_view Scanner::take(size_t length, std::string_view what) {
  const std::string_view token = rest().substr(0, length);
  token_start_ = position_;
  if (length == 0) refuse(fmt::format("expected {}", what));
  position_ += length;
  return token;
}

bool Scanner::sees(std::string_view token) {
  const std::string_view text = rest();
  if (!text.starts_with(token)) return false;
  return !is_word_character(token[0]) || text.size() == token.size() ||
         !is_word_character(text[token.size()]);
}

bool Scanner::accept(std::string_view token) {
  return sees(token) && !take(token.size(), token).empty();
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) take(0, fmt::format("'{}'", token));
}

std::string_view Scanner::word() {
  return take(prefix_length(rest(), is_word_character), "a name");
}

// Follows a backslash.
char Scanner::escaped_character() {
  const std::string_view text = std::string_view(source_.contents).substr(position_, 3);
  if (text.starts_with('n') || text.starts_with('"') || text.starts_with('\\')) {
    ++position_;
    return text[0] == 'n' ? '\n' : text[0];
  }
  const auto code =
      text.size() == 3 && text[0] == 'x' ? to_number<uint8_t>(text.substr(1), 16) : std::nullopt;
  if (!code) fail({&source_, position_ - 1}, R"(expected one of \", \\, \n and \xHH)");
  position_ += text.size();
  return static_cast<char>(*code);
}

std::string Scanner::quoted() {
  expect("\"");
  const std::string& text = source_.contents;
  std::string result;
  while (position_ < text.size() && text[position_] != '\n') {
    const char c = text[position_++];
    if (c == '"') return result;
    result += c == '\\' ? escaped_character() : c;
  }
  refuse("this string has no end");
}

uint64_t Scanner::digits(uint64_t limit) {
  const std::string_view text = take(prefix_length(rest(), is_decimal_digit), "a number");
  const std::optional<uint64_t> value = to_number<uint64_t>(text);
  if (!value || *value > limit) refuse("this number is too large");
  return *value;
}

int64_t Scanner::negated_digits() { return static_cast<int64_t>(-digits(kLargestInteger + 1)); }

uint32_t Scanner::number() { return digits(kMaxTableIndex); }

int64_t Scanner::integer() {
  return accept("-") ? negated_digits() : static_cast<int64_t>(digits(kLargestInteger));
}

Scalar Scanner::scalar(ElementType type) {
  const bool is_nan = rest().starts_with("nan(") && accept("nan") && accept("(");
  const auto belongs = [](char c) { return is_word_character(c) || c == '+' || c == '-'; };
  const std::optional<Scalar> value =
      scalar_of(take(prefix_length(rest(), belongs), "a constant"), type);
  if (!value) refuse("expected a constant of type " + to_string(type));
  if (!is_nan) return *value;
  if (!std::isnan(value->to_double())) refuse("this is not a NaN of type " + to_string(type));
  expect(")");
  return *value;
}

Symbol Scanner::symbol() {
  if (accept("lane")) return kLane;
  const std::string_view text = rest();
  const size_t kind = text.size() >= 2 && is_decimal_digit(text[1])
                          ? std::string_view("sdi").find(text[0])
                          : std::string_view::npos;
  take(kind == std::string_view::npos ? 0 : 1, "a number or a symbol, such as s0, d0 or i0");
  const Symbol symbol = {static_cast<Symbol::Kind>(kind), number()};
  if (symbol.kind == Symbol::Size) size_count_ = std::max(size_count_, symbol.index + 1);
  return symbol;
}

void Scanner::require_small(size_t terms, int64_t complexity) const {
  if (terms > kMaxFormulaTerms || complexity > kMaxFormulaAtoms) refuse("the formula is too large");
}

Dim Scanner::factor() {
  const Nested nested(*this);
  constexpr std::pair<std::string_view, Atom::Kind> kFunctions[] = {
      {"div", Atom::FloorDiv}, {"min", Atom::Min}, {"max", Atom::Max}};
  for (const auto& [name, kind] : kFunctions) {
    if (!accept(name)) continue;
    const Index operands = list("(", ")", [&] { return dim(); });
    if (operands.size() != 2) refuse(fmt::format("{} takes two operands", name));
    return combine(kind, operands[0], operands[1]);
  }
  const bool is_negated = accept("-");
  if (!at_end() && is_decimal_digit(rest()[0])) return is_negated ? negated_digits() : integer();
  return is_negated ? -factor() : symbol();
}

Dim Scanner::product() {
  Dim result = factor();
  while (accept("*")) {
    const Dim next = factor();
    require_small(result.terms().size() * next.terms().size(), result.complexity());
    result = result * next;
  }
  return result;
}

Dim Scanner::dim() try {
  Dim sum;
  do {
    sum = sum + product();
    require_small(sum.terms().size(), sum.complexity());
  } while (accept("+") || sees("-"));
  return sum;
} catch (const Overflow& overflow) {
  refuse(overflow.message());
}

Index Scanner::index() {
  Index entries = list("[", "]", [&] { return dim(); });
  if (entries.size() > kMaxIndexLength) refuse("there are too many axes");
  return entries;
}

Scanner::Label Scanner::label() {
  const Location start = location();
  const std::string name = sees("\"") ? quoted() : std::string(word());
  return {name, spell_name(name) + (accept("#") ? fmt::format("#{}", number()) : ""), start};
}

void Scanner::declare(Labels& labels, const Label& label) {
  if (!labels.emplace(label.key, labels.size()).second)
    fail(label.location, "{} is declared twice", label.key);
}

uint32_t Scanner::look_up(const Labels& labels, std::string_view what) {
  const Label used = label();
  if (!labels.contains(used.key)) fail(used.location, "there is no {} {}", what, used.key);
  return labels.at(used.key);
}

}  // namespace tenon
