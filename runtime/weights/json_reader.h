// Reads JSON a token at a time. It is as much as a safetensors header needs, and exists because
// JSON libraries need exceptions and the C++ library.
#pragma once

#include <cstdint>
#include <span>

namespace tenon::runtime {

// After a syntax error every read gives an empty value and every loop ends, so callers check once.
class JsonReader {
 public:
  // Strings are decoded in place.
  explicit JsonReader(std::span<char> text) : text_(text) {}

  bool failed() const { return failed_; }
  size_t position() const { return position_; }

  // Calls `read_value(key)`, which must consume the value, for each member.
  template <typename Reader>
  void read_object(const Reader& read_value) {
    read_items('{', '}', [&] {
      const char* key = read_string();
      expect(':');
      if (!failed_) read_value(key);
    });
  }
  template <typename Reader>
  void read_array(const Reader& read_element) {
    read_items('[', ']', read_element);
  }

  char peek();  // the first character of the next token, or 0
  const char* read_string();
  int64_t read_count();  // an integer that is not negative
  void skip_value(int depth = 0);
  void expect_end();

 private:
  template <typename Reader>
  void read_items(char open, char close, const Reader& read_item) {
    expect(open);
    if (consume(close)) return;
    do {
      read_item();
    } while (consume(','));
    expect(close);
  }

  bool consume(char token);
  void expect(char token) { failed_ = !consume(token); }
  char next_character();
  char* decode_escape(char* out);
  uint32_t read_code_unit();

  std::span<char> text_;
  size_t position_ = 0;
  bool failed_ = false;
};

}  // namespace tenon::runtime
