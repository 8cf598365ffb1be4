#include "import/onnx/ops/stacks.h"

#include <algorithm>

#include "import/onnx/data_checks.h"
#include "import/onnx/translator.h"

namespace tenon::onnx {
namespace {

// x, cut to measured sizes along some of its axes.
Expr without_padding(const Node& node, Expr x, const Axes& axes, const Exprs& sizes) {
  if (axes.empty()) return x;
  Shape shape = x.shape();
  place(shape, axes, node.translator.sizes_of(node, stack(sizes, 0), "member"));
  for (const int a : axes) {
    node.require_at_most(0, shape[a], "has a member of {1} elements");
    node.require_at_most(shape[a], x.size(a), "has a member of {0} elements in room for {1}");
  }
  return crop(x, shape);
}

}  // namespace

Stack stack_of(const Node& node, const Exprs& members) {
  std::vector<Stack> singles;
  for (const Expr& x : members) singles.push_back(Stack::even(insert_axis(x, 0)));
  return joined(node, singles);
}

Stack stack_of(const Node& node, const Sequence& sequence) {
  if (sequence.stack) return *sequence.stack;
  node.require(!sequence.list->empty(), "takes from an empty sequence");
  return stack_of(node, *sequence.list);
}

Expr sizes_along(const Stack& stack, int along) {
  if (stack.sizes[along]) return *stack.sizes[along];
  return iota(stack.layers.builder(), {stack.length()}, stack.layers.size(along + 1));
}

Stack part_of(const Stack& stack, const Dim& start, const Dim& count) {
  Stack part = {slice(stack.layers, 0, start, count), stack.sizes};
  for (std::optional<Expr>& sizes : part.sizes) {
    if (sizes) sizes = slice(*sizes, 0, start, count);
  }
  return part;
}

Stack joined(const Node& node, const std::vector<Stack>& stacks) {
  const Expr first = stacks[0].layers;
  for (const Stack& each : stacks) {
    node.require(each.layers.element() == first.element() && each.layers.rank() == first.rank(),
                 "has members of different types or ranks in a sequence whose length is not fixed");
  }
  Shape room = first.shape();
  std::vector<std::optional<Expr>> sizes(first.rank() - 1);
  for (int a = 0; a < std::ssize(sizes); ++a) {
    if (std::ranges::all_of(stacks, [&](const Stack& each) {
          return !each.sizes[a] && node.facts().proves_equal(each.layers.size(a + 1), room[a + 1]);
        }))
      continue;
    Exprs pieces;
    for (const Stack& each : stacks) {
      pieces.push_back(sizes_along(each, a));
      room[a + 1] = node.facts().simplify(max(room[a + 1], each.layers.size(a + 1)));
    }
    sizes[a] = concatenate(pieces, 0);
  }
  Exprs layers;
  for (const Stack& each : stacks)
    layers.push_back(pad(each.layers, 0, replaced(room, 0, each.length())));
  return {concatenate(layers, 0), sizes};
}

Sequence joined(const Node& node, const Sequence& front, const Stack& back) {
  if (front.list && front.list->empty()) return {.stack = back};
  return {.stack = joined(node, {stack_of(node, front), back})};
}

Expr member_of(const Node& node, const Stack& stack, Expr position) {
  Axes axes;
  Exprs sizes;
  for (int a = 0; a < std::ssize(stack.sizes); ++a) {
    if (!stack.sizes[a]) continue;
    axes.push_back(a);
    sizes.push_back(take(*stack.sizes[a], 0, position));
  }
  return without_padding(node, take(stack.layers, 0, position), axes, sizes);
}

Expr even_layers(const Node& node, const Stack& stack, std::optional<int> uneven) {
  Axes axes;
  Exprs sizes;
  for (int a = 0; a < std::ssize(stack.sizes); ++a) {
    if (!stack.sizes[a] || a == uneven) continue;
    axes.push_back(a + 1);
    sizes.push_back(maximum(reduce(ScalarOp::Maximum, *stack.sizes[a], {0}), 0));
    require_all(node, *stack.sizes[a] == sizes.back(),
                fmt::format("joins tensors whose sizes differ along axis {}", a));
  }
  return without_padding(node, stack.layers, axes, sizes);
}

Expr concatenated(const Node& node, const Stack& stack, int along) {
  const Expr layers = move_axis(even_layers(node, stack, along), 0, along);
  const Shape places = {stack.length(), layers.size(along + 1)};
  const Expr padded =
      reshape(layers, replaced(erased(layers.shape(), along), along, element_count(places)));
  if (!stack.sizes[along]) return padded;
  const Expr sizes = *stack.sizes[along];
  const Dim total = node.translator.sizes_of(node, reduce(ScalarOp::Add, sizes, {0}), "total")[0];
  node.require_at_most(0, total, "joins {1} elements");
  const Expr is_used = iota(node.builder, places, axis(1)) < broadcast(sizes, places, {0});
  return take(padded, along, true_positions(ravel(is_used), total));
}

}  // namespace tenon::onnx
