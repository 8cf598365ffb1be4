#include "import/onnx/ops/casts.h"

#include <cmath>

#include "import/common/real_math.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// A power of two, which is all that this type holds.
Expr to_exponent(const Node& node, Expr x, ElementType type) {
  const std::string_view mode = node.choice("round_mode", {"up", "down", "nearest"});
  const int64_t carry = mode == "up" ? 0x7fffff : mode == "nearest" ? 0x400000 : 0;
  const Expr wide = abs(x.to(kF32));
  Expr exponent = (wide.bits() + carry) >> 23;
  exponent =
      node.flag("saturate", true) ? minimum(exponent, 254) : select(wide == 0, 255, exponent);
  return select(is_nan(wide), 255, minimum(exponent, 255)).to(kU8).bitcast(type);
}

// It rounds as ONNX Runtime does. The specification leaves a number that is out of range undefined,
// and ONNX's tests expect 0.
Expr to_narrow_integer(Expr x, ElementType type) {
  const Expr whole = round_away(widen(x));
  const Expr fits =
      (whole >= Scalar::lowest(type).to_int()) & (whole <= Scalar::highest(type).to_int());
  return convert_as_c(select(fits, whole, 0), type);
}

Expr cast(const Node& node, Expr x, ElementType type) {
  if (x.element() == type) return x;
  Precision& precision = node.translator.precision();
  if (precision.is_computed(x)) x = precision.unrounded(x);
  if (type == kF16 && x.element() != kF64) {
    const Expr half = x.to(kF32).to(kF16);
    precision.note_cast(half);
    return half;
  }
  if (type.kind == ElementType::F8E8M0FNU) return to_exponent(node, x, type);
  if (type.is_float() && type.bits == 8 && node.flag("saturate", true))
    x = saturate(x.element() == kF64 ? x : x.to(kF32), type);
  if (type.is_integer() && type.bits < 8 && x.element().is_float())
    return to_narrow_integer(x, type);
  return convert_as_c(x, type);
}

Exprs bit_cast(Node& node) {
  const Expr x = node.input(0);
  return {(x.element().is_bool() ? x.to(kU8) : x).bitcast(node.element_type("to"))};
}

constexpr OpDefinition kCastOps[] = {
    {"BitCast", bit_cast, 1, "to"},
    {"Cast", [](Node& node) { return Exprs{cast(node, node.input(0), node.element_type("to"))}; },
     1, "to saturate round_mode"},
    {"CastLike",
     [](Node& node) { return Exprs{cast(node, node.input(0), node.input(1).element())}; }, 2,
     "saturate round_mode"},
};

}  // namespace

Expr saturate(Expr x, ElementType type) {
  Scalar largest = Scalar::highest(type);
  if (std::isinf(largest.to_double())) --largest.bits;
  return maximum(minimum(x, largest.to_double()), -largest.to_double());
}

Expr convert_as_c(Expr x, ElementType type) {
  if (!x.element().is_float() || !type.is_integer()) return x.to(type);
  return x.to(type.bits < 32 ? kI32 : type == kU32 ? kI64 : type).to(type);
}

OpFamily cast_ops() { return kCastOps; }

}  // namespace tenon::onnx
