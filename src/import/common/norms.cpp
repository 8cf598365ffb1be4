#include "import/common/norms.h"

#include "import/common/creation.h"
#include "import/common/reductions.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

Expr less_its_largest(Expr x, const Axes& axes) {
  return x - unreduce(reduce(ScalarOp::Maximum, x, axes), x.shape(), axes);
}

}  // namespace

Standardized::Standardized(Expr x, const Axes& axes, double epsilon, bool centers)
    : center(mean(x, axes)),
      result(centers ? x - unreduce(center, x.shape(), axes) : x),
      variance(mean(result * result, axes)),
      factor(rsqrt(variance + epsilon)) {
  result = result * unreduce(factor, x.shape(), axes);
}

Moments moments(Expr x, const Axes& axes) {
  if (x.element() == kF64) {
    const Standardized standard(x, axes, 0);
    return {standard.center, standard.variance};
  }
  const Expr wide = x.to(kF64), center = mean(wide, axes);
  const Expr variance = maximum(mean(wide * wide, axes) - center * center, 0);
  return {center.to(x.element()), variance.to(x.element())};
}

Expr standardized_gradient(Expr incoming, Expr standard, const Axes& axes, bool centers) {
  const auto average = [&](Expr x) { return unreduce(mean(x, axes), x.shape(), axes); };
  const Expr centered = centers ? incoming - average(incoming) : incoming;
  return centered - standard * average(incoming * standard);
}

Expr scale_and_shift(Expr x, int along, Expr scale, Expr shift) {
  return x * broadcast(scale, x.shape(), {along}) + broadcast(shift, x.shape(), {along});
}

Expr batch_norm(Expr x, int along, Expr scale, Expr shift, Expr center, Expr variance,
                double epsilon, Centering centering) {
  const Expr factor = scale / sqrt(variance + epsilon);
  if (centering == Centering::First)
    return scale_and_shift(x - broadcast(center, x.shape(), {along}), along, factor, shift);
  return scale_and_shift(x, along, factor, shift - center * factor);
}

// One pass for the two sums, and one for the result. They share no tensor that would be stored.
Exprs batch_norm_gradients(Expr x, int along, Expr scale, Expr center, Expr factor, Expr incoming) {
  const Axes others = other_axes(x.rank(), {along});
  const auto everywhere = [&](Expr vector) { return broadcast(vector, x.shape(), {along}); };
  const Expr of_shift = reduce(ScalarOp::Add, incoming, others);
  const Expr of_scale = reduce(ScalarOp::Add, incoming * (x - everywhere(center)), others) * factor;
  const Expr count = number(x, element_count(pick(x.shape(), others)));
  const Expr slope = of_scale * factor / count;
  const Expr explained = scale_and_shift(x, along, slope, of_shift / count - center * slope);
  return {(incoming - explained) * everywhere(scale * factor), of_scale, of_shift};
}

Expr softmax(Expr x, const Axes& axes) {
  const Expr powers = exp(less_its_largest(x, axes));
  const Expr total = reduce(ScalarOp::Add, widen(powers), axes).to(x.element());
  return powers / unreduce(total, x.shape(), axes);
}

Expr log_softmax(Expr x, const Axes& axes) {
  const Expr shifted = less_its_largest(widen(x), axes);
  const Expr total = log(reduce(ScalarOp::Add, exp(shifted), axes));
  return (shifted - unreduce(total, x.shape(), axes)).to(x.element());
}

}  // namespace tenon::importing
