#include "runtime/os/address_sanitizer.h"

#ifdef __APPLE__
#include <dlfcn.h>
#else
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __asan_poison_memory_region(const volatile void*,
                                                                           size_t);
[[gnu::weak, gnu::visibility("default")]] void __asan_unpoison_memory_region(const volatile void*,
                                                                             size_t);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif

namespace tenon::runtime {
namespace {

using Marker = void (*)(const volatile void* address, size_t bytes);

Marker find_marker(bool poisons) {
#ifdef __APPLE__  // whose linker wants a definition even of a weak symbol
  return reinterpret_cast<Marker>(dlsym(
      RTLD_DEFAULT, poisons ? "__asan_poison_memory_region" : "__asan_unpoison_memory_region"));
#else
  return poisons ? __asan_poison_memory_region : __asan_unpoison_memory_region;
#endif
}

}  // namespace

bool has_address_sanitizer() { return find_marker(true) != nullptr; }

void set_poisoned(std::span<const std::byte> bytes, bool is_poisoned) {
  if (const Marker mark = find_marker(is_poisoned)) mark(bytes.data(), bytes.size());
}

}  // namespace tenon::runtime
