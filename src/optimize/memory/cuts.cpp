#include "optimize/memory/cuts.h"

#include <algorithm>

#include "graph/analysis.h"
#include "graph/indexing.h"

namespace tenon::optimize {
namespace {

using namespace graph;
using Slice = Cut::Slice;

class CutFinder {
 public:
  CutFinder(const Function& function, const Op& op) : function_(function), op_(op) {
    if (op.is<Dot>()) {
      cut_dot(*op.as<Dot>());
    } else if (op.is<Reduce>()) {
      cut_reduce(op.as<Reduce>()->axes);
    } else if (op.is<Fourier>()) {
      cut_fourier();
    } else if (op.is<Elementwise, View, Gather, Pad, Concatenate, Scan, Sort>()) {
      for (const int a : long_axes(result())) cut_axis(a);
    }
  }

  std::vector<Cut> cuts;

 private:
  const Shape& result() const { return function_.type(op_.results[0]).shape; }
  const Shape& operand(size_t number) const { return function_.type(op_.operands[number]).shape; }

  // Partial totals are rounded to the result's type, which must then be the accumulator's.
  void add(const Dim& extent, std::vector<std::optional<Slice>> operands, std::optional<int> axis,
           ScalarOp combiner = ScalarOp::Add) {
    const ElementType element = function_.type(op_.results[0]).element;
    if (extent.constant().value_or(0) < 2 || (!axis && element != accumulator_type(element)))
      return;
    cuts.push_back({extent.offset(), std::move(operands), axis, combiner});
  }

  std::vector<std::optional<Slice>> all_tensors_along(int a) const {
    std::vector<std::optional<Slice>> operands(op_.operands.size());
    for (size_t k = 0; k < operands.size(); ++k) {
      if (!operand(k).empty()) operands[k] = Slice{a};
    }
    return operands;
  }

  void cut_fourier() {
    for (const int a : {0, 2}) {
      std::vector<std::optional<Slice>> operands(op_.operands.size() - 2, Slice{a});
      operands.resize(op_.operands.size());
      add(result()[a], std::move(operands), a);
    }
  }

  bool mixes_along(int a) const {
    if (const auto* pad = op_.as<Pad>())
      return pad->low[a] != 0 || pad->step[a] != 1 || operand(0)[a] != result()[a];
    if (const auto* joined = op_.as<Concatenate>()) return a == joined->axis;
    if (const auto* scan = op_.as<Scan>()) return a == scan->axis;
    if (const auto* sort = op_.as<Sort>()) return a == sort->axis;
    return false;
  }

  void cut_axis(int a) {
    if (mixes_along(a)) return;
    std::vector<std::optional<Slice>> operands = all_tensors_along(a);
    if (op_.is<View, Gather>()) {
      const IndexMap& map = op_.is<View>() ? op_.as<View>()->source : op_.as<Gather>()->source;
      operands[0].reset();
      for (int from = 0; from < map.size(); ++from) {
        if (!map[from].depends_on(axis(a))) continue;
        const std::optional<int64_t> factor = steps_through(map[from], a, operand(0)[from]);
        const bool is_moved = op_.is<Gather>() &&
                              std::ranges::count(op_.as<Gather>()->starts, from, &Start::axis) > 0;
        if (!factor || operands[0] || is_moved) return;
        operands[0] = Slice{from, *factor};
      }
    }
    add(result()[a], std::move(operands), a);
  }

  // If each step along `a` takes the next few of the `size` positions that `index` runs over: how
  // many.
  std::optional<int64_t> steps_through(const Dim& index, int a, const Dim& size) const {
    const int64_t factor = index.stride(axis(a)).value_or(0).constant().value_or(0);
    if (factor <= 0 || size != result()[a] * factor) return std::nullopt;
    Facts facts;
    facts.assume_axes_within(result());
    const Interval rest = facts.interval(index - Dim(axis(a)) * factor);
    return rest.low >= 0 && rest.high < factor ? std::optional(factor) : std::nullopt;
  }

  void cut_reduce(const Axes& reduced) {
    int kept = 0;
    const std::optional<ScalarOp> combiner = sole_operation(op_.regions[0]);
    for (int a = 0; a < operand(0).size(); ++a) {
      if (std::ranges::count(reduced, a) == 0) {
        add(operand(0)[a], all_tensors_along(a), kept++);
      } else if (combiner && is_commutative(*combiner)) {
        add(operand(0)[a], all_tensors_along(a), std::nullopt, *combiner);
      }
    }
  }

  void cut_dot(const Dot& dot) {
    int made = 0;
    for (size_t k = 0; k < dot.lhs_batch.size(); ++k) {
      add(operand(0)[dot.lhs_batch[k]], {Slice{dot.lhs_batch[k]}, Slice{dot.rhs_batch[k]}}, made++);
    }
    for (const int a : other_axes(operand(0).size(), join(dot.lhs_batch, dot.lhs_contracting))) {
      add(operand(0)[a], {Slice{a}, std::nullopt}, made++);
    }
    for (const int a : other_axes(operand(1).size(), join(dot.rhs_batch, dot.rhs_contracting))) {
      add(operand(1)[a], {std::nullopt, Slice{a}}, made++);
    }
    for (size_t k = 0; k < dot.lhs_contracting.size(); ++k) {
      add(operand(0)[dot.lhs_contracting[k]],
          {Slice{dot.lhs_contracting[k]}, Slice{dot.rhs_contracting[k]}}, std::nullopt);
    }
  }

  const Function& function_;
  const Op& op_;
};

}  // namespace

std::vector<Cut> find_cuts(const Function& function, const Op& op) {
  return CutFinder(function, op).cuts;
}

}  // namespace tenon::optimize
