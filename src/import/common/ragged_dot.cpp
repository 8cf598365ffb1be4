#include "import/common/ragged_dot.h"

#include <algorithm>

#include "import/common/control_flow.h"
#include "import/common/creation.h"
#include "import/common/indexing.h"
#include "import/common/products.h"
#include "import/common/reductions.h"
#include "import/common/views.h"
#include "support/facts.h"

namespace tenon::importing {
namespace {

// A tile is as long as a group is on average, within these bounds. A few rows cost no more than
// reading a layer does, and past the upper bound a longer tile only wastes more.
constexpr int64_t kShortestRaggedTile = 4;
constexpr int64_t kLongestRaggedTile = 256;

// A part of a tensor, whose starts along some axes are scalars.
class Part {
 public:
  explicit Part(const Shape& whole) : whole_(whole), shape_(whole) {}

  void cut(std::optional<int> along, Expr start, const Dim& size) {
    if (!along) return;
    shape_[*along] = size;
    limits_.push_back({*along, whole_[*along] - size});
    starts_.push_back(start);
  }

  const Shape& shape() const { return shape_; }
  Expr read(Expr x) const {
    if (starts_.empty()) return x;
    return gather(x, {identity_map(shape_.size()), limits_}, starts_, shape_);
  }
  Expr write(Expr x, Expr update, std::optional<ScalarOp> combine = {}) const {
    return scatter(x, {identity_map(shape_.size()), limits_, graph::Scatter::Clamp}, update,
                   starts_, combine);
  }

 private:
  Shape whole_, shape_;
  std::vector<graph::Start> limits_;
  Exprs starts_;
};

std::optional<int> place_in(const Axes& axes, int a) {
  const auto found = std::ranges::find(axes, a);
  return found == axes.end() ? std::nullopt : std::optional<int>(found - axes.begin());
}

class RaggedProduct {
 public:
  RaggedProduct(const Facts& facts, Expr lhs, Expr rhs, const RaggedDot& form, const Dim& groups)
      : lhs_(lhs),
        rhs_(rhs),
        form_(form),
        groups_(groups),
        length_(lhs.size(form.ragged)),
        tile_(facts.simplify(min(length_, max(kShortestRaggedTile, min(ceil_div(length_, groups),
                                                                       kLongestRaggedTile))))),
        kept_(join(form.axes.lhs_batch,
                   other_axes(lhs.rank(), join(form.axes.lhs_batch, form.axes.lhs_contracting)))) {}

  Shape result_shape() const {
    Axes used = join(form_.axes.rhs_batch, form_.axes.rhs_contracting);
    if (form_.layers) used.push_back(*form_.layers);
    const Shape plain =
        join(pick(lhs_.shape(), kept_), pick(rhs_.shape(), other_axes(rhs_.rank(), used)));
    return form_.layers ? plain : join({groups_}, plain);
  }

  // Takes the groups of one position on the prefix into the result, a tile to a step.
  Expr add_groups(Expr result, Expr sizes, const Exprs& position) const {
    const Expr length = number(sizes, length_), tile = number(sizes, tile_);
    const Expr ends =
        minimum(running_total(ScalarOp::Add, minimum(maximum(sizes, 0), length), 0), length);
    const Expr last = reduce(ScalarOp::Maximum, ends, {0});
    const auto goes_on = [&](Expr, const Exprs& state) { return state[0] < last; };
    const auto step = [&](Expr, const Exprs& state) {
      const Expr first = state[0], group = reduce(ScalarOp::Add, (ends <= first).to(kI64), {0});
      const Expr end = minimum(take(ends, 0, group), first + tile);
      return Exprs{end, add_tile(state[1], position, group, first, end)};
    };
    return iterate(result.builder(), {number(sizes, 0), result}, goes_on, step)[1];
  }

 private:
  std::optional<int> rhs_axis(int lhs_axis) const {
    const graph::Dot& axes = form_.axes;
    const auto place = place_in(join(axes.lhs_batch, axes.lhs_contracting), lhs_axis);
    if (!place) return std::nullopt;
    return join(axes.rhs_batch, axes.rhs_contracting)[*place];
  }

  std::optional<int> result_axis(int lhs_axis) const {
    const std::optional<int> place = place_in(kept_, lhs_axis);
    return place && !form_.layers ? *place + 1 : place;
  }

  // A tile moves back to be whole, and only its positions from `first` to `end` count.
  Expr add_tile(Expr result, const Exprs& position, Expr group, Expr first, Expr end) const {
    Part left(lhs_.shape()), right(rhs_.shape()), made(result.shape());
    const auto cut = [&](int along, Expr start, const Dim& size) {
      left.cut(along, start, size);
      right.cut(rhs_axis(along), start, size);
      made.cut(result_axis(along), start, size);
    };
    const Expr start = minimum(first, number(first, length_ - tile_));
    cut(form_.ragged, start, tile_);
    for (size_t i = 0; i < position.size(); ++i) cut(form_.prefix[i], position[i], 1);
    const Expr places = iota(result.builder(), {tile_}, axis(0), kI32);
    const Expr counts = ((first - start).to(kI32) <= places) & (places < (end - start).to(kI32));
    const auto own = [&](Expr x, int along, Expr otherwise) {
      return select(broadcast(counts, x.shape(), {along}), x, otherwise);
    };
    graph::Dot axes = form_.axes;
    if (!form_.layers) {
      made.cut(0, group, 1);
      const Expr sum =
          dot(own(left.read(lhs_), form_.ragged, 0),
              own(right.read(rhs_), rhs_axis(form_.ragged).value(), 0), axes, result.element());
      return made.write(result, insert_axis(sum, 0), ScalarOp::Add);
    }
    right.cut(form_.layers, group, 1);
    for (Axes* list : {&axes.rhs_batch, &axes.rhs_contracting}) {
      for (int& a : *list) a -= a > *form_.layers ? 1 : 0;
    }
    const Expr rows = dot(left.read(lhs_), index_along(right.read(rhs_), *form_.layers, 0), axes,
                          result.element());
    return made.write(result, own(rows, result_axis(form_.ragged).value(), made.read(result)));
  }

  Expr lhs_, rhs_;
  const RaggedDot& form_;
  Dim groups_, length_, tile_;
  Axes kept_;  // the left operand's axes, as they stand in a plain product's result
};

}  // namespace

Expr ragged_dot(const Facts& facts, Expr lhs, Expr rhs, Expr sizes, const RaggedDot& form,
                ElementType element) {
  const Dim groups = sizes.shape().back();
  const RaggedProduct product(facts, lhs, rhs, form, groups);
  const Expr zeros = full(lhs.builder(), product.result_shape(), 0,
                          form.layers ? element : accumulator_type(element));
  for (const Expr x : {lhs, rhs, sizes}) {
    if (element_count(x.shape()) == 0) return zeros.to(element);
  }
  sizes = sizes.to(kI64);
  if (form.prefix.empty()) return product.add_groups(zeros, sizes, {}).to(element);
  const Shape prefix = pick(lhs.shape(), form.prefix);
  const Expr lists = reshape(sizes, {element_count(prefix), groups});
  const auto step = [&](Expr counter, const Exprs& state) {
    return Exprs{
        product.add_groups(state[0], take(lists, 0, counter), coordinates(counter, prefix))};
  };
  return repeat(lhs.builder(), element_count(prefix), {zeros}, step)[0].to(element);
}

}  // namespace tenon::importing
