#include "codegen/llvm/launch_table.h"

#include <llvm/IR/Module.h>

#include "runtime/abi/abi.h"

namespace tenon::codegen {
namespace {

// A row is 32-bit words: the kernel's distance from the table, the number of operands, and those.
// An operand ~n is the nth local word, which the function fills in before it runs the table.
// The first operand is the number of tiles; or, where the distance is 0, an import to call once.
enum RowField : uint8_t { kKernelField, kCountField, kFirstOperandField };

// Bounds the stack that local words take.
constexpr size_t kMaxLocals = 128;

constexpr const char* kWalkerName = "tenon_run_launches";

// status walk(env, table, rows, local_words, argument_words, scratch)
void emit_walker(llvm::Function& function, const Target& target) {
  Frame frame(function, target);
  llvm::IRBuilder<>& ir = frame.ir;
  llvm::Value* table = function.getArg(1);
  llvm::Value* rows = function.getArg(2);
  llvm::Value* locals = function.getArg(3);
  llvm::Value* words = function.getArg(4);
  llvm::Value* scratch = function.getArg(5);
  llvm::Type* word = ir.getInt64Ty();
  llvm::Value* zero = ir.getInt64(0);
  llvm::Value* one = ir.getInt64(1);

  llvm::Value* cursor = frame.stack_slot(ir.getPtrTy());
  ir.CreateStore(table, cursor);
  frame.loop(zero, rows, 1, [&](llvm::Value*) {
    llvm::Value* row = ir.CreateLoad(ir.getPtrTy(), cursor);
    const auto field = [&](RowField at) { return ir.CreateConstGEP1_64(ir.getInt32Ty(), row, at); };
    const auto read = [&](llvm::Value* pointer) {
      return ir.CreateSExt(ir.CreateLoad(ir.getInt32Ty(), pointer), word);
    };
    llvm::Value* distance = read(field(kKernelField));
    llvm::Value* count = read(field(kCountField));
    llvm::Value* operands = field(kFirstOperandField);
    ir.CreateStore(ir.CreateGEP(ir.getInt32Ty(), operands, count), cursor);

    frame.loop(zero, count, 1, [&](llvm::Value* k) {
      llvm::Value* operand = read(ir.CreateGEP(ir.getInt32Ty(), operands, k));
      llvm::Value* local = ir.CreateGEP(word, locals, ir.CreateNot(operand));
      llvm::Value* buffer =
          ir.CreateGEP(word, frame.env_field(offsetof(abi::Env, buffers)), operand);
      llvm::Value* source = ir.CreateSelect(ir.CreateIsNeg(operand), local, buffer);
      llvm::Value* value = ir.CreateLoad(word, source);
      ir.CreateStore(value, ir.CreateGEP(word, words, k));
    });

    llvm::Value* is_import = ir.CreateIsNull(distance);
    llvm::Value* kernel = ir.CreateSelect(is_import, ir.CreateLoad(ir.getPtrTy(), words),
                                          ir.CreatePtrAdd(table, distance));
    llvm::Value* tiles = ir.CreateSelect(is_import, one, ir.CreateLoad(word, words));
    llvm::Value* arguments = ir.CreateGEP(word, words, one);
    llvm::Value* status = frame.choose(
        ir.CreateICmpEQ(tiles, one),
        [&] {
          return ir.CreateCall(kernel_type(ir.getContext()), kernel,
                               {frame.env(), arguments, zero, one, scratch});
        },
        [&] {
          llvm::Type* pointer = ir.getPtrTy();
          return ir.CreateCall(
              llvm::FunctionType::get(ir.getInt32Ty(), {pointer, pointer, pointer, word}, false),
              frame.env_field(offsetof(abi::Env, launch)), {frame.env(), kernel, arguments, tiles});
        });
    frame.return_if(ir.CreateIsNotNull(status), status);
  });
  ir.CreateRet(ir.getInt32(0));
}

llvm::Function* walker(Frame& caller) {
  llvm::Module& module = *caller.function().getParent();
  if (llvm::Function* existing = module.getFunction(kWalkerName)) return existing;
  llvm::Type* pointer = caller.ir.getPtrTy();
  auto* type = llvm::FunctionType::get(
      caller.ir.getInt32Ty(), {pointer, pointer, caller.ir.getInt64Ty(), pointer, pointer, pointer},
      /*isVarArg=*/false);
  llvm::Function* function = declare_function(module, caller.target, type, kWalkerName);
  function->setLinkage(llvm::Function::InternalLinkage);
  emit_walker(*function, caller.target);
  return function;
}

}  // namespace

LaunchTable::Operand LaunchTable::operand(llvm::Value* value) {
  return locals_.try_emplace(value, ~static_cast<Operand>(locals_.size())).first->second;
}

void LaunchTable::add(llvm::Function* kernel, Operand tiles, llvm::ArrayRef<Operand> buffers) {
  rows_.push_back({kernel, {tiles}});
  llvm::append_range(rows_.back().operands, buffers);
}

void LaunchTable::add_call(llvm::Value* import, llvm::ArrayRef<Operand> words) {
  add(nullptr, operand(import), words);
}

void LaunchTable::add_sibling(llvm::Value* import, llvm::Function* kernel, Operand tiles,
                              llvm::ArrayRef<Operand> buffers) {
  Row& row = rows_.back();
  if (row.siblings == 0) {
    const Row first = std::exchange(row, {nullptr, {operand(import), number(1)}});
    append_sibling(row, first.kernel, first.operands[0],
                   llvm::ArrayRef(first.operands).drop_front());
  }
  append_sibling(row, kernel, tiles, buffers);
}

void LaunchTable::append_sibling(Row& row, llvm::Function* kernel, Operand tiles,
                                 llvm::ArrayRef<Operand> buffers) {
  row.operands[1] = number(++row.siblings);
  row.operands.append({operand(kernel), tiles, number(buffers.size())});
  llvm::append_range(row.operands, buffers);
}

bool LaunchTable::is_full() const { return locals_.size() >= kMaxLocals; }

void LaunchTable::flush() {
  if (rows_.empty()) return;
  llvm::IRBuilder<>& ir = frame_.ir;
  llvm::Value* locals = reserve(local_words_, locals_.size());
  for (const auto& [value, operand] : locals_) {
    ir.CreateStore(value, ir.CreateConstGEP1_64(ir.getInt64Ty(), locals, ~operand));
  }
  for (const Row& row : rows_) reserve(argument_words_, row.operands.size());
  llvm::Function* walk = walker(frame_);
  llvm::Value* status =
      ir.CreateCall(walk, {frame_.env(), make_table(), ir.getInt64(rows_.size()), locals,
                           argument_words_, frame_.function().getArg(kScratch)});
  frame_.return_if(ir.CreateIsNotNull(status), status);
  rows_.clear();
  locals_.clear();
}

llvm::Constant* LaunchTable::make_table() {
  llvm::IRBuilder<>& ir = frame_.ir;
  size_t size = 0;
  for (const Row& row : rows_) size += kFirstOperandField + row.operands.size();
  auto* type = llvm::ArrayType::get(ir.getInt32Ty(), size);
  auto* table = new llvm::GlobalVariable(*frame_.function().getParent(), type, /*isConstant=*/true,
                                         llvm::GlobalValue::PrivateLinkage, nullptr, "launches");
  const auto address = [&](llvm::Constant* global) {
    return llvm::ConstantExpr::getPtrToInt(global, ir.getInt64Ty());
  };
  std::vector<llvm::Constant*> fields;
  for (const Row& row : rows_) {
    // A distance, unlike an address, needs no relocation at load.
    llvm::Constant* distance =
        row.kernel == nullptr ? ir.getInt64(0)
                              : llvm::ConstantExpr::getSub(address(row.kernel), address(table));
    fields.push_back(llvm::ConstantExpr::getTrunc(distance, ir.getInt32Ty()));
    fields.push_back(ir.getInt32(row.operands.size()));
    for (Operand operand : row.operands) fields.push_back(ir.getInt32(operand));
  }
  table->setInitializer(llvm::ConstantArray::get(type, fields));
  return table;
}

// Grows the stack slot to at least `count` words.
llvm::Value* LaunchTable::reserve(llvm::AllocaInst*& words, size_t count) {
  llvm::Type* type = llvm::ArrayType::get(frame_.ir.getInt64Ty(), count);
  if (words == nullptr) words = frame_.stack_slot(type);
  if (words->getAllocatedType()->getArrayNumElements() < count) words->setAllocatedType(type);
  return words;
}

}  // namespace tenon::codegen
