// DWARF that tells debuggers and profilers which source line each instruction computes.
#pragma once

#include <llvm/IR/DIBuilder.h>

#include "codegen/source_lines.h"

namespace tenon::codegen {

// One for each LLVM module.
class LineTable {
 public:
  LineTable(llvm::Module& module, const SourceLines& lines);

  void add_function(llvm::Function& function, const Location& location);
  // For an instruction of a function that was added.
  llvm::DebugLoc at(const llvm::Function& function, const Location& location);
  void finish() { builder_.finalize(); }

 private:
  llvm::DIFile* file(std::string_view path);

  const SourceLines& lines_;
  llvm::DIBuilder builder_;
  llvm::DICompileUnit* unit_ = nullptr;
};

}  // namespace tenon::codegen
