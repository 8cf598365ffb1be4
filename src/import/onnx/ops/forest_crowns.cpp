#include "import/onnx/ops/forest_crowns.h"

#include <algorithm>
#include <queue>

#include "import/onnx/ops/ml_tables.h"

namespace tenon::onnx {
namespace {

// A step below the crown has two gathers, which take as long as this many tests within it.
constexpr int64_t kTestsInAStep = 32;
constexpr int64_t kLargestCrown = 2048;

struct CrownSize {
  int64_t splits, height_below;
};

CrownSize cheapest_crowns(const SplitTable& table, const std::vector<SplitTable::Split>& roots) {
  // By the number of splits in a crown, if those are the highest.
  std::vector<int32_t> heights_below(kLargestCrown + 1);
  for (const SplitTable::Split& root : roots) {
    std::priority_queue<std::pair<int32_t, int32_t>> exits;
    exits.emplace(root.height, root.right);
    for (int32_t& height_below : heights_below) {
      const auto [height, right] = exits.top();
      if (height == 0) break;
      height_below = std::max(height_below, height);
      exits.pop();
      for (const SplitTable::Split& child : {table.splits[right - 1], table.splits[right]})
        exits.emplace(child.height, child.right);
    }
  }
  const int64_t splits =
      std::ranges::min(std::views::iota(int64_t{1}, kLargestCrown + 1), {},
                       [&](int64_t count) { return count + kTestsInAStep * heights_below[count]; });
  return {splits, heights_below[splits]};
}

struct CrownTest {
  int32_t column = 0, first = -1, middle = -1;
  double threshold = 0;
};

void list_crown(const SplitTable& table, const SplitTable::Split& split, int64_t height_below,
                std::vector<CrownTest>& tests, std::vector<SplitTable::Split>& exits) {
  if (split.height <= height_below) return exits.push_back(split);
  const size_t number = tests.size();
  tests.push_back({split.column, static_cast<int32_t>(exits.size()), 0, split.threshold});
  list_crown(table, table.splits[split.right - 1], height_below, tests, exits);
  tests[number].middle = static_cast<int32_t>(exits.size());
  list_crown(table, table.splits[split.right], height_below, tests, exits);
}

}  // namespace

Crowns::Crowns(Builder& builder, SplitTable& table, const std::vector<SplitTable::Split>& roots,
               ElementType element)
    : first_exit_(std::ssize(table.splits)) {
  const auto [splits, height_below] = cheapest_crowns(table, roots);
  height_below_ = height_below;
  std::vector<CrownTest> tests;
  for (const SplitTable::Split& root : roots) {
    const size_t end = tests.size() + splits;
    std::vector<SplitTable::Split> exits;
    list_crown(table, root, height_below, tests, exits);
    tests.resize(end);
    exits.resize(splits + 1);
    for (const SplitTable::Split& exit : exits) table.add(exit);
  }
  const auto matrix = [&](auto field, ElementType type) {
    return reshape(onnx::table(builder, std::views::transform(tests, field), type),
                   {std::ssize(roots), Dim(std::ssize(tests) / std::ssize(roots))});
  };
  column_ = matrix(&CrownTest::column, kI32);
  threshold_ = matrix(&CrownTest::threshold, element);
  first_ = matrix(&CrownTest::first, kI32);
  middle_ = matrix(&CrownTest::middle, kI32);
}

// A sample is headed for the first exit of the subtree that it is in. So a split is on its way if
// that exit is the split's first.
Expr Crowns::exits(Expr columns) const {
  Builder& builder = columns.builder();
  const Shape shape = {columns.size(0), column_.size(0), column_.size(1), columns.size(2)};
  const auto each = [&](Expr tests) { return broadcast(tests, shape, {1, 2}); };
  const Expr x = gather(columns, {axis(0), 0, axis(3)}, 1, each(column_));
  const Expr onward = select(x <= each(threshold_), each(first_), each(middle_));
  const Expr zero = first_.like(0);
  graph::Block follow = builder.region(types_of(Exprs(4, zero)), [&](const Values& all) {
    const Expr exit = zero.with(all[0]), next = zero.with(all[2]), first = zero.with(all[3]);
    return Values{select(exit == first, next, exit).value(), all[1]};
  });
  const Expr exit = zero.with(builder.reduce(values_of({onward, each(first_)}),
                                             values_of({zero, zero}), {2}, std::move(follow))[0]);
  return exit + iota(builder, exit.shape(), first_exit_ + axis(1) * (shape[2] + 1), kI32);
}

}  // namespace tenon::onnx
