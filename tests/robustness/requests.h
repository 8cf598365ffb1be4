// Stands between the runtime and the C library, by the linker's --wrap, to count and to refuse its
// requests for memory, threads and files.
#pragma once

#include <cstdint>
#include <functional>
#include <ostream>
#include <string_view>

namespace tenon::runtime {

// Sees each request, by the function's name, on the thread that makes it. Returning false refuses
// it for lack of memory.
using Gate = std::function<bool(std::string_view function)>;

// While this lives, all requests pass through the gate.
class ScopedGate {
 public:
  explicit ScopedGate(Gate gate);
  ScopedGate(const ScopedGate&) = delete;
  ~ScopedGate();

 private:
  Gate gate_;
};

// What has been granted and not given back. Workers are not here: the pool keeps them.
struct Holdings {
  int64_t heap_blocks;
  int64_t mapped_bytes;
  size_t descriptors;
  size_t shared_libraries;

  static Holdings now();
  bool operator==(const Holdings&) const = default;
};

void PrintTo(const Holdings& holdings, std::ostream* out);

}  // namespace tenon::runtime
