// No step branches on a sample, so none is mispredicted. For a few samples, several trees descend
// side by side, in scalar registers, until all are at leaves. For more, the lanes of a vector take
// a sample each: through the crowns, and then down a level at a time.
#include "import/onnx/ops/forest_walk.h"

#include <algorithm>
#include <bit>
#include <map>

#include "import/common/control_flow.h"
#include "import/onnx/ops/forest_crowns.h"
#include "import/onnx/ops/ml_tables.h"

namespace tenon::onnx {
namespace {

using TreeSplit = SplitTable::Split;

// Up to this many take less time than a block of vectors does. That is fewer if the crowns are the
// whole trees, since the vectors then gather nothing on their way.
constexpr int64_t kFewSamples = 44, kFewSamplesInCrowns = 16;
// Enough to fill the time that a step waits for its loads.
constexpr int64_t kTreesSideBySide = 8;
// The columns of a block lie together, and stay in the first cache.
constexpr int64_t kSamplesInABlock = 64;
// With more, a vector waits for its own gathers, and with fewer, for memory.
constexpr int64_t kLevelsInAPass = 3;
// The positions of a batch bound the memory of a call.
constexpr int64_t kSamplesInABatch = 1024;

// A split as one word, or as two if its threshold is f64 or the table is huge. Each word is a load.
class PackedSplits {
 public:
  PackedSplits(Builder& builder, const SplitTable& table, ElementType element)
      : element_(element),
        right_bits_(static_cast<int>(std::bit_width(table.splits.size()))),
        is_one_word_(element.bits + right_bits_ + std::bit_width(table.columns.size() - 1) <= 64),
        splits_(pack(builder, table.splits)) {}

  // A vector for each word.
  Exprs pack(Builder& builder, const std::vector<TreeSplit>& splits) const {
    std::vector<uint64_t> thresholds, links;
    for (const auto& [threshold, right, column, leaf, height, target] : splits) {
      thresholds.push_back(height == 0 ? leaf_mark()
                           : element_ == kF32
                               ? std::bit_cast<uint32_t>(static_cast<float>(threshold))
                               : std::bit_cast<uint64_t>(threshold));
      links.push_back(static_cast<uint64_t>(column) << right_bits_ | right);
      if (is_one_word_) thresholds.back() |= links.back() << 32;
    }
    if (is_one_word_) return {table(builder, thresholds, kU64)};
    return {table(builder, thresholds, kU64), table(builder, links, kU64)};
  }

  Exprs at(Expr positions) const {
    Exprs words;
    for (const Expr all : splits_) words.push_back(take(all, 0, positions));
    return words;
  }

  Expr right(const Exprs& words) const { return link(words) & ((int64_t{1} << right_bits_) - 1); }

  // The position that a sample goes to from a split.
  Expr step(const Exprs& words, const std::function<Expr(Expr)>& read_column) const {
    const Expr x = read_column(link(words) >> right_bits_);
    return right(words) - (x <= threshold_bits(words[0]).bitcast(element_)).to(kU64);
  }

  // Takes the And of some splits' first words.
  Expr are_leaves(Expr words) const { return ~threshold_bits(words) == 0; }

 private:
  // A NaN, of which each bit is set.
  uint64_t leaf_mark() const { return ~uint64_t{0} >> (64 - element_.bits); }
  Expr threshold_bits(Expr word) const { return word.to(unsigned_integer(element_.bits)); }
  Expr link(const Exprs& words) const { return is_one_word_ ? words[0] >> 32 : words[1]; }

  ElementType element_;
  int right_bits_;
  bool is_one_word_;
  Exprs splits_;
};

// A boosted classifier's trees vote for one target each. Then each target has a group of trees, and
// a leaf has one weight. Otherwise there is one group, and a leaf has a row of weights.
struct TreeGroups {
  TreeGroups(SplitTable& table, int64_t targets) {
    std::vector<std::vector<TreeSplit>> groups(targets);
    for (const TreeSplit& root : table.roots) groups[std::max(root.target, 0)].push_back(root);
    const auto largest = [&] {
      return std::ranges::max_element(groups, {}, &std::vector<TreeSplit>::size)->size();
    };
    if (std::ranges::count(table.roots, SplitTable::kManyTargets, &TreeSplit::target) > 0 ||
        largest() * groups.size() > 2 * table.roots.size()) {
      groups = {table.roots};
    }
    count = std::ssize(groups);
    width = targets / count;
    size = std::max<int64_t>(1, static_cast<int64_t>(largest()));
    side_by_side = std::min(size, kTreesSideBySide);
    size += (side_by_side - size % side_by_side) % side_by_side;
    const TreeSplit empty_tree = table.add({});
    for (std::vector<TreeSplit>& group : groups) {
      group.resize(size, empty_tree);
      roots.insert(roots.end(), group.begin(), group.end());
    }
  }

  int64_t count, size, side_by_side;
  int64_t width;  // of a leaf's row
  std::vector<TreeSplit> roots;
};

// The batches are equal, so the last may overlap the one before.
Expr in_batches(Expr x, int64_t columns, const std::function<Expr(Expr)>& compute) {
  Builder& builder = x.builder();
  const Dim samples = x.size(0), count = ceil_div(samples, kSamplesInABatch);
  if (count == 1) return compute(x);
  const Dim size = min(samples, ceil_div(samples, max(count, 1)));
  const Expr room = full(builder, {samples, columns}, 0, x.element());
  return repeat(builder, count, {room}, [&](Expr i, const Exprs& done) -> Exprs {
    const Values starts = values_of({i * number(i, size), i.like(0)});
    const Expr part = compute(x.with(builder.dynamic_slice(x.value(), starts, {size, x.size(1)})));
    return {x.with(builder.dynamic_update_slice(done[0].value(), part.value(), starts))};
  })[0];
}

// Ends a kernel, so that the next may choose other loops.
Expr stored_whole(Expr x) {
  return x.with(x.builder().append_one(graph::Copy{}, {x.value()}, types_of({x})[0]));
}

class ForestWalk {
 public:
  ForestWalk(Builder& builder, const Forest& forest, int64_t targets, ElementType element,
             ScalarOp combine)
      : builder_(builder),
        element_(element),
        combine_(combine),
        table_(forest, element),
        groups_(table_, targets),
        crowns_(builder, table_, groups_.roots, element),
        splits_(builder, table_, element) {
    lay_out_weights(forest);
  }

  // What no vote leaves. A sum is -0 only then, since each weight of 0 is stored as +0.
  Scalar no_vote() const {
    if (combine_ == ScalarOp::Add) return Scalar::from_double(element_, -0.0);
    return combine_ == ScalarOp::Minimum ? Scalar::highest(element_) : Scalar::lowest(element_);
  }

  // [samples, targets]
  Expr totals(Expr x) const {
    const auto side = [&](bool are_few) -> Exprs {
      if (are_few) return {one_sample_at_a_time(x)};
      return {in_batches(x, targets(), [&](Expr batch) { return in_vectors(batch); })};
    };
    const int64_t few = crowns_.height_below() > 0 ? kFewSamples : kFewSamplesInCrowns;
    if (const std::optional<int64_t> count = x.size(0).constant()) return side(*count <= few)[0];
    return branch(iota(builder_, {}, x.size(0)) <= few, side)[0];
  }

 private:
  int64_t targets() const { return groups_.count * groups_.width; }

  // Many leaves of a forest of classifiers are alike, and those share a row.
  void lay_out_weights(const Forest& forest) {
    const int64_t width = groups_.width;
    std::vector<double> weights;
    std::vector<int64_t> rows;
    std::map<Forest::Leaf, int64_t> known_rows;
    const Forest::Leaf empty;
    for (const TreeSplit& split : table_.splits) {
      const Forest::Leaf& leaf = split.leaf < 0 ? empty : forest.leaves[split.leaf];
      if (width > 1) {
        const auto [known, is_new] = known_rows.try_emplace(leaf, std::ssize(known_rows));
        rows.push_back(known->second);
        if (!is_new) continue;
      }
      if (std::ssize(weights) > INT32_MAX - width)
        fail({}, "its leaves have more than {} weights", INT32_MAX);
      weights.resize(weights.size() + width, no_vote().to_double());
      for (const auto& [target, weight] : leaf) {
        double& total = weights.end()[target % width - width];
        total = combine_ == ScalarOp::Add       ? total + (weight + 0.0)
                : combine_ == ScalarOp::Minimum ? std::min(total, weight)
                                                : std::max(total, weight);
      }
    }
    const Expr all = table(builder_, weights, element_);
    leaves_ = width > 1 ? table(builder_, rows, kI32) : all;
    if (width > 1) rows_ = reshape(all, {std::ssize(known_rows), width});
  }

  // Takes entries of `leaves_`, and adds a last axis.
  Expr weights_of(Expr leaves) const {
    return rows_ ? take(*rows_, 0, leaves) : insert_axis(leaves, leaves.rank());
  }

  // `x` has its features along the axis.
  Expr columns_of(Expr x, int along) const {
    const auto vector = [&](auto field, ElementType type) {
      return table(builder_, std::views::transform(table_.columns, field), type);
    };
    const Expr picked = take(x, along, vector(&SplitTable::Column::feature, kI32));
    const Expr lowers_nan = vector(&SplitTable::Column::nan_goes_left, kBool);
    return select(is_nan(picked) & broadcast(lowers_nan, picked.shape(), {along}), -INFINITY,
                  picked);
  }

  // The positions of the leaves, in the trees from `first` on.
  Exprs descend_side_by_side(Expr columns, const Exprs& roots, Expr first) const {
    Exprs start;
    for (int64_t tree = 0; tree < groups_.side_by_side; ++tree) {
      for (const Expr words : roots) start.push_back(take(words, 0, first + tree));
    }
    const auto for_each_tree = [&](const Exprs& words, const auto& compute) {
      Exprs all;
      for (int64_t tree = 0; tree < groups_.side_by_side; ++tree) {
        const auto own = words.begin() + tree * std::ssize(roots);
        all = join(std::move(all), compute(Exprs(own, own + std::ssize(roots))));
      }
      return all;
    };
    const auto goes_on = [&](Expr, const Exprs& words) {
      Expr all = words[0];
      for (size_t i = roots.size(); i < words.size(); i += roots.size()) all = all & words[i];
      return ~splits_.are_leaves(all);
    };
    const Exprs leaves = iterate(builder_, start, goes_on, [&](Expr, const Exprs& words) {
      return for_each_tree(words, [&](const Exprs& split) {
        return splits_.at(splits_.step(split, [&](Expr which) { return take(columns, 0, which); }));
      });
    });
    return for_each_tree(leaves, [&](const Exprs& leaf) { return Exprs{splits_.right(leaf)}; });
  }

  Expr one_sample_at_a_time(Expr x) const {
    const Exprs roots = splits_.pack(builder_, groups_.roots);
    const auto group_total = [&](Expr columns, Expr group) {
      const Expr none = x.with(builder_.splat(no_vote(), {groups_.width}));
      return repeat(
          builder_, groups_.size / groups_.side_by_side, {none}, [&](Expr i, Exprs total) {
            const Expr first = group * groups_.size + i * groups_.side_by_side;
            for (const Expr at : descend_side_by_side(columns, roots, first))
              total[0] = Expr::apply(combine_, {total[0], weights_of(take(leaves_, 0, at))});
            return total;
          })[0];
    };
    const auto stacked = [&](const Shape& shape, const std::function<Expr(Expr)>& layer) {
      return repeat(
          builder_, shape[0], {full(builder_, shape, 0, element_)},
          [&](Expr i, const Exprs& all) { return Exprs{put(all[0], 0, i, layer(i))}; })[0];
    };
    return stacked({x.size(0), targets()}, [&](Expr sample) {
      const Expr columns = columns_of(take(x, 0, sample), 0);
      return ravel(stacked({groups_.count, groups_.width},
                           [&](Expr group) { return group_total(columns, group); }));
    });
  }

  // [blocks, trees, samples of a block]: the positions of the leaves.
  Expr descend_in_vectors(Expr columns) const {
    const Expr exits = crowns_.exits(columns);
    const int64_t height = crowns_.height_below();
    if (height == 0) return exits;
    const auto read_column = [&](Expr which) {
      return gather(columns, {axis(1), 0, axis(2)}, 1, which);
    };
    const auto step_down = [&](Expr at, int64_t levels) {
      for (; levels > 0; --levels) at = splits_.step(splits_.at(at), read_column).to(kI32);
      return at;
    };
    // A tree takes all the blocks before the next does, and stays in cache meanwhile.
    const Expr start = step_down(swap_axes(stored_whole(exits), 0, 1), height % kLevelsInAPass);
    const Exprs end =
        repeat(builder_, height / kLevelsInAPass, {start},
               [&](Expr, const Exprs& at) { return Exprs{step_down(at[0], kLevelsInAPass)}; });
    return swap_axes(end[0], 0, 1);
  }

  // The last block is filled up with the last sample.
  Expr in_vectors(Expr x) const {
    const Dim samples = x.size(0), blocks = ceil_div(samples, kSamplesInABlock);
    const Dim sample = min(axis(0) * kSamplesInABlock + axis(2), samples - 1);
    const Expr features = view(x, {blocks, x.size(1), kSamplesInABlock}, {sample, axis(1)});
    const Expr columns = stored_whole(columns_of(features, 1));
    const Expr leaves = stored_whole(take(leaves_, 0, descend_in_vectors(columns)));
    const Expr weights =
        weights_of(reshape(leaves, {blocks, groups_.count, groups_.size, kSamplesInABlock}));
    // A subtraction does not commute, so no pass reorders it.
    const bool adds = combine_ == ScalarOp::Add;
    const Value totals =
        builder_.reduce(adds ? ScalarOp::Subtract : combine_, (adds ? -weights : weights).value(),
                        builder_.splat(no_vote()), {2});
    const Expr by_sample = swap_axes(stored_whole(x.with(totals)), 1, 2);
    return slice(reshape(by_sample, {blocks * kSamplesInABlock, targets()}), 0, 0, samples);
  }

  Builder& builder_;
  ElementType element_;
  ScalarOp combine_;
  SplitTable table_;
  TreeGroups groups_;
  Crowns crowns_;
  PackedSplits splits_;
  Expr leaves_ = 0;  // by position in the table: its weight, or the number of its row
  std::optional<Expr> rows_;
};

}  // namespace

ForestTotals walk_forest(const Node& node, const Forest& forest, Expr x, ScalarOp combine) {
  int64_t features = 1;
  for (const Forest::Branch& branch : forest.branches) {
    node.require(branch.feature >= 0 && branch.feature < INT32_MAX, "tests the feature {}",
                 branch.feature);
    features = std::max(features, branch.feature + 1);
  }
  node.require_at_most(features, x.size(1), "tests {0} features, and is given {1}");
  int64_t voted = 1;
  for (const Forest::Leaf& leaf : forest.leaves) {
    for (const Forest::Vote& vote : leaf) {
      node.require(vote.target >= 0 && vote.target < forest.targets,
                   "has a weight for the target {}, and {} targets", vote.target, forest.targets);
      voted = std::max(voted, vote.target + 1);
    }
  }
  const ForestWalk walk(node.builder, forest, voted, x.element(), combine);
  const Expr none = x.with(node.builder.splat(walk.no_vote()));
  const Expr totals = pad(walk.totals(x), none, {x.size(0), forest.targets});
  const Expr has_votes = totals.bits() != none.bits();
  return {select(has_votes, totals, 0), has_votes};
}

}  // namespace tenon::onnx
