// Vectors that fill several registers, taken one register at a time.
//
// Without AVX-512, x86 keeps a mask in the lanes of the numbers that were compared. LLVM does so
// only for a mask of one register: a longer one is packed into bytes for each `and`, and spread
// again for each `select`. So such masks are made, combined and used in parts.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace tenon::codegen {

// How many parts `x` was joined from.
int count_parts(llvm::Value* x);

llvm::SmallVector<llvm::Value*> split_into_parts(llvm::IRBuilder<>& ir, llvm::Value* x, int parts);

}  // namespace tenon::codegen
