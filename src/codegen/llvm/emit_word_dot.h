// Sums of products of narrow elements, with the best instructions that are exact for their ranges.
#pragma once

#include "codegen/llvm/frame.h"

namespace tenon::codegen {

llvm::Value* emit_word_dot(Frame& frame, const loops::WordDot& dot,
                           llvm::ArrayRef<llvm::Value*> operands);

}  // namespace tenon::codegen
