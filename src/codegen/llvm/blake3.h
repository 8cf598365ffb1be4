// The BLAKE3 hash, which LLVM brings along.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace tenon::codegen {

class Blake3 {
 public:
  using Digest = std::array<uint8_t, 32>;

  // Derives a key from what is added. No two purposes give related keys.
  explicit Blake3(const char* purpose);
  // Keyed: only those who have the key can make or predict the output.
  explicit Blake3(const Digest& key);
  Blake3(Blake3&&) noexcept;
  ~Blake3();

  Blake3& add(std::string_view bytes);
  Blake3& add(const Digest& digest);

  // The output is as long as one likes, and the digest is its start.
  void read(uint64_t offset, std::span<uint8_t> into) const;
  Digest digest() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tenon::codegen
