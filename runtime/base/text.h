// Formatting for messages, without the heap.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <string_view>

namespace tenon::runtime {

struct Bytes {  // "1.5 GiB"
  uint64_t count;
};
struct TensorType {  // "f32[2, 3]"
  const char* dtype;
  std::span<const int64_t> shape;
};

// A string of bounded length. What does not fit is dropped.
class Text {
 public:
  Text() { characters_[0] = '\0'; }

  // Each "{}" in the pattern stands for the next argument.
  template <typename... Arguments>
  explicit Text(std::string_view pattern, const Arguments&... arguments) : Text() {
    ((pattern = append_until_placeholder(pattern), *this << arguments), ...);
    *this << pattern;
  }

  Text& operator<<(std::string_view text);
  Text& operator<<(const Text& text) { return *this << text.view(); }
  Text& operator<<(Bytes bytes);
  Text& operator<<(const TensorType& type);
  template <std::integral Integer>
  Text& operator<<(Integer value) {
    const bool is_negative = value < 0;
    const auto bits = static_cast<uint64_t>(value);
    return append_integer(is_negative, is_negative ? -bits : bits);
  }

  // Appends an item of a list.
  template <typename Item>
  void add_item(const Item& item) {
    *this << (size_ > 0 ? ", " : "") << item;
  }

  std::string_view view() const { return {characters_.data(), size_}; }
  const char* c_str() const { return characters_.data(); }
  char* data() { return characters_.data(); }

 private:
  // Returns what follows the placeholder.
  std::string_view append_until_placeholder(std::string_view pattern);
  Text& append_integer(bool is_negative, uint64_t magnitude);

  std::array<char, 2048> characters_;
  size_t size_ = 0;
};

// "1 input", "2 inputs"
Text counted(uint64_t count, std::string_view noun);

// Removes the text up to the next separator, and the separator too. Returns the former.
std::string_view take_until(std::string_view& text, std::string_view separator);

}  // namespace tenon::runtime
