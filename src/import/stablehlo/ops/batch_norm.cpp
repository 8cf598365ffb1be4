// The three batch normalization ops.

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {
namespace {

// Moves between whole tensors and vectors with one number for each feature. Narrow floats are
// widened on the way in, and rounded once on the way out.
class Features {
 public:
  explicit Features(const Op& op)
      : op_(op), x_(op.operands[0]), axis_(op.attributes.axis("feature_index", x_.rank())) {
    op.require_element(x_.element, kFloat);
  }

  Expr tensor(size_t operand) const { return widen(operand, x_.shape); }
  Expr vector(size_t operand) const { return widen(operand, {x_.shape[axis_]}); }

  Expr spread(Expr vector) const {
    return {op_.builder, op_.builder.broadcast(vector.value(), x_.shape, {axis_})};
  }
  Expr sum(Expr tensor) const {
    return {op_.builder,
            op_.builder.reduce(ScalarOp::Add, tensor.value(), tensor.like(0).value(), others())};
  }
  Expr mean(Expr tensor) const {
    const Expr count(op_.builder,
                     op_.builder.iota(kI64, {}, element_count(pick(x_.shape, others()))));
    return sum(tensor) / count.to(tensor.element());
  }
  Expr deviation(Expr variance) const { return sqrt(variance + op_.attributes.real("epsilon")); }

  Arrays results(std::initializer_list<Expr> values) const {
    Arrays arrays;
    for (const Expr& value : values) arrays.push_back(op_.result(value.to(x_.element.type))[0]);
    return arrays;
  }

 private:
  Axes others() const { return other_axes(x_.rank(), {axis_}); }

  Expr widen(size_t operand, const Shape& shape) const {
    op_.require_same_element(x_, op_.operands[operand]);
    const Array fitted =
        op_.conform(op_.operands[operand], shape, fmt::format("operand {}", operand));
    return op_.expr(fitted).to(accumulator_type(x_.element.type));
  }

  const Op& op_;
  const Array& x_;
  int axis_;
};

// Operands 1 and 2 are the scale and the offset.
Expr normalize(const Features& features, Expr centred, Expr variance) {
  const Expr scaled = centred * features.spread(features.vector(1) / features.deviation(variance));
  return scaled + features.spread(features.vector(2));
}

Arrays inference(Op& op) {
  const Features features(op);
  const Expr centred = features.tensor(0) - features.spread(features.vector(3));
  return features.results({normalize(features, centred, features.vector(4))});
}

Arrays training(Op& op) {
  const Features features(op);
  const Expr x = features.tensor(0);
  const Expr mean = features.mean(x);
  const Expr centred = x - features.spread(mean);
  const Expr variance = features.mean(centred * centred);
  return features.results({normalize(features, centred, variance), mean, variance});
}

// The operands are x, the scale, the mean, the variance and the gradient of the result.
Arrays gradient(Op& op) {
  const Features features(op);
  const Expr deviation = features.deviation(features.vector(3));
  const Expr normal =
      (features.tensor(0) - features.spread(features.vector(2))) / features.spread(deviation);
  const Expr incoming = features.tensor(4);
  const Expr aligned = incoming * normal;
  const Expr residual = incoming - features.spread(features.mean(incoming)) -
                        normal * features.spread(features.mean(aligned));
  return features.results({residual * features.spread(features.vector(1) / deviation),
                           features.sum(aligned), features.sum(incoming)});
}

constexpr OpDefinition kBatchNormOps[] = {
    {"stablehlo.batch_norm_inference", inference, 5, kDequantizes},
    {"stablehlo.batch_norm_training", training, 3, kDequantizes, 3},
    {"stablehlo.batch_norm_grad", gradient, 5, kDequantizes, 3},
};

}  // namespace

OpFamily batch_norm_ops() { return kBatchNormOps; }

}  // namespace tenon::stablehlo
