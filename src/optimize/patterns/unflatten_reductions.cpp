#include "optimize/patterns/unflatten_reductions.h"

#include "graph/indexing.h"
#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// How many ops may lie between a flattening and its reduction.
constexpr int kDeepestFlattening = 4;

// The sizes that a tensor's last axis was merged from. A tensor in memory does not count, since its
// position needs no division.
std::optional<Shape> find_merged_sizes(const Rewriter& r, Value x, int depth) {
  const Op* op = r.definition(x);
  if (op && op->is<Elementwise>() && depth > 0) {
    for (const Value operand : op->operands) {
      if (std::optional<Shape> sizes = find_merged_sizes(r, operand, depth - 1)) return sizes;
    }
  }
  if (!op || !op->is<View>() || !r.definition_as<Elementwise>(op->operands[0])) return std::nullopt;
  const Shape merged = r.shape(x), whole = r.shape(op->operands[0]);
  const Symbol last = axis(r.type(x).rank() - 1);
  Shape sizes;
  for (size_t a = 0; a < whole.size(); ++a) {
    if (op->as<View>()->source[a].depends_on(last)) sizes.push_back(whole[a]);
  }
  const bool is_merged =
      sizes.size() > 1 && static_shape(sizes) && element_count(sizes) == merged.back();
  return is_merged ? std::optional(sizes) : std::nullopt;
}

Replacement unflatten(Rewriter& r, Op& op) {
  if (!op.is<Reduce>() || op.results.size() != 1) return std::nullopt;
  Shape shape = r.shape(op.operands[0]);
  Axes axes = op.as<Reduce>()->axes;
  if (axes.empty() || axes.back() != std::ssize(shape) - 1) return std::nullopt;
  const std::optional<Shape> sizes = find_merged_sizes(r, op.operands[0], kDeepestFlattening);
  if (!sizes) return std::nullopt;
  axes = join(axes, axis_range(std::ssize(shape), std::ssize(shape) + std::ssize(*sizes) - 1));
  shape.pop_back();
  return r.reduce({r.reshape(op.operands[0], join(shape, *sizes))}, {op.operands[1]}, axes,
                  std::move(op.regions[0]));
}

}  // namespace

void unflatten_reductions(Module& module) {
  const auto is_reduction = [](const Op& op) { return op.is<Reduce, While, Case>(); };
  for (Function& function : module.functions) {
    if (std::ranges::any_of(function.body.ops, is_reduction)) rewrite(function, unflatten);
  }
}

}  // namespace tenon::optimize
