#include "plan/cost_model.h"

#include <algorithm>
#include <cmath>

namespace tenon::plan {
namespace {

// An input of fewer rows than this is seldom run alone.
constexpr double kShortestLongInput = 24;

}  // namespace

int native_lanes(const Target& target, ElementType element) {
  return target.vector_bytes / static_cast<int>(accumulator_type(element).bytes());
}

int64_t registers_for_sums(const Target& target) {
  const RegisterTile bulk = target.matmul_tiles[0];
  return kPanelWidth * bulk.rows * bulk.panels / native_lanes(target, kF32);
}

double fitting_first_cache(const Target& target, ElementType element, double share) {
  return share * static_cast<double>(target.caches.first) / static_cast<double>(element.bytes());
}

double fitting_second_cache(const Target& target, ElementType element, double share) {
  return share * static_cast<double>(target.caches.second) / static_cast<double>(element.bytes());
}

bool exceeds_caches(const Target& target, double elements) {
  return elements >= fitting_second_cache(target, kF32, 2);
}

int64_t spread(int64_t width) { return (ceil_div(width, kPanelWidth).offset() | 1) * kPanelWidth; }

int64_t round_up(double size, int64_t multiple) {
  return multiple * static_cast<int64_t>(std::ceil(size / static_cast<double>(multiple)));
}

double even_share(const Dim& size, double most) {
  if (!size.is_constant()) return most;
  const double whole = std::max(1.0, estimate(size));
  return whole / std::ceil(whole / most);
}

double likely_count(const Dim& count) {
  const auto likely = [](const Dim& each) {
    return each.is_polynomial() ? estimate(each) : graph::estimate_at(each, kLikelyImageSide);
  };
  for (const Symbol batch : count.symbols()) {
    const std::optional<Dim> each = count.stride(batch);
    if (each && *each * batch == count && likely(*each) >= kShortestLongInput) return likely(*each);
  }
  return likely(count);
}

}  // namespace tenon::plan
