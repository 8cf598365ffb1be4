#include "optimize/quantized/widen_depthwise.h"

#include <algorithm>
#include <cmath>

#include "graph/indexing.h"
#include "graph/windows.h"
#include "optimize/quantized/bytes.h"

namespace tenon::optimize {
namespace {

using namespace graph;
using enum ScalarOp;

// An f32 holds every integer up to this.
constexpr double kExactInF32 = 1 << 24;

// A bound on the magnitudes in a tensor of integers, which may be bytes less their zero points.
double largest_magnitude(const Rewriter& r, Value x) {
  const ElementType element = r.element(x);
  double bound =
      std::max(-Scalar::lowest(element).to_double(), Scalar::highest(element).to_double());
  const Op* op = is_byte(element) ? nullptr : r.definition(x);
  if (!op) return bound;
  if (const auto* constant = op->as<Constant>()) {
    bound = 0;
    for (int64_t i = 0; i < constant->tensor->size(); ++i)
      bound = std::max(bound, std::abs(constant->tensor->at(i).to_double()));
  } else if (op->is<View>() || (op->is(Convert) && r.element(op->operands[0]) == kU8) ||
             (op->is(Convert) && r.element(op->operands[0]) == kI8 && element.is_signed())) {
    bound = std::min(bound, largest_magnitude(r, op->operands[0]));
  } else if (op->is(Subtract) && element.is_signed()) {
    bound = std::min(bound,
                     largest_magnitude(r, op->operands[0]) + largest_magnitude(r, op->operands[1]));
  }
  return bound;
}

bool is_short_depthwise(Rewriter& r, const Op& op) {
  if (!op.is<Dot>() || r.element(op.results[0]) != kI32 || !is_byte(r.element(op.operands[0])) ||
      !r.element(op.operands[1]).is_integer() || op.as<Dot>()->lhs_batch.size() != 1 ||
      find_patches(r.function(), op, definitions_in(r)) != 0)
    return false;
  const DotGeometry dot(r.function(), op);
  const Dim taps = element_count(dot.depth);
  return element_count(dot.columns) == 1 && taps.is_constant() &&
         estimate(taps) * largest_magnitude(r, op.operands[0]) *
                 largest_magnitude(r, op.operands[1]) <=
             kExactInF32;
}

Value widen_patches(Rewriter& r, Value patches) {
  const auto widen = [&](Value x) { return r.convert(x, kF32); };
  return move_changed(r, *r.definition(patches), [&](Value image) {
    const Op* pad = r.definition_as<Pad>(image);
    return pad ? move_changed(r, *pad, widen) : widen(image);
  });
}

class DepthwiseWidener {
 public:
  Replacement operator()(Rewriter& r, const Op& op) {
    if (op.is(Convert) && r.element(op.results[0]) == kF32) {
      const std::optional<Value> floats = as_floats(r, op.operands[0]);
      return floats ? Replacement(Values{*floats}) : std::nullopt;
    }
    if (!is_short_depthwise(r, op)) return std::nullopt;
    const Value patches = widen_patches(r, op.operands[0]);
    const Value sums =
        r.convert(r.dot(patches, r.convert(op.operands[1], kF32), *op.as<Dot>(), kF32), kI32);
    is_widened_[sums] = true;
    return Values{sums};
  }

 private:
  // Sums that are wanted as floats, with or without a bias, need never be integers.
  std::optional<Value> as_floats(Rewriter& r, Value x, bool may_be_biased = true) const {
    const Op* op = r.definition(x);
    if (!op) return std::nullopt;
    if (is_widened_[x]) return op->operands[0];
    const bool adds = may_be_biased && (op->is(Add) || op->is(Subtract));
    if (!adds && !op->is<View>()) return std::nullopt;
    const std::optional<Value> sums = as_floats(r, op->operands[0], may_be_biased && !adds);
    if (!sums) return std::nullopt;
    if (!adds) return r.view(*sums, r.shape(x), op->as<View>()->source);
    return r.compute(op->as<Elementwise>()->op, {*sums, r.convert(op->operands[1], kF32)});
  }

  ValueMap<bool> is_widened_;
};

}  // namespace

void widen_depthwise(Module& module) { rewrite_quantized(module, DepthwiseWidener()); }

}  // namespace tenon::optimize
