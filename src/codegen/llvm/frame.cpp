#include "codegen/llvm/frame.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "codegen/llvm/machine.h"
#include "runtime/abi/abi.h"

namespace tenon::codegen {

llvm::Type* llvm_type(llvm::LLVMContext& context, loops::Type type) {
  llvm::Type* element = llvm::IntegerType::get(context, type.element.bits);
  if (type.element == kF32) element = llvm::Type::getFloatTy(context);
  if (type.element == kF64) element = llvm::Type::getDoubleTy(context);
  return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
}

llvm::FunctionType* kernel_type(llvm::LLVMContext& context) {
  llvm::Type* pointer = llvm::PointerType::getUnqual(context);
  llvm::Type* tile = llvm::Type::getInt64Ty(context);
  return llvm::FunctionType::get(llvm::Type::getInt32Ty(context),
                                 {pointer, pointer, tile, tile, pointer}, /*isVarArg=*/false);
}

llvm::Function* declare_function(llvm::Module& module, const Target& target,
                                 llvm::FunctionType* type, const std::string& name) {
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function->setVisibility(llvm::Function::HiddenVisibility);

  llvm::AttrBuilder attributes(module.getContext());
  attributes.addAttribute(llvm::Attribute::NoUnwind);
  attributes.addAttribute(llvm::Attribute::NoRedZone);
  attributes.addUWTableAttr(llvm::UWTableKind::Async);  // for profilers and crash reports
  attributes.addAttribute("no-builtins");
  attributes.addAttribute("probe-stack", "inline-asm");
  attributes.addAttribute("target-cpu", target.cpu);
  attributes.addAttribute("target-features", feature_list(target));
  if (!target.tune_cpu.empty()) attributes.addAttribute("tune-cpu", target.tune_cpu);
  if (target.architecture == Target::X86) {
    const std::string vector_bits = std::to_string(8 * target.vector_bytes);
    attributes.addAttribute("prefer-vector-width", vector_bits);
    attributes.addAttribute("min-legal-vector-width", vector_bits);
    // Without one LLVM cannot align the stack for what it spills, which then straddles cache lines.
    if (target.vector_bytes > 16) attributes.addAttribute("frame-pointer", "reserved");
  } else {
    attributes.addAttribute("frame-pointer", "non-leaf");  // Apple's platforms require it
  }
  if (target.sanitize_address) {
    attributes.addAttribute(llvm::Attribute::SanitizeAddress);
    attributes.addAttribute("frame-pointer", "all");  // its reports follow them
  }
  function->addFnAttrs(attributes);
  return function;
}

Frame::Frame(llvm::Function& function, const Target& target)
    : ir(function.getContext()),
      target(target),
      function_(function),
      entry_(function.getContext()) {
  entry_.SetInsertPoint(new_block());
  ir.SetInsertPoint(new_block());
  entry_.SetInsertPoint(entry_.CreateBr(ir.GetInsertBlock()));
}

llvm::Value* Frame::env_field(size_t offset) {
  return table_entry(env(), offset / sizeof(uint64_t), ir.getPtrTy());
}

llvm::Value* Frame::table_entry(llvm::Value* table, uint64_t index, llvm::Type* type) {
  llvm::Value*& entry = table_entries_[{table, index}];
  if (entry == nullptr) {
    entry = entry_.CreateLoad(type, entry_.CreateConstGEP1_64(type, table, index));
  }
  return entry;
}

llvm::AllocaInst* Frame::stack_slot(llvm::Type* type, uint64_t count) {
  return entry_.CreateAlloca(count == 1 ? type : llvm::ArrayType::get(type, count));
}

llvm::BasicBlock* Frame::new_block() {
  return llvm::BasicBlock::Create(function_.getContext(), "", &function_);
}

void Frame::branch(llvm::Value* condition, Body then, Body otherwise) {
  llvm::BasicBlock* then_block = new_block();
  llvm::BasicBlock* else_block = new_block();
  llvm::BasicBlock* after = new_block();
  ir.CreateCondBr(condition, then_block, else_block);
  for (auto [block, body] : {std::pair(then_block, then), std::pair(else_block, otherwise)}) {
    ir.SetInsertPoint(block);
    body();
    ir.CreateBr(after);
  }
  ir.SetInsertPoint(after);
}

llvm::Value* Frame::choose(llvm::Value* condition, llvm::function_ref<llvm::Value*()> then,
                           llvm::function_ref<llvm::Value*()> otherwise) {
  llvm::SmallVector<std::pair<llvm::Value*, llvm::BasicBlock*>, 2> sides;
  const auto record = [&](llvm::Value* value) { sides.emplace_back(value, ir.GetInsertBlock()); };
  branch(condition, [&] { record(then()); }, [&] { record(otherwise()); });
  llvm::PHINode* result = ir.CreatePHI(sides[0].first->getType(), 2);
  for (auto [value, block] : sides) result->addIncoming(value, block);
  return result;
}

// The test is at the bottom, so that invariant code can be hoisted without rotating the loop first.
void Frame::loop(llvm::Value* begin, llvm::Value* end, int64_t step, IndexedBody body) {
  llvm::BasicBlock* before = ir.GetInsertBlock();
  llvm::BasicBlock* top = new_block();
  llvm::BasicBlock* after = new_block();
  ir.CreateCondBr(ir.CreateICmpSLT(begin, end), top, after);

  ir.SetInsertPoint(top);
  llvm::PHINode* counter = ir.CreatePHI(ir.getInt64Ty(), 2);
  counter->addIncoming(begin, before);
  body(counter);
  llvm::Value* next = ir.CreateNSWAdd(counter, ir.getInt64(step));
  counter->addIncoming(next, ir.GetInsertBlock());
  ir.CreateCondBr(ir.CreateICmpNE(next, end), top, after);
  ir.SetInsertPoint(after);
}

void Frame::return_if(llvm::Value* condition, llvm::Value* status) {
  llvm::BasicBlock* failed = new_block();
  llvm::BasicBlock* after = new_block();
  ir.CreateCondBr(condition, failed, after,
                  llvm::MDBuilder(ir.getContext()).createUnlikelyBranchWeights());
  ir.SetInsertPoint(failed);
  ir.CreateRet(status);
  ir.SetInsertPoint(after);
}

void Frame::count_work(llvm::Value* work, int64_t period, int import) {
  if (work_left_ == nullptr) {
    work_left_ = stack_slot(ir.getInt64Ty());
    entry_.CreateStore(ir.getInt64(period), work_left_);
  }
  // Processors fuse a subtraction with a branch on its borrow, but not on its sign.
  llvm::Value* difference = ir.CreateBinaryIntrinsic(
      llvm::Intrinsic::usub_with_overflow, ir.CreateLoad(ir.getInt64Ty(), work_left_), work);
  ir.CreateStore(ir.CreateExtractValue(difference, 0), work_left_);
  llvm::BasicBlock* due = new_block();
  llvm::BasicBlock* after = new_block();
  ir.CreateCondBr(ir.CreateExtractValue(difference, 1), due, after,
                  llvm::MDBuilder(ir.getContext()).createUnlikelyBranchWeights());

  ir.SetInsertPoint(due);
  const auto load = [&](llvm::Value* table, uint64_t index) {
    return ir.CreateLoad(ir.getPtrTy(), ir.CreateConstGEP1_64(ir.getPtrTy(), table, index));
  };
  llvm::CallInst* status = ir.CreateCall(
      llvm::FunctionType::get(ir.getInt32Ty(), {ir.getPtrTy()}, /*isVarArg=*/false),
      load(load(env(), offsetof(abi::Env, imports) / sizeof(uint64_t)), import), env());
  status->addFnAttr(llvm::Attribute::Cold);
  status->setOnlyAccessesInaccessibleMemory();
  return_if(ir.CreateIsNotNull(status), status);
  ir.CreateStore(ir.getInt64(period), work_left_);
  ir.CreateBr(after);
  ir.SetInsertPoint(after);
}

}  // namespace tenon::codegen
