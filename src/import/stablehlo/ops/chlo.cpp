// The elementwise ops of CHLO.

#include <algorithm>
#include <cmath>

#include "import/common/real_math.h"
#include "import/common/special_functions.h"
#include "import/stablehlo/ops/conversions.h"
#include "import/stablehlo/ops/elementwise.h"
#include "import/stablehlo/ops/shape_ops.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

Expr same(Expr x) { return x; }
Expr times_itself(Expr x) { return x * x; }
Expr is_positive_infinity(Expr x) { return is_infinite(x) & (x > 0); }
Expr is_negative_infinity(Expr x) { return is_infinite(x) & (x < 0); }

Arrays constant_like(Op& op) {
  const mlir::Attribute* value = op.attributes.find("value");
  const Element element = op.result_element();
  op.require_element(element, kUnquantized);
  const Scalar scalar = value && value->kind == mlir::Attribute::Float
                            ? Scalar::from_double(element.part(), value->real)
                        : element.is(kPredicate)
                            ? Scalar::from_int(kBool, op.attributes.flag("value"))
                            : Scalar::from_int(element.part(), op.attributes.integer("value"));
  return {convert(
      op, make_array({Expr(op.builder, op.builder.splat(scalar, op.operands[0].shape))}), element)};
}

// Broadcasts as NumPy does, or as `broadcast_dimensions` says, and then is the op without the
// prefix.
Arrays broadcasting(Op& op) {
  const int rank = std::ranges::max(op.operands, {}, &Array::rank).rank();
  const auto axes_of = [&](const Array& x) {
    if (x.rank() == rank || !op.attributes.has("broadcast_dimensions"))
      return axis_range(rank - x.rank(), rank);
    Axes axes = op.attributes.axes("broadcast_dimensions", rank);
    op.require(axes.size() == x.shape.size(), "has {} broadcast dimensions for {}", axes.size(), x);
    return axes;
  };
  Shape shape(rank, 1);
  for (const Array& x : op.operands) {
    const Axes axes = axes_of(x);
    for (int i = 0; i < x.rank(); ++i) {
      Dim& size = shape[axes[i]];
      if (size == 1 || (x.shape[i].is_constant() && x.shape[i] != 1)) {
        size = x.shape[i];
      } else if (!size.is_constant() && x.shape[i] != 1 && size != x.shape[i]) {
        size = op.facts().simplify(max(size, x.shape[i]) * min(min(size, x.shape[i]), 1));
      }
    }
  }
  Arrays operands;
  for (const Array& x : op.operands)
    operands.push_back(broadcast_checked(op, x, shape, axes_of(x)));
  const std::string name(op.definition.name.substr(op.definition.name.find('_') + 1));
  const OpDefinition* plain = find_op("stablehlo." + name);
  return op.translator.apply(plain ? *plain : *find_op("chlo." + name), op.syntax, operands,
                             op.attributes);
}

constexpr OpDefinition kChloOps[] = {
    unary<kFloat, widened<acos>, acos>("chlo.acos"),
    unary<kFloat, widened<acosh>, acosh>("chlo.acosh"),
    unary<kFloat, widened<asin>, asin>("chlo.asin"),
    unary<kFloat, widened<asinh>, asinh>("chlo.asinh"),
    unary<kFloat, widened<atan>, atan>("chlo.atan"),
    unary<kFloat, widened<atanh>, atanh>("chlo.atanh"),
    unary<kFloat, widened<cosh>, cosh>("chlo.cosh"),
    unary<kFloat, widened<sinh>, sinh>("chlo.sinh"),
    unary<kFloat, tan, tan>("chlo.tan"),
    unary<kFloat, erf>("chlo.erf"),
    unary<kFloat, widened<erf_inv>>("chlo.erf_inv"),
    unary<kFloat, widened<erfc>>("chlo.erfc"),
    unary<kFloat, widened<bessel_i1e>>("chlo.bessel_i1e"),
    unary<kFloat, lgamma>("chlo.lgamma"),
    unary<kFloat, digamma>("chlo.digamma"),
    unary<kFloat, lgamma>("@cpu_lgamma_ffi"),
    unary<kFloat, digamma>("@cpu_digamma_ffi"),
    binary<kFloat, polygamma>("chlo.polygamma"),
    binary<kFloat, zeta>("chlo.zeta"),
    unary<kFloat, same, conjugate>("chlo.conj"),
    unary<kInteger | kFloat, times_itself, square>("chlo.square"),
    unary<kFloat, is_infinite>("chlo.is_inf"),
    unary<kFloat, is_positive_infinity>("chlo.is_pos_inf"),
    unary<kFloat, is_negative_infinity>("chlo.is_neg_inf"),
    binary<kFloat, next_after>("chlo.next_after"),
    binary<kInteger, multiply_high>("chlo.mulhi"),
    {"chlo.constant_like", constant_like, 1},
    {"chlo.broadcast_add", broadcasting, 2},
    {"chlo.broadcast_and", broadcasting, 2},
    {"chlo.broadcast_atan2", broadcasting, 2},
    {"chlo.broadcast_compare", broadcasting, 2},
    {"chlo.broadcast_complex", broadcasting, 2},
    {"chlo.broadcast_divide", broadcasting, 2},
    {"chlo.broadcast_maximum", broadcasting, 2},
    {"chlo.broadcast_minimum", broadcasting, 2},
    {"chlo.broadcast_multiply", broadcasting, 2},
    {"chlo.broadcast_next_after", broadcasting, 2},
    {"chlo.broadcast_or", broadcasting, 2},
    {"chlo.broadcast_polygamma", broadcasting, 2},
    {"chlo.broadcast_power", broadcasting, 2},
    {"chlo.broadcast_remainder", broadcasting, 2},
    {"chlo.broadcast_select", broadcasting, 3},
    {"chlo.broadcast_shift_left", broadcasting, 2},
    {"chlo.broadcast_shift_right_arithmetic", broadcasting, 2},
    {"chlo.broadcast_shift_right_logical", broadcasting, 2},
    {"chlo.broadcast_subtract", broadcasting, 2},
    {"chlo.broadcast_xor", broadcasting, 2},
    {"chlo.broadcast_zeta", broadcasting, 2},
};

}  // namespace

OpFamily chlo_ops() { return kChloOps; }

}  // namespace tenon::stablehlo
