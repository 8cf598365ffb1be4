#include "optimize/quantized/fold_scales.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "graph/indexing.h"
#include "optimize/quantized/bytes.h"

namespace tenon::optimize {
namespace {

using namespace graph;
using enum ScalarOp;

// More than a layer has channels. A larger constant is a weight, and stays as narrow as it is.
constexpr double kMostFactors = 16384;
// A zero point times a larger one, such as a mask's, would swamp the rest of the offset.
constexpr double kLargestFactor = 1024;

Value number_f32(Builder& b, double number) { return b.splat(Scalar::from_double(kF32, number)); }

// Whether arithmetic on the tensor is done once, or once for many of its elements.
bool is_parameter(Rewriter& r, Value x) {
  const Op* view = r.definition_as<View>(x);
  if (!view) return r.binding(x).is_fixed();
  return r.binding(view->operands[0]).is_fixed() || is_broadcast(r.function(), *view);
}

// A tensor as a sum of others, each times a factor, and an offset. Those two are parameters.
class ScaledSum {
 public:
  struct Factor {
    Value value;
    double size;  // its magnitude, or 0 if that is not known
  };

  ScaledSum(Rewriter& r, double offset) : r_(r), offset_(number_f32(r, offset)) {}

  void add(Value x, const Factor& factor) {
    const Op* op = r_.definition(x);
    if (is_parameter(r_, x)) {
      offset_ = r_.compute(Add, {offset_, r_.compute(Multiply, {x, factor.value})});
    } else if (op && (op->is(Add) || op->is(Subtract))) {
      add(op->operands[0], factor);
      add(op->operands[1], op->is(Add) ? factor : apply(Multiply, factor, number_f32(r_, -1)));
    } else if (op && op->is(Divide)) {
      add(op->operands[0], apply(Divide, factor, op->operands[1]));
    } else if (op && op->is(Multiply)) {
      add_product(op->operands[0], op->operands[1], factor);
    } else {
      terms_.push_back({x, factor});
    }
  }

  bool is_accurate() const {
    return std::ranges::all_of(terms_,
                               [](const Term& term) { return term.factor.size <= kLargestFactor; });
  }

  Value build() const {
    Value sum = offset_;
    for (const auto& [x, factor] : std::views::reverse(terms_))
      sum = r_.compute(MultiplyAdd, {x, factor.value, sum});
    return sum;
  }

 private:
  struct Term {
    Value x;
    Factor factor;
  };

  Factor apply(ScalarOp op, const Factor& factor, Value parameter) const {
    const std::optional<Scalar> number = r_.splat_constant(parameter);
    const double size = number ? std::abs(number->to_double()) : 0;
    return {r_.compute(op, {factor.value, parameter}),
            op == Divide && number ? factor.size / size : factor.size * size};
  }

  void add_product(Value a, Value b, Factor factor) {
    if (is_parameter(r_, a)) std::swap(a, b);
    if (is_parameter(r_, b)) return add(a, apply(Multiply, factor, b));
    for (Value* side : {&a, &b}) {
      const Op* op = r_.definition(*side);
      if (!op || !op->is(Multiply) || !r_.splat_constant(op->operands[1])) continue;
      *side = op->operands[0];
      factor = apply(Multiply, factor, op->operands[1]);
    }
    terms_.push_back({r_.compute(Multiply, {a, b}), factor});
  }

  Rewriter& r_;
  std::vector<Term> terms_;
  Value offset_;
};

bool is_sum_of_products(const Rewriter& r, Value x) {
  const Op* op = r.definition(x);
  while (op && (op->is<View>() || op->is(Add) || op->is(Subtract)))
    op = r.definition(op->operands[0]);
  return op && op->is<Dot>();
}

// Whether it is integers that are quantized as they are, which has to be exact, or one tensor of
// bytes, which `tabulate` makes exact. There every element may be a tie, as in GELU's erf(x) + 1.
bool stays_exact(const Rewriter& r, const Ramp& ramp) {
  const Op* op = r.definition(ramp.x);
  if (!op->is(Convert)) return false;
  const Value integers = op->operands[0];
  // StableHLO subtracts a zero point in i32.
  const Op* widening = r.definition(match_ramp(r, integers).x);
  return is_byte(r.element(integers)) ||
         (widening && widening->is(Convert) && is_byte(r.element(widening->operands[0]))) ||
         (ramp.scalings <= 1 && !is_sum_of_products(r, integers));
}

// A clamp costs least on the bytes, and nothing if saturating them does its work.
Value clamp_bytes(Builder& b, Value bytes, ScalarOp op, double bound) {
  return b.compute(op,
                   {bytes, b.splat(Scalar::from_double(b.element(bytes), std::nearbyint(bound)))});
}

Replacement fold_into_rounding(Rewriter& r, const Op& op) {
  const std::optional<Rounding> rounding = match_rounding(r, op);
  if (!rounding) return std::nullopt;
  const Ramp ramp = match_ramp(r, rounding->steps);
  // With neither a scale nor a zero point, the program has done the folding.
  if ((ramp.scalings == 0 && rounding->zero == 0) ||
      !std::isnormal(static_cast<float>(ramp.scale)) || !is_finite(r, ramp.x) ||
      is_parameter(r, ramp.x) || stays_exact(r, ramp))
    return std::nullopt;
  ScaledSum sum(r, ramp.shift + rounding->zero);
  sum.add(ramp.x, {number_f32(r, ramp.scale), ramp.scale});
  if (!sum.is_accurate()) return std::nullopt;
  const Value bytes = r.convert(r.compute(RoundEven, {sum.build()}), r.element(op.results[0]));
  return Values{clamp_bytes(r, clamp_bytes(r, bytes, Maximum, ramp.low + rounding->zero), Minimum,
                            ramp.high + rounding->zero)};
}

// derive_weights takes away what is made from weights, and this asks for the same of constants.
Value as_stored_constant(Rewriter& r, Value x) {
  const Op* view = r.definition_as<View>(x);
  const Value made = view ? view->operands[0] : x;
  const Binding binding = r.binding(made);
  if (!binding.is_fixed() || binding.time != BindingTime::Compiling || binding.is_formula ||
      !r.definition(made)->is<Elementwise, Reduce>() ||
      estimate_count(r.shape(made)) > kMostFactors)
    return x;
  const Value stored = r.append_one(Copy{}, {made}, r.type(made));
  return view ? r.view(stored, r.shape(x), view->as<View>()->source) : stored;
}

Replacement store_constant_operands(Rewriter& r, const Op& op) {
  const auto is_fixed = [&](Value x) { return r.binding(x).is_fixed(); };
  if (!op.is<Elementwise>() || std::ranges::all_of(op.operands, is_fixed)) return std::nullopt;
  Values operands = op.operands;
  for (Value& operand : operands) operand = as_stored_constant(r, operand);
  if (operands == op.operands) return std::nullopt;
  return Values{r.append_one(op.kind, operands, r.type(op.results[0]))};
}

}  // namespace

void fold_scales(Module& module) {
  rewrite_quantized(module, fold_into_rounding);
  for (Function& function : module.functions) {
    if (is_quantized(function)) rewrite(function, store_constant_operands);
  }
}

}  // namespace tenon::optimize
