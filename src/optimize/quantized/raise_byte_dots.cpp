#include "optimize/quantized/raise_byte_dots.h"

#include <cstdint>

#include "graph/indexing.h"
#include "optimize/quantized/bytes.h"

namespace tenon::optimize {
namespace {

using namespace graph;
using enum ScalarOp;

// A longer sum of products of bytes might not fit an i32.
constexpr int64_t kDeepestByteDot = INT32_MAX / (UINT8_MAX * UINT8_MAX);

// (bytes[i] - zero) * scale[place(i)]
struct Dequantized {
  Value bytes;
  Scalar zero;
  Value scale;
  IndexMap place;
};

// The operand of a conversion to a type that holds any byte less any other.
std::optional<Value> match_widening(const Rewriter& r, Value x) {
  const Op* op = r.definition(x);
  const bool widens = op && op->is(Convert) && (r.element(x) == kF32 || r.element(x) == kI32);
  return widens ? std::optional(op->operands[0]) : std::nullopt;
}

std::optional<Dequantized> match_scaled_bytes(const Rewriter& r, const Op& multiply) {
  Value centered = multiply.operands[0];
  if (const auto narrower = match_widening(r, centered); narrower && r.element(*narrower) == kI32)
    centered = *narrower;
  const auto [wide, number] =
      match_with_number(r, centered, Subtract).value_or(WithNumber{centered, 0});
  const std::optional<Value> bytes = match_widening(r, wide);
  if (!bytes || !is_byte(r.element(*bytes))) return std::nullopt;
  const Scalar zero = Scalar::from_double(r.element(*bytes), number);
  const Op* spread = r.definition_as<View>(multiply.operands[1]);
  if (!spread || zero.to_double() != number) return std::nullopt;
  return Dequantized{*bytes, zero, spread->operands[0], spread->as<View>()->source};
}

// Builds the Views and Pads again, of the bytes.
std::optional<Dequantized> match_dequantized(Rewriter& r, Value x) {
  const Op* op = r.definition(x);
  if (op && op->is(Multiply)) return match_scaled_bytes(r, *op);
  if (!op || !op->is<View, Pad>()) return std::nullopt;
  std::optional<Dequantized> found = match_dequantized(r, op->operands[0]);
  if (!found) return std::nullopt;
  Values operands = {found->bytes};
  if (const auto* view = op->as<View>()) {
    found->place = apply_map(found->place, view->source);
  } else if (found->place.empty() && r.splat_constant(op->operands[1]) == Scalar{kF32}) {
    operands.push_back(r.splat(found->zero));
  } else {
    return std::nullopt;
  }
  found->bytes = r.append_one(op->kind, operands, {found->zero.type, r.shape(x)});
  return found;
}

// (a - x)(b - y) = ab - y sum(a) - x sum(b) + n x y
Value exact_product(Rewriter& r, const Dot& axes, const Dequantized& a, const Dequantized& b,
                    int64_t depth) {
  const auto number = [&](int64_t n) { return r.splat(Scalar::from_int(kI32, n)); };
  const Value raw = r.dot(a.bytes, b.bytes, axes, kI32);
  const Op dot = {axes, {a.bytes, b.bytes}, {raw}};
  Value sum = raw;
  for (const size_t side : {0, 1}) {
    const int64_t zero = (side == 0 ? b : a).zero.to_int();
    if (zero != 0)
      sum = r.compute(Subtract,
                      {sum, r.compute(Multiply, {sums_along_depth(r, dot, side), number(zero)})});
  }
  return r.compute(Add, {sum, number(depth * a.zero.to_int() * b.zero.to_int())});
}

Replacement raise_byte_dot(Rewriter& r, const Op& op) {
  if (!op.is<Dot>() || r.element(op.results[0]) != kF32 || r.element(op.operands[0]) != kF32 ||
      r.element(op.operands[1]) != kF32)
    return std::nullopt;
  const Dot& axes = *op.as<Dot>();
  const DotGeometry dot(r.function(), op);
  const int64_t depth = element_count(dot.depth).constant().value_or(INT64_MAX);
  const std::optional<Dequantized> a = match_dequantized(r, op.operands[0]);
  const std::optional<Dequantized> b = match_dequantized(r, op.operands[1]);
  if (!a || !b || depth > kDeepestByteDot || depends_on_any(a->place, axes.lhs_contracting) ||
      depends_on_any(b->place, axes.rhs_contracting))
    return std::nullopt;
  // With one column, sum(a) would take as long as the product.
  if (element_count(dot.columns) == 1 && b->zero.bits != 0) return std::nullopt;

  const Shape shape = r.shape(op.results[0]);
  const IndexMap point = identity_map(shape.size());
  const auto rows = point.begin() + std::ssize(dot.batch), columns = rows + std::ssize(dot.rows);
  const Index batch(point.begin(), rows), step(dot.depth.size());
  const Value left =
      r.view(a->scale, shape, apply_map(a->place, dot.lhs_index(batch, {rows, columns}, step)));
  const Value right = r.view(
      b->scale, shape, apply_map(b->place, dot.rhs_index(batch, step, {columns, point.end()})));
  const Value sums = r.convert(exact_product(r, axes, *a, *b, depth), kF32);
  return Values{r.compute(Multiply, {sums, r.compute(Multiply, {left, right})})};
}

}  // namespace

void raise_byte_dots(Module& module) { rewrite_quantized(module, raise_byte_dot); }

}  // namespace tenon::optimize
