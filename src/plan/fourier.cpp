#include "plan/fourier.h"

#include <algorithm>
#include <cmath>

namespace tenon::plan {
namespace {

// The 16 parts of such a butterfly fill AVX2's registers.
constexpr int64_t kBestRadix = 8;
// A few spills cost less than another pass.
constexpr int64_t kLargestCompositeRadix = 10;
// Numbers that are a multiple of this apart would share one set of the first-level cache.
constexpr int64_t kCacheSets = 64;
// For each complex number, in instructions.
constexpr double kWorkOfTransposing = 6;
constexpr double kWorkOfDoubling = 5;

// The fewest, and then the most even. The largest is last, since that pass has no twiddles.
std::vector<int64_t> choose_radices(int64_t n, int64_t least = 2) {
  std::vector<int64_t> best = {n};
  const auto cost = [](const std::vector<int64_t>& radices) {
    double total = 0;
    for (const int64_t radix : radices)
      total += radix <= kLargestCompositeRadix
                   ? 1 + std::abs(std::log(static_cast<double>(radix) / kBestRadix)) / kBestRadix
                   : static_cast<double>(radix * radix);
    return total;
  };
  for (int64_t radix = least; radix * radix <= n; ++radix) {
    if (n % radix != 0) continue;
    const std::vector<int64_t> other = join({radix}, choose_radices(n / radix, radix));
    if (cost(other) < cost(best)) best = other;
  }
  return best;
}

// Complex numbers lie in pairs, so a stride of 2 costs only a shuffle.
double work_of_reading(const Accesses& reads, int along, int lanes) {
  Facts known = reads.facts;
  known.assume_in_range(kLane, 0, lanes);
  double work = 0;
  for (const Accesses::Position& read : reads.positions) {
    const Dim offset = read.offset.substitute(axis(along), Dim(axis(along)) * lanes + kLane);
    const std::optional<Dim> stride = known.simplify(offset).stride(kLane);
    work += stride && stride->is_constant() && std::abs(stride->offset()) <= 2 ? 1 : lanes;
  }
  return work;
}

}  // namespace

FourierPlan plan_fourier(graph::Fourier::Kind kind, int64_t length, const Accesses& reads,
                         int lanes) {
  const Shape& shape = reads.domain;
  FourierPlan plan = {.lane_axis = shape[2] == 1 ? 0 : 2};
  plan.lanes = shape[plan.lane_axis] == 1 ? 1 : lanes;
  plan.transposes_input = work_of_reading(reads, 1, plan.lanes) + kWorkOfTransposing <
                          work_of_reading(reads, plan.lane_axis, plan.lanes);
  const int64_t n = kind >= graph::Fourier::FromReal ? length / 2 : length;
  plan.radices = choose_radices(n);
  if (n % (2 * kCacheSets) == 0) plan.gap_period = kCacheSets;

  Shape groups = {shape[0], shape[2]};
  groups[plan.lane_axis / 2] = ceil_div(shape[plan.lane_axis], plan.lanes);
  double work = reads.work() + 2 * kWorkOfTransposing + kWorkOfDoubling * std::log2(n);
  for (const int64_t radix : plan.radices)
    work += radix > FourierPlan::kLargestUnrolledRadix ? static_cast<double>(radix) : 0;
  plan.groups = Nest(groups, work * static_cast<double>(n * plan.lanes));
  return plan;
}

}  // namespace tenon::plan
