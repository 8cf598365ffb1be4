#include "import/common/checked_node.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "graph/entry_check.h"
#include "import/common/creation.h"
#include "import/common/reductions.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

// Sizes that keep growing are arithmetic gone astray, and would slow every later step.
constexpr int64_t kMaxSizeComplexity = 2000;

std::string element_names(const Builder& builder, const Values& values) {
  std::vector<std::string> names;
  for (const Value value : values) names.push_back(to_string(builder.element(value)));
  return fmt::format("{}", fmt::join(names, " and "));
}

void check_elementwise(const CheckedNode& node, const graph::Op& op) {
  const Builder& builder = node.builder;
  std::vector<ElementType> elements;
  for (const Value operand : op.operands) elements.push_back(builder.element(operand));
  if (!is_well_typed(op.as<graph::Elementwise>()->op, elements, builder.element(op.results[0])))
    node.fail("cannot {} elements of type {}", op.name(), element_names(builder, op.operands));
  const Shape result = builder.shape(op.results[0]);
  for (const Value operand : op.operands) {
    const Shape shape = builder.shape(operand);
    if (shape == result) continue;
    node.require(shape.size() == result.size(), "combines the shapes {} and {}", to_string(shape),
                 to_string(result));
    for (size_t a = 0; a < shape.size(); ++a)
      node.require_equal(shape[a], result[a], "combines the sizes {0} and {1}, which differ");
  }
}

void check_dot(const CheckedNode& node, const graph::Op& op) {
  const graph::Dot& axes = *op.as<graph::Dot>();
  const Builder& builder = node.builder;
  const ElementType left = builder.element(op.operands[0]);
  const ElementType right = builder.element(op.operands[1]);
  // Bytes less their zero point take 16 bits.
  const bool are_bytes = left.is_integer() && right.is_integer() && left.bits <= 8 &&
                         (right.bits <= 8 || right == kI16);
  const bool widens = left == kF32 && right.is_narrow_float();
  node.require(are_bytes || widens || (left == right && !left.is_bool()), "cannot multiply {}",
               element_names(builder, op.operands));
  node.require(!builder.element(op.results[0]).is_bool(), "cannot give a product as i1");
  const Shape lhs = builder.shape(op.operands[0]);
  const Shape rhs = builder.shape(op.operands[1]);
  const Shape paired = pick(rhs, join(axes.rhs_batch, axes.rhs_contracting));
  auto other = paired.begin();
  for (const Dim& size : pick(lhs, join(axes.lhs_batch, axes.lhs_contracting))) {
    node.require_equal(size, *other++,
                       fmt::format("multiplies {} by {}: the sizes {{0}} and {{1}} differ",
                                   to_string(lhs), to_string(rhs)));
  }
}

}  // namespace

std::string type_name(Expr x) { return graph::to_string(graph::Type{x.element(), x.shape()}); }

void CheckedNode::refuse(const std::string& message) const {
  throw Error(fmt::format("{} {}", description, message), file_);
}

int CheckedNode::axis(int64_t number, int rank) const {
  require(number >= -rank && number < rank, "names axis {} of a tensor of rank {}", number, rank);
  return static_cast<int>(number < 0 ? number + rank : number);
}

Axes CheckedNode::axes(const std::vector<int64_t>& numbers, int rank) const {
  Axes all;
  for (const int64_t number : numbers) {
    require(std::ranges::count(all, axis(number, rank)) == 0, "names axis {} twice", number);
    all.push_back(axis(number, rank));
  }
  return all;
}

void CheckedNode::require_nonnegative(const Dim& dim, const Dim& a, const Dim& b,
                                      std::string_view message) const {
  const auto complain = [&]() -> Sizes::Complaint {
    return {fmt::format("{} {}", description, message), {a, b}};
  };
  if (!sizes_.require_nonnegative(dim, complain))
    refuse(graph::describe({dim, std::string(message), {a, b}}));
}

void CheckedNode::require_at_most(const Dim& a, const Dim& b, std::string_view message) const {
  require_nonnegative(b - a, a, b, message);
}

Dim CheckedNode::require_equal(const Dim& a, const Dim& b, std::string_view message) const {
  if (a == b) return a;
  require_nonnegative(a - b, a, b, message);
  require_nonnegative(b - a, a, b, message);
  return b.complexity() < a.complexity() ? b : a;
}

Dim CheckedNode::divide(const Dim& whole, const Dim& parts, std::string_view what) const {
  require_at_most(1, parts, fmt::format("divides {} into {{1}} parts", what));
  Dim part = facts().simplify(floor_div(whole, parts));
  const std::string message = fmt::format("cannot divide {{0}} {} into {{1}} equal parts", what);
  require_nonnegative(part * parts - whole, whole, parts, message);
  return part;
}

Expr CheckedNode::conform(Expr x, const Shape& shape) const {
  if (x.shape() == shape) return x;
  const std::string message =
      fmt::format("has {} where it needs the shape {}", type_name(x), to_string(shape));
  if (x.rank() != shape.size()) refuse(message);
  for (int a = 0; a < x.rank(); ++a)
    require_equal(x.size(a), shape[a], message + ": the sizes {0} and {1} differ");
  return crop(x, shape);
}

Dim CheckedNode::common_size(const Dim& a, const Dim& b, std::string_view message) const {
  return require_equal(a, b, message);
}

Expr CheckedNode::stretchable(Expr x, int along, const Dim& size, std::string_view message) const {
  require_equal(x.size(along), size, message);
  return x;
}

Shape CheckedNode::common_shape(const Shape& a, const Shape& b) const {
  if (a.size() < b.size()) return common_shape(join(Shape(b.size() - a.size(), 1), a), b);
  Shape common = a;
  auto size = common.end() - std::ssize(b);
  for (const Dim& other : b) {
    if (*size == 1) {
      *size = other;
    } else if (other != 1 && other != *size) {
      *size =
          common_size(*size, other,
                      fmt::format("cannot broadcast {} with {}: the sizes {{0}} and {{1}} differ",
                                  to_string(a), to_string(b)));
    }
    ++size;
  }
  return common;
}

Expr CheckedNode::broadcastable(Expr x, const Shape& shape) const {
  const auto rank = std::ssize(shape);
  require(x.rank() <= rank, "cannot broadcast {} to {}", type_name(x), to_string(shape));
  for (int a = 0; a < x.rank(); ++a) {
    const Dim& wanted = shape[rank - x.rank() + a];
    if (x.size(a) == 1 || x.size(a) == wanted) continue;
    x = stretchable(x, a, wanted,
                    fmt::format("cannot broadcast {} to {}: the sizes {{0}} and {{1}} differ",
                                type_name(x), to_string(shape)));
  }
  return x;
}

Expr CheckedNode::broadcast(Expr x, const Shape& shape) const {
  return broadcast_to(broadcastable(x, shape), shape);
}

Exprs CheckedNode::broadcast(Exprs tensors) const {
  Shape shape;
  for (const Expr& x : tensors) shape = common_shape(shape, x.shape());
  for (Expr& x : tensors) x = broadcast(x, shape);
  return tensors;
}

Expr CheckedNode::vector_along(Expr x, const Shape& shape, int axis) const {
  return importing::broadcast(conform(x, {shape.at(axis)}), shape, {axis});
}

Expr CheckedNode::along(Expr x, const Shape& shape, int axis) const {
  if (element_count(x.shape()) == 1) return broadcast_to(reshape(x, {}), shape);
  return vector_along(x, shape, axis);
}

void CheckedNode::require_in_call(Expr holds, std::string_view message,
                                  const Exprs& numbers) const {
  graph::Assert assertion = {{description + " "}};
  Values operands = {holds.value()};
  for (const Expr& x : numbers) {
    const size_t mark = message.find("{}");
    assertion.message.back() += message.substr(0, mark);
    assertion.message.emplace_back();
    message.remove_prefix(mark + 2);
    operands.push_back(x.to(kI64).value());
  }
  assertion.message.back() += message;
  builder.append_one(std::move(assertion), std::move(operands), {kBool});
}

void CheckedNode::require_within_in_call(Expr integers, const Dim& low, const Dim& end,
                                         std::string_view message) const {
  const Expr wide = integers.to(kI64);
  // Read as unsigned, the distance from `low` of a number below it is beyond every range.
  const Expr first = number(wide, low), beyond = iota(builder, {}, end);
  const Expr farthest =
      reduce(ScalarOp::Maximum, (wide - first).bits(), axis_range(0, wide.rank())).bitcast(kI64) +
      first;
  const Expr is_empty = iota(builder, {}, element_count(wide.shape())) == 0;
  require_in_call(is_empty | ((first <= farthest) & (farthest < beyond)), message,
                  {farthest, beyond});
}

void CheckedNode::check(const graph::Op& op) const {
  if (op.is<graph::Elementwise>()) check_elementwise(*this, op);
  if (op.is<graph::Dot>()) check_dot(*this, op);
  if (op.is<graph::Concatenate, graph::Pad, graph::Scatter>()) {
    const auto end = op.is<graph::Scatter>() ? op.operands.begin() + 2 : op.operands.end();
    for (const Value operand : std::span(op.operands.begin(), end)) {
      if (builder.element(operand) != builder.element(op.results[0]))
        fail("mixes elements of type {}", element_names(builder, {op.results[0], operand}));
    }
  }
  for (const Value result : op.results) {
    const Shape shape = builder.shape(result);
    require(shape.size() <= kMaxRank, "makes a tensor of rank {}; the limit is {}", shape.size(),
            kMaxRank);
    for (const Dim& size : shape) {
      require(size.constant().value_or(0) >= 0 && size.complexity() <= kMaxSizeComplexity,
              "makes a tensor of shape {:.200}",
              size.is_constant() ? to_string(shape) : "too intricate to follow");
    }
    static_cast<void>(element_count(shape) * sizeof(int64_t));  // throws if its bytes overflow
  }
}

}  // namespace tenon::importing
