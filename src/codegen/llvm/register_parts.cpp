#include "codegen/llvm/register_parts.h"

#include <llvm/Analysis/VectorUtils.h>

namespace tenon::codegen {
namespace {

llvm::ShuffleVectorInst* as_joined(llvm::Value* x) {
  auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(x);
  return shuffle != nullptr && shuffle->isConcat() ? shuffle : nullptr;
}

}  // namespace

int count_parts(llvm::Value* x) {
  const llvm::ShuffleVectorInst* joined = as_joined(x);
  return joined != nullptr ? 2 * count_parts(joined->getOperand(0)) : 1;
}

llvm::SmallVector<llvm::Value*> split_into_parts(llvm::IRBuilder<>& ir, llvm::Value* x, int parts) {
  if (parts == 1) return {x};
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(x->getType())->getNumElements();
  llvm::SmallVector<llvm::Value*> all;
  if (const llvm::ShuffleVectorInst* joined = as_joined(x)) {
    for (llvm::Value* half : joined->operands()) all.append(split_into_parts(ir, half, parts / 2));
    return all;
  }
  for (unsigned first = 0; first < lanes; first += lanes / parts)
    all.push_back(ir.CreateShuffleVector(x, llvm::createSequentialMask(first, lanes / parts, 0)));
  return all;
}

}  // namespace tenon::codegen
