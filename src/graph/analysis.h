// Tables and questions about the values of a function.
#pragma once

#include <deque>

#include "graph/graph.h"

namespace tenon::graph {

// Every value has an entry, which starts as T{}. References stay valid as the table grows.
template <typename T>
class ValueMap {
 public:
  T& operator[](Value value) {
    const auto number = static_cast<size_t>(value);
    if (number >= entries_.size()) entries_.resize(number + 1);
    return entries_[number];
  }
  const T& operator[](Value value) const {
    static const T absent{};
    const auto number = static_cast<size_t>(value);
    return number < entries_.size() ? entries_[number] : absent;
  }

 private:
  std::deque<T> entries_;
};

// The op that makes each value of a block and its regions; null for parameters.
ValueMap<const Op*> find_definitions(const Block& block);

ValueMap<int> count_uses(const Block& block);

// Whether the op's regions are scalar functions, and not blocks of tensor ops.
inline bool has_scalar_regions(const Op& op) { return op.is<Scatter, Reduce, Scan, Sort>(); }

// Whether the op's generator writes a kernel's loops, and the other ops join it at its end.
inline bool is_anchor(const Op& op) { return op.is<Dot, Attention, Winograd>(); }

// Whether the op is an Assert or has one in a region, and so matters though its results go unused.
bool asserts(const Op& op);

// Whether the op is a Gather that moves all elements by the same amount: a dynamic slice.
bool is_uniform_gather(const Function& function, const Op& op);

// The operation, if a combiner is just that applied to its two parameters.
std::optional<ScalarOp> sole_operation(const Block& combiner);

}  // namespace tenon::graph
