// Sums of products of bytes, with the best instructions that are exact for the bytes' ranges.
#pragma once

#include "codegen/llvm/frame.h"

namespace tenon::codegen {

llvm::Value* emit_byte_dot(Frame& frame, const loops::ByteDot& dot,
                           llvm::ArrayRef<llvm::Value*> operands);

}  // namespace tenon::codegen
