// What the passes over quantized graphs share. No op quantizes: these find the formula among the
// elementwise ops, whichever importer wrote it.
#pragma once

#include <optional>

#include "graph/rewrite.h"

namespace tenon::optimize {

inline bool is_byte(ElementType element) { return element == kI8 || element == kU8; }

// Whether the function rounds floats to bytes, or multiplies bytes.
bool is_quantized(const graph::Function& function);

// Whether a Dot's kernel can find the range of what it makes: it multiplies two matrices of
// integers.
bool finds_range(const graph::Function& function, const graph::Op& dot);

// Whether the op is a View that repeats its operand along a whole axis.
bool is_broadcast(const graph::Function& function, const graph::Op& op);

// Rewrites the quantized functions, and simplifies what the rule builds. Each gets a copy of the
// rule.
void rewrite_quantized(graph::Module& module, const graph::Rule& rule);

// The x and the number of `x op number`, in either order if that does not matter.
struct WithNumber {
  graph::Value x;
  double number;
};
std::optional<WithNumber> match_with_number(const graph::Rewriter& r, graph::Value value,
                                            ScalarOp op);

// clamp(x * scale + shift, low, high), with a positive scale.
struct Ramp {
  graph::Value x;
  double scale, shift, low, high;
  int scalings;  // how many ops went into `scale`
};
// Looks through as many ops as it can, which may be none.
Ramp match_ramp(const graph::Rewriter& r, graph::Value value);

// A conversion of round_even(steps) + zero from f32 to bytes.
struct Rounding {
  graph::Value steps, rounded;
  double zero;
  bool lowers_nan;  // a NaN among the steps gives the lowest byte, and not 0
};
std::optional<Rounding> match_rounding(const graph::Rewriter& r, const graph::Op& op);

// Whether a few sums and products make the tensor from integers and fixed numbers. Those numbers
// are scales and biases, which are taken to be finite.
bool is_finite(const graph::Rewriter& r, graph::Value value);

// The i32 sums of one operand of a Dot along its depth, for each element of the result.
graph::Value sums_along_depth(graph::Builder& b, const graph::Op& op, size_t side);

// Whether the op only moves the elements of its first operand or of its pieces, or picks the least
// or greatest of them. If so, the number of leading operands that its elements come from.
std::optional<size_t> count_moved_operands(const graph::Op& op);

// The same op, with those operands changed to elements of another type.
graph::Value move_changed(graph::Rewriter& r, const graph::Op& op,
                          const std::function<graph::Value(graph::Value)>& change);

}  // namespace tenon::optimize
