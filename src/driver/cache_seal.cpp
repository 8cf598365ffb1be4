#include "driver/cache_seal.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace tenon {

using codegen::Blake3;

std::string CacheSeal::name() const {
  return fmt::format("{:02x}", fmt::join(derive("tenon cache 2 name"), ""));
}

std::string CacheSeal::seal(std::string plain) const {
  const Digest tag = tag_of(plain);
  apply_key_stream(tag, plain);
  plain.append(tag.begin(), tag.end());
  return plain;
}

std::optional<std::string> CacheSeal::open(std::string sealed) const {
  Digest tag;
  if (sealed.size() < tag.size()) return std::nullopt;
  std::copy(sealed.end() - tag.size(), sealed.end(), tag.begin());
  sealed.resize(sealed.size() - tag.size());
  apply_key_stream(tag, sealed);
  if (tag_of(sealed) != tag) return std::nullopt;
  return sealed;
}

Blake3::Digest CacheSeal::derive(const char* purpose) const {
  return Blake3(purpose).add(secret_).digest();
}

Blake3::Digest CacheSeal::tag_of(std::string_view plain) const {
  return Blake3(derive("tenon cache 2 authentication")).add(plain).digest();
}

void CacheSeal::apply_key_stream(const Digest& tag, std::string& text) const {
  Blake3 stream(derive("tenon cache 2 encryption"));
  stream.add(tag);
  std::array<uint8_t, 16 << 10> block;
  for (size_t at = 0; at < text.size(); at += block.size()) {
    const auto part = std::span(text).subspan(at, std::min(block.size(), text.size() - at));
    stream.read(at, block);
    std::ranges::transform(part, block, part.begin(), std::bit_xor());
  }
}

}  // namespace tenon
