#include "import/onnx/precision.h"

#include <algorithm>

namespace tenon::onnx {

using enum OpDefinition::Elements;

Expr Precision::unrounded(Expr x) const {
  const graph::Op* maker = x.element() == kF16 ? knowledge_.maker(x.value()) : nullptr;
  if (!maker || !maker->is(ScalarOp::Convert)) return x;
  const Expr source = x.with(maker->operands[0]);
  return source.element() == kF32 ? source : x;
}

bool Precision::is_computed(Expr x) const {
  return unrounded(x).value() != x.value() && !casts_.contains(x.value());
}

std::optional<ElementType> Precision::narrow_type(const Node& node, int elements,
                                                  bool is_stored) const {
  if ((elements & Widened) != 0) {
    const ElementType first = node.input(0).element();
    return first.is_narrow_float() ? std::optional(first) : std::nullopt;
  }
  if ((elements & (Moves | Computes | Multiplies)) == 0) return std::nullopt;
  Exprs floats;
  for (size_t i = 0; i < node.given.size(); ++i) {
    if (node.has(i) && node.input(i).element().is_float()) floats.push_back(node.input(i));
  }
  // Types that do not match are left for the op to refuse.
  if (floats.empty() || std::ranges::any_of(floats, [](Expr x) { return x.element() != kF16; }))
    return std::nullopt;
  // So a table is looked up in f16, and a cache of keys grows in f16.
  if ((elements & Moves) != 0 &&
      (is_stored || std::ranges::none_of(floats, [&](Expr x) { return is_computed(x); })))
    return std::nullopt;
  return kF16;
}

std::optional<ElementType> Precision::widen_inputs(Node& node, int elements, bool is_stored) const {
  const bool multiplies = (elements & Multiplies) != 0;
  if (multiplies && node.input(0).element() != node.input(1).element()) {
    node.fail("cannot multiply {} and {}", to_string(node.input(0).element()),
              to_string(node.input(1).element()));
  }
  const std::optional<ElementType> narrow = narrow_type(node, elements, is_stored);
  for (size_t i = 0; narrow && i < node.given.size(); ++i) {
    if (!node.has(i)) continue;
    if (!multiplies || i != 1) {
      node.given[i] = node.wide_input(i).value();
    } else if (!knowledge_.is_fixed(node.value(i))) {
      node.given[i] = unrounded(node.input(i)).value();
    }
  }
  return narrow;
}

}  // namespace tenon::onnx
