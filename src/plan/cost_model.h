// What every plan is weighed by: the target's registers and caches, and the price of a task.
//
// Work is counted in simple scalar operations. Nothing here asks how many threads there are, or
// probes the machine, so one program sums in one order wherever its target runs.
#pragma once

#include "graph/indexing.h"
#include "support/target.h"

namespace tenon::plan {

using graph::estimate;
using graph::estimate_count;
using graph::kPanelWidth;
using tenon::to_string;

inline constexpr int64_t kCacheLine = 64;

// A task does at least about this much work: far more than handing it to a thread costs.
inline constexpr double kTaskWork = 131072;
// A kernel with the work for it is cut into this many tasks, so that a large server is kept busy.
inline constexpr double kManyTasks = 64;
// With fewer tasks than this, even two threads finish far apart.
inline constexpr double kFewTasks = 8;

// Threads finish about this part of a task apart.
inline constexpr double kIdleTasks = 0.5;

// A size that is divided is the side of an image, which strides have shrunk.
inline constexpr int64_t kLikelyImageSide = 256;

// A kernel of a few tasks is not what makes a program slow.
inline bool is_worth_a_remark(double work) { return work >= kFewTasks * kTaskWork; }

// Independent totals, in registers, that keep a sum from waiting for its own additions.
inline constexpr int kTotalsInFlight = 4;

// How many sums of this type fill a vector register.
int native_lanes(const Target& target, ElementType element);

// The vector registers that can hold sums, while the others hold what is multiplied.
int64_t registers_for_sums(const Target& target);

// How many elements take this share of a core's first-level cache, or of its second-level one.
double fitting_first_cache(const Target& target, ElementType element, double share);
double fitting_second_cache(const Target& target, ElementType element, double share);

// Whether so many elements come from beyond a core's own caches.
bool exceeds_caches(const Target& target, double elements);

// A row of scratch. An odd number of cache lines spreads the rows over all of the cache's sets.
int64_t spread(int64_t width);

int64_t round_up(double size, int64_t multiple);

// The size of the fewest equal blocks that are no larger than `most`.
double even_share(const Dim& size, double most);

// How many there will be, as far as keeping threads busy goes. A batch of images, or of other long
// inputs, is often just one.
double likely_count(const Dim& count);

}  // namespace tenon::plan
