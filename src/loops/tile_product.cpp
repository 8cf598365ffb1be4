#include "loops/tile_product.h"

#include <algorithm>

#include "loops/builder.h"

namespace tenon::loops {

Instruction expand_tile_product(Function& function, Instruction product) {
  const auto& [steps, sums, left, right] = *product.as<TileProduct>();
  const Type type = function.type(sums[0]);
  Builder b(function, product.regions[0]);
  b.move_to(product.location);
  const auto factor = [&](const Access& access, int lanes) {
    const Value stored =
        b.append(Load{access}, {}, {function.buffer(access.buffer).element, lanes});
    return b.convert(stored, type.element);
  };
  std::vector<Value> vectors;
  for (const Access& access : right) vectors.push_back(factor(access, type.lanes));
  auto sum = sums.begin();
  for (const Access& access : left) {
    const Value scalar = b.splat(factor(access, 1), type.lanes);
    for (const Value vector : vectors) {
      b.write(*sum, b.compute(ScalarOp::MultiplyAdd, {scalar, vector, b.read(*sum)}));
      ++sum;
    }
  }
  return {steps, {}, kNoValue, std::move(product.regions), product.location};
}

bool is_strided_product(const Function& function, const Instruction& product) {
  const TileProduct& tile = *product.as<TileProduct>();
  const auto stride = [&](const Access& access, Symbol along) {
    return byte_offset(function, access).stride(along);
  };
  const auto is_strided = [&](const std::vector<Access>& operand, int lanes) {
    const ElementType element = function.buffer(operand[0].buffer).element;
    const std::optional<Dim> step = stride(operand[0], tile.steps.symbol);
    return step && std::ranges::all_of(operand, [&](const Access& access) {
             return function.buffer(access.buffer).element == element && access.active == lanes &&
                    stride(access, tile.steps.symbol) == step &&
                    (lanes == 1 || stride(access, kLane) == Dim(element.bytes()));
           });
  };
  return std::ranges::all_of(product.regions[0], &Instruction::as<Prefetch>) &&
         is_strided(tile.left, 1) && is_strided(tile.right, function.type(tile.sums[0]).lanes);
}

Dim byte_offset(const Function& function, const Access& access) {
  const Buffer& buffer = function.buffer(access.buffer);
  return linearize(access.index, buffer.shape) * buffer.element.bytes();
}

}  // namespace tenon::loops
