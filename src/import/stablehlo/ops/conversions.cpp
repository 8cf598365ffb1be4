#include "import/stablehlo/ops/conversions.h"

#include <algorithm>
#include <cmath>

namespace tenon::stablehlo {
namespace {

// The scales or the zero points, as one for each element of a tensor of this shape.
template <typename Number>
Expr spread(const Op& op, const mlir::Quantization& quantization,
            const std::vector<Number>& numbers, ElementType type, const Shape& shape) {
  Tensor table(type, quantization.axis ? std::vector{std::ssize(numbers)} : std::vector<int64_t>());
  for (int64_t i = 0; i < table.size(); ++i) {
    table.set(i, Scalar::from_double(type, static_cast<double>(numbers[i])));
  }
  Axes axes;
  if (const auto along = quantization.axis) {
    op.require(*along >= 0 && *along < std::ssize(shape),
               "has a tensor of rank {} that is quantized along dimension {}", shape.size(),
               *along);
    op.require_equal(shape[*along], numbers.size(), "has $1 scales for a dimension of $0");
    axes.push_back(static_cast<int>(*along));
  }
  return {op.builder, op.builder.broadcast(op.builder.constant(std::move(table)), shape, axes)};
}

Expr dequantize(const Op& op, const Array& x) {
  const mlir::Quantization& q = *x.element.quantization;
  const ElementType wide = x.element.type.bits < 32 ? kI32 : kI64;
  const Expr steps = op.expr(x).to(wide) - spread(op, q, q.zero_points, wide, x.shape);
  return steps.to(q.expressed) * spread(op, q, q.scales, q.expressed, x.shape);
}

Array quantize(const Op& op, Expr x, const Element& to) {
  const mlir::Quantization& q = *to.quantization;
  const Shape shape = op.builder.shape(x.value());
  const Expr steps = x.to(q.expressed) / spread(op, q, q.scales, q.expressed, shape) +
                     spread(op, q, q.zero_points, q.expressed, shape);
  // Clamping comes last, since a float may not hold the limits exactly.
  const Expr stored = minimum(maximum(round_even(steps).to(to.type), q.storage_min), q.storage_max);
  return {to, shape, {stored.value()}};
}

Arrays convert_op(Op& op) { return {convert(op, op.operands[0], Element(op.result_type()))}; }

Arrays uniform_quantize(Op& op) {
  op.require_element(op.operands[0].element, kFloat | kQuantized);
  op.require_element(op.result_element(), kQuantized);
  op.require(op.operands[0].element.expressed() == op.result_element().expressed(),
             "takes {} and gives {}; expected one expressed type", op.operands[0],
             op.result_type());
  return convert_op(op);
}

Arrays uniform_dequantize(Op& op) {
  op.require_element(op.operands[0].element, kQuantized);
  return op.result(dequantize(op, op.operands[0]));
}

Arrays bitcast_convert(Op& op) {
  Array x = op.operands[0];
  const Element to = op.result_element();
  op.require(x.element.is(kComplex) == to.is(kComplex),
             "takes {} and gives {}; expected both or neither to be complex", x, op.result_type());
  const auto [narrow, wide] = std::minmax(x.element.type.bits, to.type.bits);
  op.require(wide % narrow == 0, "regroups {} bits as {}; expected one to divide the other",
             x.element.type.bits, to.type.bits);
  if (x.element.type.bits < to.type.bits) {
    op.require(x.rank() > 0, "takes {}; expected a last dimension of {}", x, wide / narrow);
    Shape shape = x.shape;
    shape.back() = wide / narrow;
    x = op.conform(x, shape, "its operand");
  }
  return {
      deinterleave(op.builder, regroup_bits(op.builder, interleave(op.builder, x), to.part()), to)};
}

Arrays reduce_precision(Op& op) {
  op.require_element(op.operands[0].element, kFloat);
  const int64_t exponent_bits = op.attributes.integer_at_least("exponent_bits", 1);
  const int64_t mantissa_bits = op.attributes.integer_at_least("mantissa_bits", 0);
  const ElementType type = op.operands[0].element.type;
  const Expr x = op.expr(op.operands[0]).to(accumulator_type(type));
  Expr rounded = x;
  if (mantissa_bits < type.format().mantissa_bits) {
    // Rounding the bits as an integer carries into the exponent when it should.
    const Expr own = op.expr(op.operands[0]);
    const Expr source = type.bits < 16 ? x : own;
    const int64_t dropped = source.element().format().mantissa_bits - mantissa_bits;
    const int64_t unit = int64_t{1} << dropped;
    const Expr bits = source.bits() + (unit / 2 - 1) + ((source.bits() >> dropped) & 1);
    rounded = (bits & -unit).bitcast(source.element()).to(x.element());
  }
  if (exponent_bits < type.format().exponent_bits) {
    const int bias = (1 << (exponent_bits - 1)) - 1;
    const Expr size = abs(rounded);
    rounded = copy_sign(select(size >= std::ldexp(1.0, bias + 1), HUGE_VAL,
                               select(size < std::ldexp(1.0, 1 - bias), 0, size)),
                        x);
  }
  // With no mantissa, the pattern of a NaN is that of an infinity.
  return op.result(select(is_nan(x), mantissa_bits > 0 ? x : Expr(HUGE_VAL), rounded).to(type));
}

Arrays complex(Op& op) {
  const Arrays parts = op.same_type(op.operands);
  op.require(parts[0].element == kF32 || parts[0].element == kF64,
             "takes {}; expected f32 or f64 elements", parts[0]);
  return {make_array(op.builder, all_parts(parts))};
}

Arrays real(Op& op) {
  op.require_element(op.operands[0].element, kInexact);
  return {make_array(op.builder, {op.operands[0].parts[0]})};
}

Arrays imag(Op& op) {
  const Array& x = op.operands[0];
  op.require_element(x.element, kInexact);
  return {x.element.is(kComplex) ? make_array(op.builder, {x.parts[1]})
                                 : zeros(op.builder, x.element, x.shape)};
}

constexpr OpDefinition kConversionOps[] = {
    {"stablehlo.convert", convert_op, 1, kPerAxis},
    {"stablehlo.uniform_quantize", uniform_quantize, 1, kPerAxis},
    {"stablehlo.uniform_dequantize", uniform_dequantize, 1, kPerAxis},
    {"stablehlo.bitcast_convert", bitcast_convert, 1, kPerAxis},
    {"stablehlo.reduce_precision", reduce_precision, 1, kDequantizes},
    {"stablehlo.complex", complex, 2},
    {"stablehlo.real", real, 1},
    {"stablehlo.imag", imag, 1},
};

}  // namespace

OpFamily conversion_ops() { return kConversionOps; }

Array convert(const Op& op, const Array& x, const Element& to) {
  if (x.element == to) return x;
  const Expr real = x.element.quantization ? dequantize(op, x) : Expr(op.builder, x.parts[0]);
  if (to.quantization) return quantize(op, real, to);
  Array result = {to, x.shape, {real.to(to.part()).value()}};
  if (to.is(kComplex)) {
    result.parts.push_back(x.element.is(kComplex) ? op.builder.convert(x.parts[1], to.part())
                                                  : zeros(op.builder, to.part(), x.shape).value());
  }
  return result;
}

Value regroup_bits(Builder& builder, Value x, ElementType to) {
  const ElementType from = builder.element(x);
  if (from.bits == to.bits) return builder.bitcast(x, to);
  Shape shape = builder.shape(x);
  if (from.bits > to.bits) {
    const size_t rank = shape.size();
    shape.emplace_back(from.bits / to.bits);
    const Expr whole(builder,
                     builder.view(Expr(builder, x).bits().value(), shape, identity_map(rank)));
    const Expr piece =
        whole >> Expr(builder, builder.iota(whole.element(), shape, to.bits * Dim(axis(rank))));
    return (to.is_bool() ? (piece & 1) != 0 : piece.to(unsigned_integer(to.bits)).bitcast(to))
        .value();
  }
  shape.pop_back();
  const auto piece = [&](int number) {
    const Expr narrow(builder, builder.view(x, shape, join(identity_map(shape.size()), {number})));
    return (from.is_bool() ? narrow : narrow.bits()).to(unsigned_integer(to.bits));
  };
  Expr whole = piece(0);
  for (int i = 1; i < to.bits / from.bits; ++i) whole = whole | (piece(i) << i * from.bits);
  return whole.bitcast(to).value();
}

}  // namespace tenon::stablehlo
