#include "import/common/norms.h"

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

Exprs batch_norm_gradients(Expr x, int along, Expr scale, Expr center, Expr variance,
                           double epsilon, Expr incoming) {
  const Axes others = other_axes(x.rank(), {along});
  const auto everywhere = [&](Expr vector) { return broadcast(vector, x.shape(), {along}); };
  const Expr deviation = sqrt(variance + epsilon);
  const Expr standard = (x - everywhere(center)) / everywhere(deviation);
  return {standardized_gradient(incoming, standard, others) * everywhere(scale / deviation),
          reduce(ScalarOp::Add, incoming * standard, others),
          reduce(ScalarOp::Add, incoming, others)};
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
