// Sort, and the ops that keep the first few elements of an order.

#include <algorithm>

#include "import/common/indexing.h"
#include "import/common/reductions.h"
#include "import/stablehlo/constraints/scalar_regions.h"

namespace tenon::stablehlo {
namespace {

graph::Block read_comparator(const Op& op, const Arrays& tensors) {
  std::vector<Element> pairs;
  for (const Array& x : tensors) pairs.insert(pairs.end(), 2, x.element);
  return scalar_region(op, computation(op), pairs, {kBool});
}

Arrays sort_along(const Op& op, const Arrays& tensors, int along, graph::Block comparator) {
  // The graph pairs up tensors, and the parts of a complex one are two of them.
  auto parameter = comparator.parameters.begin();
  for (const Array& x : tensors) {
    if (x.element.is(kComplex)) std::swap(parameter[1], parameter[2]);
    parameter += 2 * std::ssize(x.parts);
  }
  const Values sorted = op.builder.append(graph::Sort{along}, all_values(tensors),
                                          part_types(tensors), {std::move(comparator)});
  return regroup(tensors, exprs_of(op.builder, sorted));
}

Arrays sort(Op& op) {
  op.require(!op.operands.empty(), "has no operands");
  const Arrays tensors = op.same_shape(op.operands);
  const int rank = tensors[0].rank();
  const int64_t along = op.attributes.integer("dimension", -1);
  op.require(along >= -rank && along < rank, "sorts dimension {} of {}", along, tensors[0]);
  return sort_along(op, tensors, static_cast<int>(along < 0 ? along + rank : along),
                    read_comparator(op, tensors));
}

void require_enough(const Op& op, const Array& x, int along, const Dim& count) {
  op.require_at_most(0, count, "keeps $1 elements");
  op.require_at_most(count, x.shape[along], "keeps $0 elements of a dimension of $1");
}

Arrays first_few(const Op& op, const Dim& count) {
  const Array& x = op.operands[0];
  op.require_element(x.element, kPredicate | kInteger | kFloat);
  op.require(x.rank() > 0, "takes a scalar; expected at least one dimension");
  const bool smallest = op.attributes.has("largest") && !op.attributes.flag("largest");
  require_enough(op, x, x.rank() - 1, count);
  const Extremes found = top_k(x.expr(), x.rank() - 1, count, !smallest);
  return {make_array({found.values}), make_array({found.positions})};
}

Arrays top_k_op(Op& op) { return first_few(op, op.attributes.integer("k")); }
Arrays dynamic_top_k(Op& op) { return first_few(op, op.sizes(1, {})[0]); }

// If the comparator is just `<` or `>` on the first tensor: whether it is `<`.
std::optional<bool> puts_smallest_first(const graph::Block& comparator) {
  if (comparator.ops.size() != 1) return std::nullopt;
  const graph::Op& only = comparator.ops[0];
  const Values keys = {comparator.parameters[0], comparator.parameters[1]};
  if (!only.is(ScalarOp::Less) || only.results != comparator.results ||
      !std::ranges::is_permutation(only.operands, keys))
    return std::nullopt;
  return only.operands == keys;
}

// The operands are n tensors and n initial values. The exact answer meets any recall target.
Arrays approximate_top_k(const Op& op, size_t extra,
                         const std::function<Dim(const Attributes&)>& k) {
  const size_t count = op.syntax.results.size();
  op.require(count > 0 && op.operands.size() >= 2 * count + extra, "has {} operands for {} results",
             op.operands.size(), count);
  const Attributes config = op.attributes.nested(
      op.attributes.has("mhlo.backend_config") ? "mhlo.backend_config" : "backend_config");
  Arrays tensors = op.same_shape(op.operands_from(0, count));
  const int along = config.axis("reduction_dim", tensors[0].rank());
  op.require(op.result_rank() == tensors[0].rank(), "takes {} and gives {}", tensors[0],
             op.result_type());
  // Unless asked to aggregate, it may give more than k.
  const int64_t declared = op.result_type().shape[along];
  const Dim kept = declared == mlir::kDynamic ? k(config) : declared;
  require_enough(op, tensors[0], along, kept);
  graph::Block comparator = read_comparator(op, tensors);
  const std::optional<bool> smallest = puts_smallest_first(comparator);
  if (smallest && tensors[0].element.is(kInteger | kFloat)) {  // the rest need not be sorted
    const Expr positions = top_k(tensors[0].expr(), along, kept, !*smallest).positions;
    for (Array& x : tensors) x = x.map(gather_along, along, positions);
    return tensors;
  }
  tensors = sort_along(op, tensors, along, std::move(comparator));
  for (Array& x : tensors) x = x.map(slice, along, 0, kept, 1);
  return tensors;
}

Arrays approx_top_k(Op& op) {
  return approximate_top_k(op, 0, [](const Attributes& config) { return config.integer("top_k"); });
}

Arrays dynamic_approx_top_k(Op& op) {
  return approximate_top_k(
      op, 1, [&](const Attributes&) { return op.sizes(2 * op.syntax.results.size(), {})[0]; });
}

constexpr OpDefinition kSortOps[] = {
    {"stablehlo.sort", sort, kVariadic, 0, kVariadic, 1},
    {"chlo.top_k", top_k_op, 1, 0, 2},
    {"@stablehlo.dynamic_top_k", dynamic_top_k, 2, kReadsSizes, 2},
    {"@ApproxTopK", approx_top_k, kVariadic, 0, kVariadic},
    {"@stablehlo.dynamic_approx_top_k", dynamic_approx_top_k, kVariadic, kReadsSizes, kVariadic},
};

}  // namespace

OpFamily sort_ops() { return kSortOps; }

}  // namespace tenon::stablehlo
