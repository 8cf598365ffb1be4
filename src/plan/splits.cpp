#include "plan/splits.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tenon::plan {
namespace {

// One thread merges the parts of a total, and should take no longer than a task.
constexpr double kMostParts = 16 * kManyTasks;

// Each row of a band is a stream from memory, and the processor follows only so many.
constexpr double kRowsInBand = 8;
// A band of a narrow matrix is taller, as long as it stays in the first-level cache.
constexpr double kFewestElementsInBand = 8192;
// Partial totals must be few beside the elements, and must not grow so long that they round badly.
constexpr double kFewestRowsInPart = 32, kMostBandsInPart = 256;
// A matrix that is in cache gains only threads from its parts, and must pay for the merge.
constexpr double kFewestPartsInCache = 8, kFewestPartsBeyondCache = 2;

// A product's threads share out blocks of about this shape.
constexpr double kRowsInBlock = 256, kColumnsInBlock = 64;
// With less depth, a part's tiles spend too long on storing their sums.
constexpr double kShallowestPart = 512;

// Each element of a copy is cleared and merged, which must be little beside the updates.
constexpr double kFewestUpdatesPerElement = 4;

}  // namespace

bool is_worth_splitting(double totals, double work) {
  return totals < kFewTasks && work >= 2 * kTaskWork;
}

void split_into_parts(Nest& reduced, double work_per_point) {
  const double points = estimate(reduced.steps()) * reduced.lanes();
  reduced.divide_into_tasks(std::min(work_per_point, kMostParts * kTaskWork / points));
}

Dim steps_in_task(const Nest& reduced) {
  Dim steps = 1;
  for (const Nest::Level& level : reduced.levels)
    steps = steps * (level.steps_per_task > 0 ? level.steps_per_task : level.steps());
  return steps;
}

std::optional<Bands> plan_bands(double matrices, const Dim& length, double columns,
                                const Target& target) {
  const double rows = estimate(length);
  const double height = std::floor(std::max(kRowsInBand, kFewestElementsInBand / columns));
  const double least = std::ceil(kFewestRowsInPart / height), parts = rows / height / least;
  const bool pays = exceeds_caches(target, rows * columns)
                        ? parts >= kFewestPartsBeyondCache
                        : parts >= kFewestPartsInCache && matrices < kFewTasks;
  if (!pays) return std::nullopt;
  // A symbolic length may be far shorter than its estimate.
  const double known_bands = matrices * graph::estimate_at(length, 1) / height;
  const double in_part = std::clamp(known_bands / kManyTasks, least, kMostBandsInPart);
  return Bands{static_cast<int64_t>(height), static_cast<int64_t>(in_part)};
}

int64_t parts_of_depth(double batch, double rows, double columns, double depth) {
  const double blocks =
      batch * std::ceil(rows / kRowsInBlock) * std::ceil(columns / kColumnsInBlock);
  if (blocks >= kFewTasks || std::min(rows, columns) <= 1) return 1;
  return static_cast<int64_t>(
      std::clamp(depth / kShallowestPart, 1.0, std::ceil(2 * kFewTasks / blocks)));
}

int64_t copies_for_updates(double updates, double work_per_update, double elements) {
  const double most = std::min({kManyTasks, updates * work_per_update / kTaskWork,
                                updates / std::max(1.0, elements) / kFewestUpdatesPerElement});
  // A few copies share out evenly only as a power of two.
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max(1.0, most))));
}

}  // namespace tenon::plan
