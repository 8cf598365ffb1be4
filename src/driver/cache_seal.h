// Encrypts a cache entry under a secret that takes the whole program to compute. A module holds its
// program's constants in many forms, so this is what keeps every one of them out of the cache.
//
// It is the SIV construction, with keyed BLAKE3 as both the authenticator and the key stream.
#pragma once

#include <optional>
#include <string>

#include "codegen/llvm/blake3.h"

namespace tenon {

class CacheSeal {
 public:
  explicit CacheSeal(const codegen::Blake3::Digest& secret) : secret_(secret) {}

  // For the entry's file. It tells nothing of the keys.
  std::string name() const;

  std::string seal(std::string plain) const;
  // Nothing if it is damaged, or was sealed under another secret.
  std::optional<std::string> open(std::string sealed) const;

 private:
  using Digest = codegen::Blake3::Digest;

  Digest derive(const char* purpose) const;
  Digest tag_of(std::string_view plain) const;
  void apply_key_stream(const Digest& tag, std::string& text) const;

  Digest secret_;
};

}  // namespace tenon
