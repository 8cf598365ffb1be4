#include "import/stablehlo/ops/reductions.h"

#include <algorithm>

#include "import/common/reductions.h"
#include "import/stablehlo/constraints/signature.h"

namespace tenon::stablehlo {
namespace {

Arrays reduced_tensors(const Op& op, size_t extra) {
  const size_t count = op.syntax.results.size();
  op.require(
      count > 0 && op.operands.size() == 2 * count + extra,
      "has {} operands and {} results; expected a tensor and an initial value for each result",
      op.operands.size(), count);
  return op.same_shape(op.operands_from(0, count));
}

Arrays reduce_op(Op& op) {
  const Shape shape = reduced_tensors(op, 0)[0].shape;
  Axes axes = op.attributes.axes("dimensions", static_cast<int>(shape.size()));
  std::ranges::sort(axes);
  refuse_combining_layers(op, pick(shape, other_axes(shape.size(), axes)));
  const Reduction reduction(op);
  return reduction.reduce(reduction.tensors(), axes);
}

Arrays map(Op& op) {
  op.require(!op.operands.empty(), "has no operands");
  const Arrays inputs = op.same_shape(op.operands);
  const int rank = inputs[0].rank();
  op.require(op.attributes.axes("dimensions", rank) == axis_range(0, rank),
             "has to list each of its {} dimensions, in order", rank);
  const Element element = op.result_element();
  const graph::Block body = scalar_region(op, computation(op), elements_of(inputs), {element});
  return {{element, inputs[0].shape, apply_elementwise(op, body, all_parts(inputs))}};
}

constexpr OpDefinition kReductionOps[] = {
    {"stablehlo.reduce", reduce_op, kVariadic, 0, kVariadic, 1},
    {"stablehlo.map", map, kVariadic, 0, 1, 1},
};

}  // namespace

OpFamily reduction_ops() { return kReductionOps; }

void refuse_combining_layers(const Op& op, const Shape& available) {
  const Types operands = types_of(op.syntax.operands);
  const Types layers(operands.begin() + std::ssize(operands) / 2, operands.end());
  if (std::ranges::all_of(layers, [](auto* type) { return type->shape.empty(); })) return;
  require_compatible(op, types_of(computation(op).arguments), join(layers, layers),
                     "the arguments of its region");
  require_compatible(op, returned_types(computation(op)), layers, "the results of its region");
  for (const mlir::Type* layer : layers) {
    auto next = available.begin();
    for (const int64_t size : layer->shape) {
      next = std::find_if(next, available.end(), [&](const Dim& each) {
        return size == mlir::kDynamic || !each.is_constant() || each == size;
      });
      op.require(next != available.end(), "has the initial value {}; expected a scalar", *layer);
      ++next;
    }
  }
  op.unsupported("has initial values that are not scalars");
}

Reduction::Reduction(const Op& op, size_t extra)
    : op_(op), tensors_(reduced_tensors(op, extra)), combiner_(op, computation(op), tensors_) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Array& given = op.scalar_operand(tensors_.size() + i);
    initial_.push_back(combiner_.initial_value(op, given, tensors_[i], i));
  }
  tensors_ = combiner_.promote(op, tensors_);
}

Arrays Reduction::reduce(const Arrays& tensors, const Axes& axes) const {
  const Shape& shape = tensors[0].shape;
  return accumulate(graph::Reduce{axes}, tensors, pick(shape, other_axes(shape.size(), axes)));
}

Arrays Reduction::scan(const Arrays& tensors, graph::Scan scan) const {
  return accumulate(scan, tensors, tensors[0].shape);
}

Arrays Reduction::accumulate(graph::OpKind kind, const Arrays& tensors, const Shape& shape) const {
  Builder& builder = op_.builder;
  const Exprs operands = all_parts(join(tensors, initial_));
  const ElementType first = operands[0].element();
  if (first.is_narrow_float() && combiner_.is(ScalarOp::Add)) {
    const Values wide = values_of({widen(operands[0]), widen(operands[1])});
    const Values total = builder.append(std::move(kind), wide, {{kF32, shape}},
                                        {combiner(builder, ScalarOp::Add, kF32)});
    return {make_array({Expr(builder, total[0]).to(first)})};
  }
  std::vector<graph::Type> types = part_types(tensors);
  for (graph::Type& type : types) type.shape = shape;
  return regroup(tensors, exprs_of(builder, builder.append(std::move(kind), values_of(operands),
                                                           types, {combiner_.block})));
}

}  // namespace tenon::stablehlo
