#include "kernel/access.h"

#include <algorithm>
#include <ranges>

#include "kernel/bounds_check.h"
#include "kernel/text.h"

namespace tenon::kernel {
namespace {

// No loop gets this far, and the difference of two such ends fits in 64 bits.
constexpr int64_t kFarthestBound = int64_t{1} << 60;

void require_integer(const Expr& x, std::string_view role) {
  if (!x->type.is_float() && x->type.fraction == 0) return;
  fail({}, "{} is {}, expected an integer", role, x->type);
}

Dim bind_data(const Expr& x, const Dim& begin, const Dim& end, std::string failure,
              Exprs& bindings) {
  const Symbol symbol = declare_counter("index", SymbolInfo::Data, begin, end);
  bindings.push_back(make_node({.op = Op::Let,
                                .operands = {x},
                                .dims = {begin, end},
                                .bound = {symbol},
                                .text = std::move(failure)}));
  return symbol;
}

std::pair<int64_t, int64_t> ends_of(const Expr& x) {
  const Range range = x->range.is_known ? x->range : Range(-kFarthestBound, kFarthestBound);
  const auto clamped = [](Int128 end) {
    return static_cast<int64_t>(std::clamp<Int128>(end, -kFarthestBound, kFarthestBound));
  };
  return {clamped(range.low), clamped(range.high) + 1};
}

}  // namespace

Expr within_bindings(const Exprs& bindings, Expr body) {
  for (const Expr& binding : std::views::reverse(bindings)) {
    Node node = *binding.get();
    node.type = body->type;
    node.range = body->range;
    node.operands.push_back(body);
    body = make_node(std::move(node));
  }
  return body;
}

Dim as_bound(const Expr& x, Exprs& bindings) {
  require_integer(x, "the end of a loop");
  const auto [begin, end] = ends_of(x);
  if (x->op == Op::Index) return x.constant() ? begin : x->dims[0];
  return bind_data(x, begin, end, "", bindings);
}

Dim as_checked_index(const Expr& x, const Array& array, size_t axis, const Location& location,
                     Exprs& bindings) {
  const Dim& size = array.shape[axis];
  const auto [begin, end] = ends_of(x);
  if (begin >= 0 && size.constant().value_or(0) >= end)
    return bind_data(x, begin, end, "", bindings);
  const std::string place = to_string(location);
  return bind_data(x, 0, size,
                   fmt::format("{}{}an index into {} is outside axis {}, whose size is {}", place,
                               place.empty() ? "" : ": ", array.name, axis, spell(size)),
                   bindings);
}

Dim as_size(const Expr& x) {
  require_integer(x, "a size");
  if (x->op != Op::Index || (!x->free.empty() && x->free.back().kind != Symbol::Size)) {
    fail({}, "a size is {}, expected a number or a formula of vars", to_string(x));
  }
  if (x.constant().value_or(0) < 0 || x.constant() > kFarthestBound)
    fail({}, "a size is {}", *x.constant());
  return x->dims[0];
}

Expr expr_of(const Dim& dim) {
  if (dim.is_constant()) return dim.offset();
  if (dim.symbol()) return symbol_expr(*dim.symbol());
  const Interval values = facts_from(declared_ranges({dim})).interval(dim);
  const Range range(std::clamp(values.low, -kFarthestBound, kFarthestBound),
                    std::clamp(std::max(values.low, values.high), -kFarthestBound, kFarthestBound));
  return index_expr(dim, Int(range.fits(Int(32)) ? 32 : 64), range);
}

Expr element_of(const ArrayRef& array, const std::shared_ptr<const Definition>& source,
                const Exprs& index, const Location& location) {
  if (index.size() != array->shape.size()) {
    fail(location, "{} has {} axes, and is given {} indices", array->name, array->shape.size(),
         index.size());
  }
  Node node = {
      .op = Op::Load, .type = array->type, .array = array, .source = source, .location = location};
  Exprs bindings;
  for (const Expr& x : index) {
    require_integer(x, "an index into " + array->name);
    node.dims.push_back(x->op == Op::Index
                            ? x->dims[0]
                            : as_checked_index(x, *array, node.dims.size(), location, bindings));
  }
  node.is_unproved = !is_in_bounds(node, {});
  return within_bindings(bindings, make_node(std::move(node)));
}

}  // namespace tenon::kernel
