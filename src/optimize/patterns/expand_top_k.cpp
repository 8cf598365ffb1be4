#include "optimize/patterns/expand_top_k.h"

#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Integers in the same order as the elements, by IEEE total order for floats.
Value order_keys(Builder& b, Value x) {
  const ElementType element = b.element(x);

  if (element.is_bool()) return b.convert(x, kI32);
  const Value wide = element.bits < 16 ? b.convert(x, kF32) : x;
  const ElementType key = signed_integer(b.element(wide).bits);
  const Value bits = b.bitcast(wide, key);
  const Value is_negative = b.compute(ScalarOp::Less, {bits, b.splat({key})});
  const Value flipped = b.compute(ScalarOp::Xor, {bits, b.splat(Scalar::highest(key))});
  return b.compute(ScalarOp::Select, {is_negative, flipped, bits});
}

Replacement expand(Rewriter& r, const Op& op) {
  if (!op.is<TopK>()) return std::nullopt;
  const Value x = op.operands[0];
  const Type type = r.type(op.results[0]);
  if (type.element.is_integer()) return std::nullopt;

  const Value keys = order_keys(r, x);
  const Value positions =
      r.append(TopK{}, {keys}, {{r.element(keys), type.shape}, {kI32, type.shape}})[1];
  Gather gather = {identity_map(type.rank()), {{type.rank() - 1, r.shape(x).back() - 1}}};
  gather.source.back() = 0;
  return Values{r.append_one(std::move(gather), {x, positions}, type), positions};
}

}  // namespace

void expand_top_k(Module& module) {
  for (Function& function : module.functions) rewrite(function, expand);
}

}  // namespace tenon::optimize
