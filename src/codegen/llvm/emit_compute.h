// The scalar operations that legalization leaves, each total: no poison, no trap, no library call.
#pragma once

#include "codegen/llvm/frame.h"

namespace tenon::codegen {

// `from` is the element type of the last operand.
llvm::Value* emit_compute(Frame& frame, ScalarOp op, llvm::ArrayRef<llvm::Value*> operands,
                          ElementType from, loops::Type result);

llvm::Value* emit_any_lane(llvm::IRBuilder<>& ir, llvm::Value* mask);

}  // namespace tenon::codegen
