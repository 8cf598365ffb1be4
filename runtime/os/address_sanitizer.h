// AddressSanitizer's runtime, if the process has one. Tenon's runtime does not link it.
#pragma once

#include <cstddef>
#include <span>

namespace tenon::runtime {

bool has_address_sanitizer();

// Makes instrumented code report any access to the bytes, or stop doing so. The mark outlives
// their mapping. Without the sanitizer, this does nothing.
void set_poisoned(std::span<const std::byte> bytes, bool is_poisoned);

}  // namespace tenon::runtime
