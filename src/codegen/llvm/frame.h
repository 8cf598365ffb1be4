// The LLVM function being written: its parameters, its stack slots and its control flow.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/IRBuilder.h>

#include "loops/loops.h"
#include "support/target.h"

namespace tenon::codegen {

// Bool is i1, and a narrow float is the integer of its bits.
llvm::Type* llvm_type(llvm::LLVMContext& context, loops::Type type);

// The type of abi::Kernel.
llvm::FunctionType* kernel_type(llvm::LLVMContext& context);

// The parameters of abi::Kernel.
enum KernelParameter : uint8_t { kEnv, kArguments, kTileBegin, kTileEnd, kScratch };

// Declares a function that is hidden in the image, and keeps the rules of every platform.
llvm::Function* declare_function(llvm::Module& module, const Target& target,
                                 llvm::FunctionType* type, const std::string& name);

class Frame {
 public:
  using Body = llvm::function_ref<void()>;
  using IndexedBody = llvm::function_ref<void(llvm::Value*)>;

  // `function` is empty and takes an abi::Env first. Its code starts where `ir` is left.
  Frame(llvm::Function& function, const Target& target);

  llvm::IRBuilder<> ir;
  const Target& target;

  llvm::Function& function() const { return function_; }
  llvm::Type* type(loops::Type type) const { return llvm_type(function_.getContext(), type); }

  // These are made once, on entry, so that they are usable anywhere and no loop grows the stack.
  llvm::Value* env() const { return function_.getArg(kEnv); }
  llvm::Value* env_field(size_t offset);
  llvm::Value* table_entry(llvm::Value* table, uint64_t index, llvm::Type* type);
  llvm::AllocaInst* stack_slot(llvm::Type* type, uint64_t count = 1);

  llvm::BasicBlock* new_block();
  void branch(llvm::Value* condition, Body then, Body otherwise);
  // Returns the value of the side that ran.
  llvm::Value* choose(llvm::Value* condition, llvm::function_ref<llvm::Value*()> then,
                      llvm::function_ref<llvm::Value*()> otherwise);
  // Counts in i64. `end - begin` is a multiple of `step`, if it is positive.
  void loop(llvm::Value* begin, llvm::Value* end, int64_t step, IndexedBody body);
  void return_if(llvm::Value* condition, llvm::Value* status);
  // Counts work. Each time that it reaches `period`, calls the import, which is an abi::Poll, and
  // returns from the function if that says so.
  void count_work(llvm::Value* work, int64_t period, int import);

 private:
  llvm::Function& function_;
  llvm::IRBuilder<> entry_;
  llvm::Value* work_left_ = nullptr;
  llvm::DenseMap<std::pair<llvm::Value*, uint64_t>, llvm::Value*> table_entries_;
};

}  // namespace tenon::codegen
