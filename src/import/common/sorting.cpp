#include "import/common/sorting.h"

#include <bit>
#include <cmath>

#include "import/common/control_flow.h"
#include "import/common/creation.h"
#include "import/common/indexing.h"
#include "import/common/real_math.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

// This is how JAX spells it, and so the code generator knows it.
Expr sort_key(Expr x) {
  return x.element().is_float() ? total_order_key(select(is_nan(x), NAN, select(x == 0, 0, x))) : x;
}

}  // namespace

Extremes sort(Expr x, int along, bool descends) {
  Builder& builder = x.builder();
  const Expr positions = iota(builder, x.shape(), axis(along), position_type(x.size(along)));
  const graph::Type value = {x.element()}, position = {positions.element()};
  graph::Block order = builder.region({value, value, position, position}, [&](const Values& all) {
    const Expr first = sort_key(x.with(all[descends]));
    return values_of({first < sort_key(x.with(all[!descends]))});
  });
  const Values sorted = builder.append(graph::Sort{along}, values_of({x, positions}),
                                       types_of({x, positions}), {std::move(order)});
  return {x.with(sorted[0]), x.with(sorted[1])};
}

// The count is found a bit at a time, from the highest.
Expr search_sorted(Expr rows, Expr x, Side side) {
  Builder& builder = x.builder();
  const int last = rows.rank() - 1;
  const Dim length = rows.size(last);
  const auto advanced = [&](Expr count, Expr by) {
    const Expr further = count + by;
    const Expr met = last == 0 ? take(rows, 0, further - 1) : gather_along(rows, last, further - 1);
    const Expr is_passed = side == Side::Left ? ~(met >= x) : ~(met > x);
    return select(is_passed & (further <= number(count, length)), further, count);
  };
  Expr count = full(builder, x.shape(), 0, kI64);
  if (const std::optional<int64_t> known = length.constant()) {
    for (uint64_t bit = std::bit_floor(static_cast<uint64_t>(*known)); bit > 0; bit /= 2)
      count = advanced(count, bit);
    return count;
  }
  const auto has_bit = [&](Expr step, const Exprs&) { return (number(step, length) >> step) > 0; };
  return iterate(builder, {count}, has_bit, [&](Expr step, const Exprs& state) {
    const Expr highest = 63 - Expr::apply(ScalarOp::LeadingZeros, {number(step, length)});
    return Exprs{advanced(state[0], 1 << (highest - step))};
  })[0];
}

}  // namespace tenon::importing
