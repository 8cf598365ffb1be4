// Max and average pooling, plain and adaptive. A gradient is pooling too: each element totals the
// few windows over it, so nothing is scattered.
#include <array>

#include "import/aten/ops/spatial.h"
#include "import/aten/ops/table.h"
#include "import/common/reductions.h"

namespace tenon::aten {
namespace {

class Pool {
 public:
  Pool(const Node& node, Expr x, const Shape& pooled)
      : node_(node), whole_(x.shape()), pooled_(pooled), axes_(spatial_axes(node, x)) {
    node.require(pooled.size() == x.rank(), "pools {} into {}", type_name(x), to_string(pooled));
    if (node.syntax.op.find("adaptive") != std::string::npos) {
      adapt();
      return;
    }
    const Dims sizes = per_axis(node, "kernel_size", axes_.size(), {});
    window_ = read_window(node, axes_, sizes, sizes);
    for (WindowAxis& w : window_) w.set_output_size(pooled[w.along]);
  }

  Expr total(ScalarOp op, Expr patches) const {
    return reduce(op, patches, axis_range(std::ssize(whole_), patches.rank()));
  }

  // Of a tensor of the input's shape, or one with 1 for each of its other axes.
  Expr windows(Expr x, Expr fill) const {
    return shares_.empty() ? slide(x, fill, window_) : slide(x, fill, shares_);
  }

  // For each element of the input, those of a pooled tensor whose windows span it.
  Expr covering(Expr pooled, Expr fill) const {
    Ragged over;
    for (const WindowAxis& w : window_) over.push_back(places_over(w, whole_[w.along]));
    for (const RaggedAxis& share : shares_)
      over.push_back(even_shares(node_.facts(), share.along, share.count, whole_[share.along]));
    return slide(node_.conform(pooled, pooled_), fill, over);
  }

  // Each element's position in its image, as indices count them.
  Expr positions() const {
    Shape shape(whole_.size(), 1);
    place(shape, axes_, pick(whole_, axes_));
    return flat_positions(node_.builder, shape, position_type(element_count(shape)));
  }

  Expr averaged(Expr pooled) const {
    Dim count = 1;
    for (const RaggedAxis& share : shares_) count = count * (share.end - share.first);
    for (const WindowAxis& w : window_) {
      const Dim margin = node_.flag("count_include_pad", true) ? w.low : 0;
      const Dim first = axis(w.along) * w.stride - w.low;
      count = count * (min(first + w.size, whole_[w.along] + margin) - max(first, -margin));
    }
    const Dim divisor = node_.size("divisor_override", count);
    return pooled / iota(node_.builder, pooled.shape(), divisor, pooled.element());
  }

 private:
  // Shares that are all alike are plain windows, which have kernels of their own.
  void adapt() {
    bool are_alike = true;
    for (const int a : axes_) {
      shares_.push_back(even_shares(node_.facts(), a, whole_[a], pooled_[a]));
      const Dim size = shares_.back().longest;
      are_alike &= size * pooled_[a] == whole_[a];
      window_.emplace_back(a, size, size).set_output_size(pooled_[a]);
    }
    are_alike ? shares_.clear() : window_.clear();
  }

  const Node& node_;
  Shape whole_, pooled_;
  Axes axes_;
  Window window_;  // one of these two is empty
  Ragged shares_;
};

// An index is that of the last NaN, or else of the first of the largest.
Exprs max_pool_op(Node& node) {
  const Expr x = node.tensor("self");
  const Pool pool(node, x, node.shape());
  const Expr patches = pool.windows(x, identity_of(ScalarOp::Maximum, x));
  const Expr largest = pool.total(ScalarOp::Maximum, patches);
  const Expr nowhere = identity_of(ScalarOp::Minimum, pool.positions());
  const Expr at = broadcast_to(pool.windows(pool.positions(), nowhere), patches.shape());
  const Expr wins = patches == broadcast(largest, patches.shape(), axis_range(0, x.rank()));
  const Expr best =
      pool.total(ScalarOp::Minimum, select(is_nan(patches), ~at, select(wins, at, nowhere)));
  return {largest, maximum(best, ~best)};
}

Exprs max_pool_backward_op(Node& node) {
  const Expr x = node.tensor("self"), incoming = widen(node.tensor("grad_output"));
  const Pool pool(node, x, incoming.shape());
  const Expr chosen = pool.covering(node.tensor("indices"), -1).to(pool.positions().element());
  const Expr here = broadcast(pool.positions(), chosen.shape(), axis_range(0, x.rank()));
  return {pool.total(ScalarOp::Add, select(chosen == here, pool.covering(incoming, 0), 0))};
}

Exprs average_pool_op(Node& node) {
  const Expr x = widen(node.tensor("self"));
  const Pool pool(node, x, node.shape());
  return {pool.averaged(pool.total(ScalarOp::Add, pool.windows(x, 0)))};
}

Exprs average_pool_backward_op(Node& node) {
  const Expr incoming = widen(node.tensor("grad_output"));
  const Pool pool(node, node.tensor("self"), incoming.shape());
  return {pool.total(ScalarOp::Add, pool.covering(pool.averaged(incoming), 0))};
}

constexpr auto kPoolingOps = std::to_array<OpDefinition>({
    {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
     "max_pool3d_with_indices adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d",
     max_pool_op},
    {"max_pool2d_with_indices_backward max_pool3d_with_indices_backward "
     "adaptive_max_pool2d_backward adaptive_max_pool3d_backward",
     max_pool_backward_op},
    {"avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d "
     "_adaptive_avg_pool2d _adaptive_avg_pool3d",
     average_pool_op},
    {"avg_pool2d_backward avg_pool3d_backward _adaptive_avg_pool2d_backward "
     "_adaptive_avg_pool3d_backward",
     average_pool_backward_op},
});

}  // namespace

OpFamily pooling_ops() { return kPoolingOps; }

}  // namespace tenon::aten
