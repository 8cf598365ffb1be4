#include "import/stablehlo/constraints/quantization.h"

#include <algorithm>

#include "import/stablehlo/constraints/signature.h"

namespace tenon::stablehlo {
namespace {

std::optional<int64_t> quantized_axis(const mlir::Type& type) {
  return type.quantization ? type.quantization->axis : std::nullopt;
}

void check_axis(const Op& op, const mlir::Type& type) {
  const std::optional<int64_t> along = quantized_axis(type);
  if (!along) return;
  op.require(op.definition.traits & (kPerAxis | kAnyType),
             "has a value of type {}; expected one scale for the whole tensor", type);
  op.require(*along >= 0 && *along < std::ssize(type.shape) &&
                 (type.shape[*along] == mlir::kDynamic ||
                  type.shape[*along] == std::ssize(type.quantization->scales)),
             "has a value of type {}; expected a scale for each position on dimension {}", type,
             *along);
}

void check_same_storage(const Op& op, const Types& operands) {
  const mlir::Type& result = op.result_type();
  bool takes_an_axis = false;
  for (const mlir::Type* operand : operands) {
    if (!operand->quantization && !result.quantization) continue;
    op.require(Element(*operand).is_like(Element(result)),
               "takes {} and gives {}; expected one element type", *operand, result);
    if (!quantized_axis(*operand)) continue;
    op.require(quantized_axis(*operand) == quantized_axis(result),
               "takes and gives tensors that are quantized along different dimensions");
    takes_an_axis = true;
  }
  op.require(takes_an_axis || !quantized_axis(result),
             "gives a tensor that is quantized along a dimension, but takes none");
}

// Whether `to` is `from`, or repeats its only entry.
template <typename Number>
bool is_kept(const std::vector<Number>& from, const std::vector<Number>& to) {
  return from == to || (from.size() == 1 && std::ranges::count(to, from[0]) == std::ssize(to));
}

}  // namespace

void check_quantization(const Op& op) {
  for (const auto* values : {&op.syntax.operands, &op.syntax.results}) {
    for (const mlir::Value* value : *values) check_axis(op, *value->type);
  }
  if (op.definition.traits & kSameStorage) check_same_storage(op, types_of(op.syntax.operands));
}

void require_same_scales(const Op& op, const std::function<bool(int, int)>& is_image) {
  const mlir::Type& operand = *op.syntax.operands[0]->type;
  const mlir::Type& result = op.result_type();
  if (!operand.quantization || !result.quantization) return;
  const mlir::Quantization& from = *operand.quantization;
  const mlir::Quantization& to = *result.quantization;
  const bool keeps_axis = from.axis && to.axis
                              ? is_image(static_cast<int>(*from.axis), static_cast<int>(*to.axis))
                              : from.axis == to.axis;
  op.require(
      keeps_axis && is_kept(from.scales, to.scales) && is_kept(from.zero_points, to.zero_points),
      "takes {} and gives {}; expected each element to keep its scale and zero point", operand,
      result);
}

void check_quantized_product(const Op& op, const Axes& rhs_axes, const Axes& result_axes) {
  const mlir::Type& lhs = *op.syntax.operands[0]->type;
  const mlir::Type& rhs = *op.syntax.operands[1]->type;
  const mlir::Type& result = op.result_type();
  if (!lhs.quantization && !rhs.quantization && !result.quantization) return;
  op.require(rhs.quantization && lhs.quantization.has_value() == result.quantization.has_value(),
             "takes {} and {} and gives {}; expected all to be quantized, or only the second", lhs,
             rhs, result);
  const ElementType expressed = rhs.quantization->expressed;
  op.require(Element(lhs).expressed() == expressed && Element(result).expressed() == expressed,
             "takes {} and {} and gives {}; expected one expressed type", lhs, rhs, result);
  op.require(!lhs.quantization || lhs.element.bits == rhs.element.bits,
             "takes {} and {}; expected one storage width", lhs, rhs);
  const auto require_among = [&](const mlir::Type& type, const Axes& axes) {
    const std::optional<int64_t> along = quantized_axis(type);
    op.require(!along || std::ranges::count(axes, *along) > 0,
               "has a value of type {}, which may not be quantized along that dimension", type);
  };
  require_among(lhs, {});
  require_among(rhs, rhs_axes);
  require_among(result, quantized_axis(rhs) ? result_axes : Axes());
}

}  // namespace tenon::stablehlo
