// Gather and scatter pair the elements of a tensor with those of a set of windows, in one way.

#include <algorithm>

#include "import/common/indexing.h"
#include "import/stablehlo/constraints/scalar_regions.h"

namespace tenon::stablehlo {
namespace {

// What each op calls its dimension numbers.
struct FieldNames {
  std::string_view record, window, collapsed, tensor_batch, index_batch, indexed;
};

constexpr FieldNames kGatherFields = {"dimension_numbers",           "offset_dims",
                                      "collapsed_slice_dims",        "operand_batching_dims",
                                      "start_indices_batching_dims", "start_index_map"};
constexpr FieldNames kScatterFields = {
    "scatter_dimension_numbers",     "update_window_dims",
    "inserted_window_dims",          "input_batching_dims",
    "scatter_indices_batching_dims", "scatter_dims_to_operand_dims"};

// "The windows" are gather's result or scatter's updates. Each of their axes either runs within a
// window, or chooses a window by running along an axis of the indices.
class Windows {
 public:
  Windows(const Op& op, const FieldNames& names, const Array& tensor, const Array& indices)
      : op_(op), tensor_(tensor), indices_(indices) {
    op.require_element(indices.element, kInteger);
    const Attributes fields = op.attributes.record(names.record);
    vector_axis_ = fields.axis("index_vector_dim", indices.rank() + 1);
    index_axes_ = other_axes(indices.rank(), {vector_axis_});
    const size_t rank = index_axes_.size() + fields.integers(names.window).size();
    within_ = fields.sorted_axes(names.window, static_cast<int>(rank));
    choosing_ = other_axes(rank, within_);
    collapsed_ = fields.sorted_axes(names.collapsed, tensor.rank());
    tensor_batch_ = fields.sorted_axes(names.tensor_batch, tensor.rank());
    index_batch_ = fields.axes(names.index_batch, indices.rank());
    indexed_ = fields.axes(names.indexed, tensor.rank());
    spanned_ = other_axes(tensor.rank(), join(collapsed_, tensor_batch_));
    check(names);
  }

  const Axes& collapsed() const { return collapsed_; }
  const Axes& spanned() const { return spanned_; }  // the tensor's axes that the windows keep
  int rank() const { return static_cast<int>(within_.size() + choosing_.size()); }

  // From the sizes of one window, along each axis of the tensor, to the shape of all, and back.
  Shape shape(const Shape& window) const {
    Shape all(rank());
    place(all, within_, pick(window, spanned_));
    place(all, choosing_, pick(indices_.shape, index_axes_));
    return all;
  }
  Shape window(const Shape& all) const {
    Shape sizes(tensor_.rank(), 1);
    place(sizes, spanned_, pick(all, within_));
    return sizes;
  }

  // The element of the tensor for each position in the windows, if all starts are zero.
  IndexMap offsets() const {
    IndexMap map(tensor_.rank());
    place(map, spanned_, pick(identity_map(rank()), within_));
    place(map, tensor_batch_, pick(index_position(), index_batch_));
    return map;
  }

  std::vector<graph::Start> starts(const Shape& window) const {
    std::vector<graph::Start> all;
    for (const int i : indexed_) all.push_back({i, tensor_.shape[i] - window[i]});
    return all;
  }

  Exprs start_values(const Shape& window) const {
    Exprs values;
    IndexMap position = index_position();
    for (size_t i = 0; i < indexed_.size(); ++i) {
      if (vector_axis_ < indices_.rank()) position[vector_axis_] = i;
      values.push_back(
          view(indices_.expr(), choosing_.empty() ? Shape() : shape(window), position));
    }
    return values;
  }

  // A window has an element on each collapsed axis, so a tensor that has none there has no windows.
  bool miss_the_tensor() const {
    return std::ranges::any_of(collapsed_, [&](int i) { return tensor_.shape[i] == 0; });
  }

 private:
  IndexMap index_position() const {
    IndexMap position(indices_.rank());
    place(position, index_axes_, pick(identity_map(rank()), choosing_));
    return position;
  }

  void check(const FieldNames& names) const {
    const auto both = [](std::string_view a, std::string_view b) {
      return fmt::format("{} and {}", a, b);
    };
    op_.require_disjoint(collapsed_, tensor_batch_, both(names.collapsed, names.tensor_batch));
    op_.require_disjoint(indexed_, tensor_batch_, both(names.indexed, names.tensor_batch));
    op_.require_disjoint(index_batch_, {vector_axis_}, both(names.index_batch, "index_vector_dim"));
    op_.require(spanned_.size() == within_.size(), "has {} {} for {}; expected {}", within_.size(),
                names.window, tensor_, spanned_.size());
    op_.require(tensor_batch_.size() == index_batch_.size(), "has {} {} but {} {}",
                tensor_batch_.size(), names.tensor_batch, index_batch_.size(), names.index_batch);
    for (size_t i = 0; i < tensor_batch_.size(); ++i) {
      op_.require_equal(tensor_.shape[tensor_batch_[i]], indices_.shape[index_batch_[i]],
                        "pairs a batch of $0 in {} with one of $1 in {}", tensor_, indices_);
    }
    op_.require_equal(vector_axis_ < indices_.rank() ? indices_.shape[vector_axis_] : 1,
                      indexed_.size(), "has indices of $0 numbers, but $1 entries in {}",
                      names.indexed);
  }

  const Op& op_;
  const Array& tensor_;
  const Array& indices_;
  int vector_axis_;
  Axes within_, choosing_;                             // of the windows
  Axes collapsed_, tensor_batch_, spanned_, indexed_;  // of the tensor
  Axes index_axes_, index_batch_;                      // of the indices
};

void require_fit(const Op& op, const Array& tensor, const Shape& window, const Axes& axes) {
  for (const int i : axes) {
    op.require_at_most(0, window[i], "has a window of size $1");
    op.require_at_most(window[i], tensor.shape[i],
                       "has a window of $0 in dimension {} of {}, which has size $1", i, tensor);
  }
}

Arrays gather_windows(const Op& op, const Shape& slice_sizes) {
  const Array& x = op.operands[0];
  const Windows windows(op, kGatherFields, x, op.operands[1]);
  require_fit(op, x, slice_sizes, axis_range(0, x.rank()));
  for (const int i : other_axes(x.rank(), windows.spanned())) {
    op.require_at_most(slice_sizes[i], 1, "drops dimension {}, where its slices have size $0", i);
  }
  const Shape shape = windows.shape(slice_sizes);
  if (windows.miss_the_tensor()) return {zeros(op.builder, x.element, shape)};
  const Shape window = windows.window(shape);
  require_fit(op, x, window, windows.collapsed());
  const graph::Gather how = {windows.offsets(), windows.starts(window)};
  const Exprs starts = windows.start_values(window);
  return {x.map([&](Expr part) { return gather(part, how, starts, shape); })};
}

Arrays gather_op(Op& op) {
  return gather_windows(op, op.attributes.dims("slice_sizes", op.operands[0].rank()));
}

Arrays dynamic_gather(Op& op) { return gather_windows(op, op.sizes(2, {op.operands[0].rank()})); }

// As in XLA, a window that is partly out of range is dropped whole.
Arrays scatter_op(Op& op) {
  const size_t count = op.syntax.results.size();
  op.require(count > 0 && op.operands.size() == 2 * count + 1,
             "has {} operands and {} results; expected indices, and a tensor and an update for "
             "each result",
             op.operands.size(), count);
  Arrays tensors = op.same_shape(op.operands_from(0, count));
  Arrays updates = op.same_shape(op.operands_from(count + 1));
  const Array first = tensors[0];
  const Windows windows(op, kScatterFields, first, op.operands[count]);
  op.require_rank(updates[0], windows.rank(), "its update");
  const Shape window = windows.window(updates[0].shape);
  require_fit(op, first, window, windows.spanned());
  for (size_t i = 0; i < count; ++i) {
    op.require(updates[i].element.is_like(tensors[i].element), "writes {} into {}", updates[i],
               tensors[i]);
    updates[i] = op.conform(updates[i], windows.shape(window), "its update");
  }
  Combiner combiner(op, computation(op), tensors);
  tensors = combiner.promote(op, tensors);
  updates = combiner.promote(op, updates);
  if (windows.miss_the_tensor()) return tensors;

  std::vector<graph::Block> regions;
  const Values& parameters = combiner.block.parameters;
  if (combiner.block.results !=
      Values(parameters.begin() + std::ssize(parameters) / 2, parameters.end())) {
    regions.push_back(std::move(combiner.block));
  }
  const Values operands =
      values_of(join(all_parts(join(tensors, updates)), windows.start_values(window)));
  graph::Scatter kind = {windows.offsets(), windows.starts(window), graph::Scatter::Drop};
  return regroup(tensors,
                 exprs_of(op.builder, op.builder.append(std::move(kind), operands,
                                                        part_types(tensors), std::move(regions))));
}

constexpr OpDefinition kGatherScatterOps[] = {
    {"stablehlo.gather", gather_op, 2},
    {"stablehlo.dynamic_gather", dynamic_gather, 3, kReadsSizes},
    {"stablehlo.scatter", scatter_op, kVariadic, 0, kVariadic, 1},
};

}  // namespace

OpFamily gather_scatter_ops() { return kGatherScatterOps; }

}  // namespace tenon::stablehlo
