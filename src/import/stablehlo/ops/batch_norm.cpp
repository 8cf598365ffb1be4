// The three batch normalization ops.

#include "import/common/norms.h"
#include "import/stablehlo/op.h"

namespace tenon::stablehlo {
namespace {

// Reads the operands. Narrow floats are widened on the way in, and rounded once on the way out.
struct BatchNorm {
  explicit BatchNorm(const Op& op)
      : op(op), x(op.operands[0]), along(op.attributes.axis("feature_index", x.rank())) {
    op.require_element(x.element, kFloat);
  }

  Expr operand(size_t number, const Shape& shape) const {
    op.require_same_element(x, op.operands[number]);
    return widen(op.conform(op.operands[number], shape, fmt::format("operand {}", number)).expr());
  }
  Expr tensor(size_t number) const { return operand(number, x.shape); }
  Expr vector(size_t number) const { return operand(number, {x.shape[along]}); }
  double epsilon() const { return op.attributes.real("epsilon"); }

  Arrays results(const Exprs& values) const {
    Arrays arrays;
    for (const Expr& value : values) arrays.push_back(make_array({value.to(x.element.type)}));
    return arrays;
  }

  const Op& op;
  const Array& x;
  int along;
};

Arrays inference(Op& op) {
  const BatchNorm in(op);
  return in.results({batch_norm(in.tensor(0), in.along, in.vector(1), in.vector(2), in.vector(3),
                                in.vector(4), in.epsilon())});
}

Arrays training(Op& op) {
  const BatchNorm in(op);
  const Standardized made(in.tensor(0), other_axes(in.x.rank(), {in.along}), in.epsilon());
  return in.results({scale_and_shift(made.result, in.along, in.vector(1), in.vector(2)),
                     made.center, made.variance});
}

Arrays gradient(Op& op) {
  const BatchNorm in(op);
  return in.results(batch_norm_gradients(in.tensor(0), in.along, in.vector(1), in.vector(2),
                                         rsqrt(in.vector(3) + in.epsilon()), in.tensor(4)));
}

constexpr OpDefinition kBatchNormOps[] = {
    {"stablehlo.batch_norm_inference", inference, 5, kDequantizes},
    {"stablehlo.batch_norm_training", training, 3, kDequantizes, 3},
    {"stablehlo.batch_norm_grad", gradient, 5, kDequantizes, 3},
};

}  // namespace

OpFamily batch_norm_ops() { return kBatchNormOps; }

}  // namespace tenon::stablehlo
