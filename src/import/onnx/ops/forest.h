// Decision trees: as a model states them, and as one table of comparisons.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "support/element_type.h"

namespace tenon::onnx {

struct Forest {
  // The number of a branch, or the complement of that of a leaf.
  using Link = int64_t;

  // In the order of TreeEnsemble's codes.
  enum class Test : uint8_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member };
  struct Branch {
    Test test;
    int64_t feature;
    std::vector<double> values;  // one, unless it tests for a member
    bool passes_nan;
    Link if_true, if_false;
  };
  struct Vote {
    int64_t target;
    double weight;
    auto key() const { return std::pair(target, std::bit_cast<uint64_t>(weight)); }
    friend auto operator<=>(const Vote& a, const Vote& b) { return a.key() <=> b.key(); }
  };
  using Leaf = std::vector<Vote>;

  std::vector<Link> roots;
  std::vector<Branch> branches;
  std::vector<Leaf> leaves;
  int64_t targets;
};

// Every test becomes "column <= threshold", and a set of values a binary search. Siblings are
// neighbours, so a step is `position = right - goes_left`. A leaf is its own right child, and its
// threshold is a NaN, so a step from it stays there.
struct SplitTable {
  // A feature, whose NaNs become -inf if they are to go left.
  struct Column {
    int64_t feature;
    bool nan_goes_left;
    auto operator<=>(const Column&) const = default;
  };
  struct Split {
    double threshold = NAN;
    int32_t right = 0, column = 0;
    int32_t leaf = -1;           // among the forest's
    int32_t height = 0;          // the most steps to a leaf
    int32_t target = kNoTarget;  // of all the votes at or below it
  };
  static constexpr int32_t kNoTarget = -1, kManyTargets = -2;

  // Features are of type `element`, f32 or f64. Throws Error if a tree has a cycle.
  SplitTable(const Forest& forest, ElementType element);

  // Gives the split a place, and returns it as it is there.
  Split add(Split split);

  std::vector<Column> columns;
  std::vector<Split> splits;
  std::vector<Split> roots;
};

}  // namespace tenon::onnx
