#include "reference/scalar_ops.h"
#include "reference/tensor_ops.h"
#include "support/polling.h"

namespace tenon::reference {

void apply(const graph::Iota& iota, const Operation& operation) {
  Tensor& result = operation.results[0];
  Walk values(operation.sizes.bind(iota.value), result.shape());
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    result.set(i, Scalar::from_int(result.element(), values.next()));
  }
}

void apply(const graph::Elementwise& elementwise, const Operation& operation) {
  Tensor& result = operation.results[0];
  for (const Tensor* operand : operation.operands) TENON_ASSERT(operand->shape() == result.shape());
  std::vector<Scalar> operands(operation.operands.size());
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    count_steps();
    for (size_t k = 0; k < operands.size(); ++k) operands[k] = operation.operands[k]->at(i);
    result.set(i, evaluate(elementwise.op, operands, result.element()));
  }
}

}  // namespace tenon::reference
