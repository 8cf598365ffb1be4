// Consecutive launches become rows of a constant table, which one small function walks. So a host
// program costs LLVM almost nothing, however long it is.
#pragma once

#include <llvm/ADT/MapVector.h>

#include "codegen/llvm/frame.h"

namespace tenon::codegen {

class LaunchTable {
 public:
  // How a row names a pointer or a count. From 0 up: an entry of the call's buffer table.
  using Operand = int32_t;

  explicit LaunchTable(Frame& frame) : frame_(frame) {}

  // An operand for a value that the function has computed. It lasts until the next flush().
  Operand operand(llvm::Value* value);
  void add(llvm::Function* kernel, Operand tiles, llvm::ArrayRef<Operand> buffers);
  // Runs in one launch with the last row, which is a kernel or siblings. `import` is the address of
  // abi::kLaunchSiblings.
  void add_sibling(llvm::Value* import, llvm::Function* kernel, Operand tiles,
                   llvm::ArrayRef<Operand> buffers);
  // Calls an import that takes words, as a kernel of one tile.
  void add_call(llvm::Value* import, llvm::ArrayRef<Operand> words);

  bool is_empty() const { return rows_.empty(); }
  // Whether it is time to flush.
  bool is_full() const;

  // Emits the call that runs the rows added so far, and returns from the function if one fails.
  void flush();

 private:
  struct Row {
    llvm::Function* kernel;               // null for an import
    llvm::SmallVector<Operand> operands;  // the tile count or the import, then the arguments
    int64_t siblings = 0;
  };

  Operand number(size_t value) { return operand(frame_.ir.getInt64(value)); }
  void append_sibling(Row& row, llvm::Function* kernel, Operand tiles,
                      llvm::ArrayRef<Operand> buffers);

  llvm::Constant* make_table();
  llvm::Value* reserve(llvm::AllocaInst*& words, size_t count);

  Frame& frame_;
  std::vector<Row> rows_;
  llvm::MapVector<llvm::Value*, Operand> locals_;
  // All of a function's tables share these.
  llvm::AllocaInst* local_words_ = nullptr;
  llvm::AllocaInst* argument_words_ = nullptr;
};

}  // namespace tenon::codegen
