// Random numbers, from the generators of Salmon et al., "Parallel random numbers: as easy as 1, 2,
// 3". Counters and words are dealt to the elements as XLA deals them, so the bits are the same.
#pragma once

#include <optional>

#include "import/common/expr.h"

namespace tenon::importing {

// Words of 32 bits, or 64 if wide, and the counter that follows theirs.
struct Draw {
  Expr words;
  Expr low;
  std::optional<Expr> high;
};

// The key, and the counter or each of its halves, are u64 scalars.
Draw draw_threefry(const Facts& facts, Expr key, Expr counter, const Shape& shape, bool is_wide);
Draw draw_philox(Expr key, Expr low, Expr high, const Shape& shape, bool is_wide);
// A key whose words are independent of those of `key`, and of those for any other u64 `label`.
Expr derived_key(Expr key, Expr label);

// From wide words, numbers of the type of the parameters. `high` itself is never drawn.
Expr uniform(Expr bits, Expr low, Expr high);
Expr normal(Expr first, Expr second, Expr mean, Expr deviation);

}  // namespace tenon::importing
