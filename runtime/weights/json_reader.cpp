#include "runtime/weights/json_reader.h"

#include <charconv>
#include <string_view>

namespace tenon::runtime {
namespace {

// Bounds the stack. Real headers nest three deep.
constexpr int kMaxDepth = 32;

bool is_among(char character, std::string_view set) { return set.find(character) != set.npos; }

char* encode_utf8(uint32_t code_point, char* out) {
  const int continuations = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  const uint32_t marker = continuations == 0 ? 0 : 0xff80 >> continuations;
  *out++ = static_cast<char>(marker | code_point >> (6 * continuations));
  for (int i = continuations - 1; i >= 0; --i) {
    *out++ = static_cast<char>(0x80 | (code_point >> (6 * i) & 0x3f));
  }
  return out;
}

}  // namespace

const char* JsonReader::read_string() {
  expect('"');
  char* const start = text_.data() + position_;
  char* out = start;  // decoding only shortens, so this never passes the position
  for (char character = next_character(); !failed_; character = next_character()) {
    if (character == '"') {
      *out = '\0';
      return start;
    }
    if (character == '\\') {
      out = decode_escape(out);
    } else {
      *out++ = character;
    }
  }
  return "";
}

int64_t JsonReader::read_count() {
  if (!is_among(peek(), "0123456789")) failed_ = true;
  if (failed_) return 0;
  int64_t value = 0;
  const auto [end, error] = std::from_chars(&text_[position_], text_.data() + text_.size(), value);
  position_ = end - text_.data();
  failed_ = error != std::errc();
  return value;
}

void JsonReader::skip_value(int depth) {
  if (depth > kMaxDepth) failed_ = true;
  switch (peek()) {
    case '{': return read_object([&](const char*) { skip_value(depth + 1); });
    case '[': return read_array([&] { skip_value(depth + 1); });
    case '"': read_string(); return;
    default:
      constexpr std::string_view kWordsAndNumbers = "truefalsn0123456789+-.E";
      if (!is_among(peek(), kWordsAndNumbers)) failed_ = true;
      while (is_among(peek(), kWordsAndNumbers)) ++position_;
  }
}

void JsonReader::expect_end() {
  peek();
  if (position_ != text_.size()) failed_ = true;
}

char JsonReader::peek() {
  if (failed_) return 0;
  while (position_ < text_.size() && is_among(text_[position_], " \t\r\n")) ++position_;
  return position_ < text_.size() ? text_[position_] : '\0';
}

bool JsonReader::consume(char token) {
  if (peek() != token) return false;
  ++position_;
  return true;
}

char JsonReader::next_character() {
  if (position_ == text_.size() || text_[position_] == '\0') failed_ = true;
  return failed_ ? '\0' : text_[position_++];
}

char* JsonReader::decode_escape(char* out) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  const char letter = next_character();
  if (is_among(letter, kLetters)) return encode_utf8(kMeanings[kLetters.find(letter)], out);
  if (letter != 'u') failed_ = true;

  uint32_t code_point = read_code_unit();
  if (code_point >> 10 == 0xd800 >> 10) {  // the first half of a surrogate pair
    if (next_character() != '\\' || next_character() != 'u') failed_ = true;
    code_point = 0x10000 + ((code_point & 0x3ff) << 10 | (read_code_unit() & 0x3ff));
  }
  return failed_ ? out : encode_utf8(code_point, out);
}

uint32_t JsonReader::read_code_unit() {
  constexpr size_t kDigits = 4;
  if (text_.size() - position_ < kDigits) failed_ = true;
  if (failed_) return 0;
  const char* digits = &text_[position_];
  uint32_t unit = 0;
  failed_ = std::from_chars(digits, digits + kDigits, unit, 16).ptr != digits + kDigits;
  position_ += kDigits;
  return unit;
}

}  // namespace tenon::runtime
