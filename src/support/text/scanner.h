// The words, numbers, strings, names and Dims that the texts of both IRs are made of.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "support/diagnostics.h"
#include "support/scalar.h"
#include "support/shape.h"

namespace tenon {

// Nothing unless all of the text is one number that the type holds.
template <typename Number>
std::optional<Number> to_number(std::string_view text, auto... base) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// Each function skips blanks and comments first, and throws Error if it does not find its token.
class Scanner {
 public:
  // The source must outlive the scanner.
  explicit Scanner(const SourceFile& source) : source_(source) {}

  // Counts as one level of nesting while it lives, so that no text can overflow the stack.
  class Nested {
   public:
    explicit Nested(Scanner& scanner);
    Nested(const Nested&) = delete;
    ~Nested() { --scanner_.depth_; }

   private:
    Scanner& scanner_;
  };

  bool at_end() { return rest().empty(); }
  bool sees(std::string_view token);
  bool accept(std::string_view token);
  void expect(std::string_view token);

  std::string_view word();
  std::string quoted();
  uint32_t number();  // small enough to index a table
  int64_t integer();
  // A number, true or false; or the bits, as 0x7fc00001 or nan(0x7fc00001).
  Scalar scalar(ElementType type);
  Symbol symbol();
  Dim dim();

  // Reads `open`, items with commas between them, and `close`.
  template <typename Read>
  auto list(std::string_view open, std::string_view close, const Read& read) {
    std::vector<decltype(read())> items;
    expect(open);
    while (!accept(close)) {
      if (!items.empty()) expect(",");
      items.push_back(read());
    }
    return items;
  }
  Index index();

  // A name as spell_names writes it.
  struct Label {
    std::string name;
    std::string key;  // tells equal names apart
    Location location;
  };
  using Labels = std::unordered_map<std::string, uint32_t>;  // numbered as they are declared
  Label label();
  static void declare(Labels& labels, const Label& label);
  uint32_t look_up(const Labels& labels, std::string_view what);

  // One more than the highest number of a Size symbol so far.
  uint32_t size_count() const { return size_count_; }

  // Of the next token.
  Location location();
  // Points at the token that was last read or looked for.
  [[noreturn]] void refuse(const std::string& message) const;

 private:
  std::string_view rest();
  std::string_view take(size_t length, std::string_view what);
  char escaped_character();
  uint64_t digits(uint64_t limit);
  int64_t negated_digits();
  Dim product();
  Dim factor();
  void require_small(size_t terms, int64_t complexity) const;

  const SourceFile& source_;
  size_t position_ = 0;
  size_t token_start_ = 0;
  int depth_ = 0;
  uint32_t size_count_ = 0;
};

}  // namespace tenon
