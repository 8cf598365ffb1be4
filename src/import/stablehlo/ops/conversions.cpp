#include "import/stablehlo/ops/conversions.h"

#include <algorithm>
#include <cmath>

#include "import/common/quantization.h"

namespace tenon::stablehlo {
namespace {

// The scales or the zero points, as one for each element of a tensor of this shape.
template <typename Number>
Expr per_element(const Op& op, const mlir::Quantization& quantization,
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
  return broadcast({op.builder, op.builder.constant(std::move(table))}, shape, axes);
}

Expr expressed(const Op& op, const Array& x) {
  const mlir::Quantization& q = *x.element.quantization;
  const ElementType wide = x.element.type.bits < 32 ? kI32 : kI64;
  return dequantize(x.expr(), per_element(op, q, q.zero_points, wide, x.shape),
                    per_element(op, q, q.scales, q.expressed, x.shape));
}

Array quantized(const Op& op, Expr x, const Element& to) {
  const mlir::Quantization& q = *to.quantization;
  const Expr steps = x.to(q.expressed) / per_element(op, q, q.scales, q.expressed, x.shape());
  const Expr stored = quantize(steps, per_element(op, q, q.zero_points, q.expressed, x.shape()),
                               to.type, ZeroPoint::BeforeRounding);
  // Clamping comes last, since a float may not hold the limits exactly.
  return {to, x.shape(), {minimum(maximum(stored, q.storage_min), q.storage_max)}};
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
  return op.result(expressed(op, op.operands[0]));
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
    x = op.conform(x, replaced(x.shape, x.rank() - 1, wide / narrow), "its operand");
  }
  const Expr bits = interleave(x);
  const ElementType part = to.part();
  if (wide == narrow) return {deinterleave(bits.bitcast(part), to)};
  if (wide == to.type.bits) return {deinterleave(pack(bits, part), to)};
  return {deinterleave(unpack(insert_axis(bits, bits.rank()), part, wide / narrow), to)};
}

Arrays reduce_precision(Op& op) {
  op.require_element(op.operands[0].element, kFloat);
  const int64_t exponent_bits = op.attributes.integer_at_least("exponent_bits", 1);
  const int64_t mantissa_bits = op.attributes.integer_at_least("mantissa_bits", 0);
  const ElementType type = op.operands[0].element.type;
  const Expr x = widen(op.operands[0].expr());
  Expr rounded = x;
  if (mantissa_bits < type.format().mantissa_bits) {
    // Rounding the bits as an integer carries into the exponent when it should.
    const Expr own = op.operands[0].expr();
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
  return {make_array(all_parts(parts))};
}

Arrays real(Op& op) {
  op.require_element(op.operands[0].element, kInexact);
  return {make_array({op.operands[0].parts[0]})};
}

Arrays imag(Op& op) {
  const Array& x = op.operands[0];
  op.require_element(x.element, kInexact);
  return {x.element.is(kComplex) ? make_array({x.parts[1]})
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
  const Expr real = x.element.quantization ? expressed(op, x) : x.parts[0];
  if (to.quantization) return quantized(op, real, to);
  Array result = {to, x.shape, {real.to(to.part())}};
  if (to.is(kComplex)) {
    result.parts.push_back(x.element.is(kComplex) ? x.parts[1].to(to.part())
                                                  : zeros(op.builder, to.part(), x.shape).expr());
  }
  return result;
}

}  // namespace tenon::stablehlo
