// Between a sequence and the two tensors that callers know it as, which containers.h describes.
#include <algorithm>

#include "import/onnx/ops/stacks.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

Exprs unstack_input(Node& node) {
  const Expr layers = node.input_of_rank_at_least(0, 1);
  const Dim length = layers.size(0);
  // Nothing tells the rank of an empty sequence that declares none, so it arrives as one of
  // scalars.
  if (layers.rank() == 1 &&
      node.choose({{length - 1}, {-length}}, length, 0, "has {0} members of no rank") == 1)
    return {node.translator.make_sequence({Exprs()})};
  const Expr sizes = node.input_of_shape(1, {length, layers.rank() - 1});
  Stack stack = Stack::even(layers);
  for (int a = 0; a + 1 < layers.rank(); ++a) stack.sizes[a] = index_along(sizes, 1, a);
  return {node.translator.make_sequence({.stack = stack})};
}

Exprs end_to_end(const Node& node, const Exprs& list) {
  if (list.empty()) {
    return {full(node.builder, {0}, 0, node.element_type("dtype", kF32)),
            full(node.builder, {0, 0}, 0, kI64)};
  }
  const int rank = std::ranges::max(list, {}, &Expr::rank).rank();
  Exprs pieces;
  Dims sizes;
  for (const Expr x : list) {
    pieces.push_back(ravel(x));
    sizes = join(std::move(sizes), join(x.shape(), Dims(rank - x.rank(), -1)));
  }
  return {concatenate(pieces, 0), node.translator.tensor_of(sizes, {std::ssize(list), rank})};
}

Exprs stack_output(Node& node) {
  const Sequence& sequence = node.sequence(0);
  if (!sequence.stack) return end_to_end(node, *sequence.list);
  const Expr layers = sequence.stack->layers;
  Exprs sizes = {full(node.builder, {layers.size(0), 0}, 0, kI64)};
  for (int a = 0; a + 1 < layers.rank(); ++a)
    sizes.push_back(insert_axis(sizes_along(*sequence.stack, a), 1));
  return {layers, concatenate(sizes, 1)};
}

constexpr OpDefinition kSequencePortOps[] = {
    {"tenon.Stack", stack_output, 1, "dtype"},
    {"tenon.Unstack", unstack_input, 2},
};

}  // namespace

OpFamily sequence_port_ops() { return kSequencePortOps; }

}  // namespace tenon::onnx
