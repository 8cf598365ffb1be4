#include "import/onnx/ops/indexing.h"

#include <map>

#include "import/onnx/data_checks.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

constexpr std::string_view kOutOfRange =
    "has the index {}, which is out of range for an axis of size {}";

Exprs gather_op(Node& node) {
  const Expr x = node.input(0);
  const Expr indices = node.indices(1);
  const int along = node.axis(node.integer("axis", 0), x.rank());
  const std::optional<Dims> known = node.translator.known_sizes(node, indices);
  const bool picks_sizes = x.rank() == 1 && node.translator.known_elements(node, x);
  if (!known || known->empty() || (known->size() > 1 && !picks_sizes))
    return {look_up(node, x, along, indices)};

  const Dim size = x.size(along);
  Exprs pieces;
  for (const Dim& index : *known) {
    for (const Dim& room : {size + index, size - 1 - index}) {
      node.require_nonnegative(room, index, size,
                               "has the index {0}, which is out of range for an axis of size {1}");
    }
    pieces.push_back(slice(x, along, from_start(node.facts(), index, size), 1));
  }
  Shape shape = erased(x.shape(), along);
  const Shape picked = indices.shape();
  shape.insert(shape.begin() + along, picked.begin(), picked.end());
  return {reshape(concatenate(pieces, along), shape)};
}

// The positions of GatherElements and ScatterElements.
Expr element_positions(const Node& node, Expr x, int along) {
  const Expr indices = node.indices(1);
  node.require(indices.rank() == x.rank(), "has indices of rank {} for a tensor of rank {}",
               indices.rank(), x.rank());
  for (const int a : other_axes(x.rank(), {along}))
    node.require_at_most(indices.size(a), x.size(a), "has {0} indices along an axis of size {1}");
  return checked_positions(node, indices, x.size(along));
}

Exprs gather_elements(Node& node) {
  const Expr x = node.input(0);
  const int along = node.axis(node.integer("axis", 0), x.rank());
  return {gather_along(x, along, element_positions(node, x, along))};
}

std::optional<ScalarOp> reduction_of(const Node& node) {
  using enum ScalarOp;
  const bool is_bool = node.input(0).element().is_bool();
  const std::map<std::string_view, std::optional<ScalarOp>> ops = {
      {"none", {}},
      {"", {}},
      {"add", is_bool ? Or : Add},
      {"mul", is_bool ? And : Multiply},
      {"max", Maximum},
      {"min", Minimum}};
  return ops.at(node.choice("reduction", {"none", "add", "mul", "max", "min", ""}));
}

Exprs scatter_elements(Node& node) {
  const Expr x = node.input(0);
  const int along = node.axis(node.integer("axis", 0), x.rank());
  const Expr positions = element_positions(node, x, along);
  return {scatter_along(x, along, positions, node.input_of_shape(2, positions.shape()),
                        reduction_of(node))};
}

// The slices of a tensor that index vectors pick, for GatherND and ScatterND.
struct Slices {
  Slices(const Node& node, Expr x, int64_t batch_rank) {
    const Expr indices = node.indices(1);
    node.require(batch_rank >= 0 && batch_rank < indices.rank(),
                 "has indices of rank {} and {} batch axes", indices.rank(), batch_rank);
    const int outer = indices.rank() - 1;
    const int64_t depth = indices.size(outer).constant().value_or(-1);
    node.require(depth >= 0 && depth <= x.rank() - batch_rank,
                 "has index vectors of length {} for a tensor of rank {}",
                 to_string(indices.size(outer)), x.rank());
    const Axes whole = axis_range(batch_rank + depth, x.rank());
    shape = join(pick(indices.shape(), axis_range(0, outer)), pick(x.shape(), whole));
    const IndexMap point = identity_map(shape.size());
    offsets = join(join(identity_map(batch_rank), IndexMap(depth)),
                   IndexMap(point.begin() + outer, point.end()));
    for (int a = 0; a < batch_rank; ++a)
      node.require_equal(x.size(a), indices.size(a), "has batches of {0} and {1}");
    for (const int a : axis_range(batch_rank, batch_rank + depth)) {
      const Expr along =
          checked_positions(node, index_along(indices, outer, a - batch_rank), x.size(a));
      starts.push_back({a, x.size(a) - 1});
      positions.push_back(broadcast(along, shape, axis_range(0, outer)));
    }
  }

  Shape shape;
  IndexMap offsets;
  std::vector<graph::Start> starts;
  Exprs positions;
};

Exprs gather_nd(Node& node) {
  const Expr x = node.input(0);
  const Slices slices(node, x, node.integer("batch_dims", 0));
  return {gather(x, {slices.offsets, slices.starts}, slices.positions, slices.shape)};
}

Exprs scatter_nd(Node& node) {
  const Expr x = node.input(0);
  const Slices slices(node, x, 0);
  return {scatter(x, {slices.offsets, slices.starts, graph::Scatter::Drop},
                  node.input_of_shape(2, slices.shape), slices.positions, reduction_of(node))};
}

Exprs tensor_scatter(Node& node) {
  const Expr cache = node.input_of_rank_at_least(0, 2);
  const int along = node.axis(node.integer("axis", -2), cache.rank());
  Shape shape = cache.shape();
  shape[along] = node.input(1, cache.rank()).size(along);
  Expr positions = iota(node.builder, shape, axis(along));
  const bool wraps = node.choice("mode", {"linear", "circular"}) == "circular";
  node.require_at_most(shape[along], cache.size(along),
                       "writes {0} elements to an axis of size {1}");
  if (node.has(2)) {
    const Expr starts = node.indices(2).to(kI64);
    require_all_within(node, starts, 0,
                       wraps ? Dim(INT64_MAX) : cache.size(along) - shape[along] + 1,
                       "writes from the index {}, which has to be at least 0 and below {}");
    positions = positions + node.vector_along(starts, shape, 0);
  }
  if (wraps) positions = positions % number(positions, cache.size(along));
  return {scatter_along(cache, along, positions, node.input_of_shape(1, shape))};
}

Exprs one_hot(Node& node) {
  const Dim depth = node.size(1);
  node.require_at_most(1, depth, "has the depth {1}");
  const Expr indices = from_start(node.input(0).to(kI64), depth);
  const Expr values = node.input_of_shape(2, {2});
  const int along = node.axis(node.integer("axis", -1), indices.rank() + 1);
  const Shape shape = inserted(indices.shape(), along, depth);
  const Expr is_hot = unreduce(indices, shape, {along}) == iota(node.builder, shape, axis(along));
  return {select(is_hot, index_along(values, 0, 1), index_along(values, 0, 0))};
}

Exprs trilu(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 2);
  const Expr diagonal = iota(node.builder, x.shape(), Dim(axis(x.rank() - 1)) - axis(x.rank() - 2));
  const Expr limit = node.has(1) ? node.scalar(1) : 0;
  return {select(node.flag("upper", true) ? diagonal >= limit : diagonal <= limit, x, 0)};
}

Exprs reverse_sequence(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 2);
  const Axes axes = node.axes({node.integer("time_axis", 0), node.integer("batch_axis", 1)}, 2);
  const Expr time = iota(node.builder, x.shape(), axis(axes[0]));
  require_all_within(node, node.indices(1), 0, x.size(axes[0]) + 1,
                     "has the sequence length {}, which has to be at least 0 and below {}");
  const Expr length = node.vector_along(node.indices(1).to(kI64), x.shape(), axes[1]);
  return {gather_along(x, axes[0], select(time < length, length - 1 - time, time))};
}

constexpr OpDefinition kIndexingOps[] = {
    {"Gather", gather_op, 2, "axis", Moves},
    {"GatherElements", gather_elements, 2, "axis", Moves},
    {"GatherND", gather_nd, 2, "batch_dims", Moves},
    {"OneHot", one_hot, 3, "axis"},
    {"ReverseSequence", reverse_sequence, 2, "batch_axis time_axis", Moves},
    {"Scatter", scatter_elements, 3, "axis", Moves},
    {"ScatterElements", scatter_elements, 3, "axis reduction", Moves},
    {"ScatterND", scatter_nd, 3, "reduction", Moves},
    {"TensorScatter", tensor_scatter, 3, "axis mode", Moves},
    {"Trilu", trilu, 2, "upper", Moves},
};

}  // namespace

Expr checked_positions(const Node& node, Expr indices, const Dim& size) {
  node.require(size != 0 || element_count(indices.shape()).constant().value_or(0) == 0,
               "indexes an axis of size 0");
  require_all_within(node, indices, -size, size, kOutOfRange);
  return from_start(indices, size);
}

Expr look_up_rows(const Node& node, Expr table, Expr rows) {
  require_all_within(node, rows, 0, table.size(0), kOutOfRange);
  return take(table, 0, rows);
}

Expr look_up(const Node& node, Expr table, int along, Expr indices) {
  return take(table, along, checked_positions(node, indices, table.size(along)));
}

OpFamily indexing_ops() { return kIndexingOps; }

}  // namespace tenon::onnx
