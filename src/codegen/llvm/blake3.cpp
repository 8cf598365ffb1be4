#include "codegen/llvm/blake3.h"

#include <llvm-c/blake3.h>

namespace tenon::codegen {

struct Blake3::State : llvm_blake3_hasher {};

Blake3::Blake3(const char* purpose) : state_(std::make_unique<State>()) {
  llvm_blake3_hasher_init_derive_key(state_.get(), purpose);
}

Blake3::Blake3(const Digest& key) : state_(std::make_unique<State>()) {
  llvm_blake3_hasher_init_keyed(state_.get(), key.data());
}

Blake3::Blake3(Blake3&&) noexcept = default;
Blake3::~Blake3() = default;

Blake3& Blake3::add(std::string_view bytes) {
  llvm_blake3_hasher_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

Blake3& Blake3::add(const Digest& digest) {
  return add({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

void Blake3::read(uint64_t offset, std::span<uint8_t> into) const {
  llvm_blake3_hasher_finalize_seek(state_.get(), offset, into.data(), into.size());
}

Blake3::Digest Blake3::digest() const {
  Digest digest;
  read(0, digest);
  return digest;
}

}  // namespace tenon::codegen
