#include "import/onnx/ops/forest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include "support/diagnostics.h"

namespace tenon::onnx {
namespace {

// Sets that share their members let a small file stand for a huge table.
constexpr size_t kMostSplits = size_t{1} << 27;

bool tests_membership(const Forest::Branch& branch) { return branch.test >= Forest::Test::Equal; }

// The branches that the roots reach, each after its children.
std::vector<Forest::Link> children_first(const Forest& forest) {
  enum State : uint8_t { Unseen, Open, Done };
  std::vector<State> states(forest.branches.size());
  std::vector<Forest::Link> order, pending(forest.roots.rbegin(), forest.roots.rend());
  while (!pending.empty()) {
    const Forest::Link link = pending.back();
    if (link < 0 || states[link] != Unseen) {
      if (link >= 0 && std::exchange(states[link], Done) == Open) order.push_back(link);
      pending.pop_back();
      continue;
    }
    states[link] = Open;
    for (const Forest::Link child :
         {forest.branches[link].if_false, forest.branches[link].if_true}) {
      if (child >= 0 && states[child] == Open) fail({}, "one of its trees has a cycle");
      pending.push_back(child);
    }
  }
  return order;
}

// Older opsets spell a set as a chain of tests for equality, each with its own copy of the subtree
// for members. This finds the subtrees that are alike, and makes each such chain one test.
Forest with_sets_joined(Forest forest) {
  std::map<Forest::Leaf, Forest::Link> leaves;
  std::map<std::vector<uint64_t>, Forest::Link> branches;
  std::vector<Forest::Link> first_alike(forest.branches.size());
  const auto shared = [&](Forest::Link link) {
    return link < 0 ? leaves.try_emplace(forest.leaves[~link], link).first->second
                    : first_alike[link];
  };
  const std::vector<Forest::Link> order = children_first(forest);
  for (const Forest::Link link : order) {
    Forest::Branch& branch = forest.branches[link];
    branch.if_true = shared(branch.if_true);
    branch.if_false = shared(branch.if_false);
    std::vector<uint64_t> key;
    for (const int64_t part : {static_cast<int64_t>(branch.test), int64_t{branch.passes_nan},
                               branch.feature, branch.if_true, branch.if_false})
      key.push_back(part);
    for (const double value : branch.values) key.push_back(std::bit_cast<uint64_t>(value));
    first_alike[link] = branches.try_emplace(std::move(key), link).first->second;
  }

  const auto is_set = [](const Forest::Branch& branch) {
    return tests_membership(branch) && branch.test != Forest::Test::Unequal;
  };
  std::vector<bool> is_reached(forest.branches.size());
  const auto reach = [&](Forest::Link link) {
    if (link >= 0) is_reached[link] = true;
  };
  std::ranges::for_each(forest.roots, reach);
  size_t members = 0;
  for (const Forest::Link link : std::views::reverse(order)) {
    if (!is_reached[link]) continue;
    Forest::Branch& head = forest.branches[link];
    while (is_set(head) && head.if_false >= 0 && members < kMostSplits / 8) {
      const Forest::Branch& next = forest.branches[head.if_false];
      if (!is_set(next) || next.feature != head.feature || next.if_true != head.if_true) break;
      head.values.insert(head.values.end(), next.values.begin(), next.values.end());
      head.passes_nan |= next.passes_nan;
      head.if_false = next.if_false;
      members += next.values.size();
    }
    reach(head.if_true);
    reach(head.if_false);
  }
  return forest;
}

int32_t common_target(int32_t a, int32_t b) {
  if (a == SplitTable::kNoTarget || a == b) return b;
  return b == SplitTable::kNoTarget ? a : SplitTable::kManyTargets;
}

class SplitWriter {
 public:
  using Split = SplitTable::Split;

  SplitWriter(const Forest& forest, ElementType element, SplitTable& table)
      : forest_(forest), element_(element), table_(table), made_(forest.branches.size()) {
    for (const Forest::Link link : children_first(forest))
      made_[link] = split_of(forest.branches[link]);
  }

  Split follow(Forest::Link link) const {
    if (link >= 0) return made_[link];
    Split leaf = {.leaf = static_cast<int32_t>(~link)};
    for (const Forest::Vote& vote : forest_.leaves[~link])
      leaf.target = common_target(leaf.target, static_cast<int32_t>(vote.target));
    return leaf;
  }

 private:
  double rounded(double value) const {
    return element_ == kF32 ? static_cast<float>(value) : value;
  }

  // The largest feature that is less. Nothing is at most a NaN.
  double just_below(double value) const {
    if (value == -INFINITY) return NAN;
    return element_ == kF32 ? std::nextafter(static_cast<float>(value), -INFINITY)
                            : std::nextafter(value, -INFINITY);
  }

  Split compare(int64_t feature, double threshold, bool nan_goes_left, const Split& left,
                const Split& right) {
    if (std::isnan(threshold))
      return nan_goes_left ? compare(feature, INFINITY, false, right, left) : right;
    const auto [column, is_new] = columns_.try_emplace({feature, nan_goes_left}, columns_.size());
    if (is_new) table_.columns.push_back(column->first);
    table_.add(left);
    table_.add(right);
    return {.threshold = threshold,
            .right = static_cast<int32_t>(table_.splits.size() - 1),
            .column = static_cast<int32_t>(column->second),
            .height = std::max(left.height, right.height) + 1,
            .target = common_target(left.target, right.target)};
  }

  // Each bound ends a stretch of numbers, and the stretches are outside and inside by turns. A NaN
  // goes to the last.
  Split search(int64_t feature, std::span<const double> bounds, const Split& first,
               const Split& second) {
    if (bounds.empty()) return first;
    const size_t half = bounds.size() / 2;
    const Split left = search(feature, bounds.first(half), first, second);
    const Split right = half % 2 == 1 ? search(feature, bounds.subspan(half + 1), first, second)
                                      : search(feature, bounds.subspan(half + 1), second, first);
    return compare(feature, bounds[half], false, left, right);
  }

  Split find_member(const Forest::Branch& branch, bool nan_is_member, const Split& member,
                    const Split& other) {
    std::vector<double> values, bounds;
    for (const double value : branch.values) {
      if (!std::isnan(value)) values.push_back(rounded(value));
    }
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    for (const double value : values) bounds.insert(bounds.end(), {just_below(value), value});
    if (nan_is_member) bounds.push_back(INFINITY);
    return search(branch.feature, bounds, other, member);
  }

  Split split_of(const Forest::Branch& branch) {
    using enum Forest::Test;
    const Split yes = follow(branch.if_true), no = follow(branch.if_false);
    if (branch.test == Unequal) return find_member(branch, false, no, yes);
    if (tests_membership(branch)) return find_member(branch, branch.passes_nan, yes, no);
    const double value = rounded(branch.values[0]);
    const double threshold =
        branch.test == Below || branch.test == AtLeast ? just_below(value) : value;
    if (branch.test == AtMost || branch.test == Below || std::isnan(value))
      return compare(branch.feature, threshold, branch.passes_nan, yes, no);
    return compare(branch.feature, threshold, !branch.passes_nan, no, yes);
  }

  const Forest& forest_;
  ElementType element_;
  SplitTable& table_;
  std::map<SplitTable::Column, size_t> columns_;
  std::vector<Split> made_;  // by branch
};

}  // namespace

SplitTable::SplitTable(const Forest& forest, ElementType element) {
  std::optional<Forest> joined;
  if (std::ranges::any_of(forest.branches, tests_membership)) joined = with_sets_joined(forest);
  const SplitWriter writer(joined ? *joined : forest, element, *this);
  for (const Forest::Link link : forest.roots) roots.push_back(add(writer.follow(link)));
  if (columns.empty()) columns.push_back({0, false});
}

SplitTable::Split SplitTable::add(Split split) {
  if (splits.size() == kMostSplits) fail({}, "its trees have more than {} nodes", kMostSplits);
  if (split.height == 0) split.right = static_cast<int32_t>(splits.size());
  return splits.emplace_back(split);
}

}  // namespace tenon::onnx
