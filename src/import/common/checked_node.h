// What an importer requires of one node of a model: of its axes, its sizes and its data.
//
// A message continues the node's description: "has 3 pads; expected 4". In those about sizes, {0}
// and {1} stand for the two sizes, which may be known only when the model is called.
#pragma once

#include <utility>

#include "import/common/expr.h"
#include "import/common/sizes.h"

namespace tenon::importing {

inline constexpr int kMaxRank = 64;

std::string type_name(Expr x);

class CheckedNode {
 public:
  CheckedNode(Builder& builder, Sizes& sizes, const Location& file, std::string description)
      : builder(builder), description(std::move(description)), sizes_(sizes), file_(file) {}
  CheckedNode(const CheckedNode&) = default;
  virtual ~CheckedNode() = default;

  Builder& builder;
  std::string description;

  [[noreturn]] void refuse(const std::string& message) const;
  template <typename... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    refuse(fmt::format(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void require(bool holds, fmt::format_string<Args...> format, Args&&... args) const {
    if (!holds) fail(format, std::forward<Args>(args)...);
  }

  // These count a negative axis from the end.
  int axis(int64_t number, int rank) const;
  Axes axes(const std::vector<int64_t>& numbers, int rank) const;

  // Sizes. What cannot be decided now is checked before each call.

  const Facts& facts() const { return sizes_.facts(); }
  virtual void require_nonnegative(const Dim& dim, const Dim& a, const Dim& b,
                                   std::string_view message) const;
  void require_at_most(const Dim& a, const Dim& b, std::string_view message) const;
  // Returns the simpler of the two.
  Dim require_equal(const Dim& a, const Dim& b, std::string_view message) const;
  // The size of each of `parts` equal parts.
  Dim divide(const Dim& whole, const Dim& parts, std::string_view what) const;

  // Requires that `x` has this shape, and gives it that very shape.
  Expr conform(Expr x, const Shape& shape) const;
  // As NumPy does.
  Shape common_shape(const Shape& a, const Shape& b) const;
  Expr broadcastable(Expr x, const Shape& shape) const;  // x, each size being 1 or the one wanted
  Expr broadcast(Expr x, const Shape& shape) const;
  Exprs broadcast(Exprs tensors) const;
  // A vector that runs along one axis. The second also takes a single element.
  Expr vector_along(Expr x, const Shape& shape, int axis) const;
  Expr along(Expr x, const Shape& shape, int axis) const;

  // Data. These are checked as the call runs, and only in the branch that it takes.

  // `holds` is a Bool scalar. Each "{}" in the message stands for one of the integer scalars.
  virtual void require_in_call(Expr holds, std::string_view message,
                               const Exprs& numbers = {}) const;
  // That low <= x < end for each of the integers, in one pass over them. The message gets one that
  // is not, and then `end`.
  void require_within_in_call(Expr integers, const Dim& low, const Dim& end,
                              std::string_view message) const;

  // The rules of an op that the node has built. Formulas leave them unchecked, and so no op has to
  // state them.
  void check(const graph::Op& op) const;

 protected:
  // Of two sizes that differ, and of which neither is the constant 1. These require them to be
  // equal, though one might have been 1.
  virtual Dim common_size(const Dim& a, const Dim& b, std::string_view message) const;
  virtual Expr stretchable(Expr x, int along, const Dim& size, std::string_view message) const;

 private:
  Sizes& sizes_;
  Location file_;
};

}  // namespace tenon::importing
