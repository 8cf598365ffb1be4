#include "support/target.h"

#include <algorithm>

namespace tenon {

bool Target::has(const std::string& feature) const {
  return std::ranges::count(features, feature) > 0;
}

// AVX has wide registers before it has integer instructions for them.
int Target::integer_vector_bytes() const { return has("avx512bw") ? 64 : has("avx2") ? 32 : 16; }

const DotInstruction* Target::find_dot(ElementType a, ElementType b, ElementType sum,
                                       int rows) const {
  const auto found = std::ranges::find_if(dots, [&](const DotInstruction& dot) {
    return dot.takes(a, b) && dot.sum == sum && dot.rows == rows;
  });
  return found == dots.end() ? nullptr : &*found;
}

}  // namespace tenon
