#include "runtime/base/text.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

namespace tenon::runtime {

Text& Text::operator<<(std::string_view text) {
  const size_t count = std::min(text.size(), characters_.size() - 1 - size_);
  std::copy_n(text.begin(), count, &characters_[size_]);
  size_ += count;
  characters_[size_] = '\0';
  return *this;
}

Text& Text::operator<<(Bytes bytes) {
  constexpr uint64_t kKibibyte = 1024;
  if (bytes.count < kKibibyte) return *this << counted(bytes.count, "byte");
  constexpr auto kUnits = std::to_array({"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
  size_t power = 0;
  uint64_t unit = kKibibyte;
  for (; bytes.count / unit >= kKibibyte; ++power) unit *= kKibibyte;
  const uint64_t tenths = bytes.count % unit * 10 / unit;
  return *this << bytes.count / unit << "." << tenths << " " << kUnits[power];
}

Text& Text::operator<<(const TensorType& type) {
  Text dimensions;
  for (const int64_t size : type.shape) dimensions.add_item(size);
  return *this << type.dtype << "[" << dimensions << "]";
}

std::string_view Text::append_until_placeholder(std::string_view pattern) {
  *this << take_until(pattern, "{}");
  return pattern;
}

Text& Text::append_integer(bool is_negative, uint64_t magnitude) {
  std::array<char, 24> digits{};
  std::snprintf(digits.data(), digits.size(), "%s%" PRIu64, is_negative ? "-" : "", magnitude);
  return *this << digits.data();
}

Text counted(uint64_t count, std::string_view noun) {
  return Text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string_view take_until(std::string_view& text, std::string_view separator) {
  std::string_view front = text;
  front.remove_suffix(text.size() - std::min(text.find(separator), text.size()));
  text.remove_prefix(std::min(front.size() + separator.size(), text.size()));
  return front;
}

}  // namespace tenon::runtime
