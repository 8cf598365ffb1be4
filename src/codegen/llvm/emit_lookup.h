// Looks bytes up in a table of 256, with the shuffles that take their pattern from a register.
#pragma once

#include "codegen/llvm/frame.h"

namespace tenon::codegen {

inline constexpr int kLookupTableBytes = 256;

// Loads `count` bytes of the table as a vector, from `first` on.
using TablePart = llvm::function_ref<llvm::Value*(int first, int count)>;

// Whether emit_lookup beats a load for each lane.
bool has_lookup(const Target& target, int lanes);

// table[indices], of a vector of bytes.
llvm::Value* emit_lookup(Frame& frame, TablePart table, llvm::Value* indices);

}  // namespace tenon::codegen
