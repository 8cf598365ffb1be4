#include "codegen/llvm/emit_function.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "codegen/llvm/emit_compute.h"
#include "codegen/llvm/emit_memory.h"
#include "codegen/llvm/emit_word_dot.h"
#include "codegen/llvm/launch_table.h"
#include "codegen/llvm/line_table.h"
#include "runtime/abi/abi.h"

namespace tenon::codegen {
namespace {

using namespace loops;

llvm::Function* declare_kernel(const Compilation& compilation, FunctionId id,
                               llvm::Module& module) {
  const std::string name = symbol_name(compilation.program, id);
  if (llvm::Function* existing = module.getFunction(name)) return existing;
  return declare_function(module, compilation.target, kernel_type(module.getContext()), name);
}

// What a function shares with those that are inlined into it.
struct Shared {
  const Compilation& compilation;
  LineTable& lines;
  Frame frame;
  LaunchTable launches{frame};
  // Two launches of one function never overlap in time, so they use the same slots.
  std::unordered_map<const Buffer*, llvm::Value*> stack_buffers;
  std::unordered_map<size_t, llvm::Value*> host_words;
};

class BodyEmitter {
 public:
  // `arguments` has the addresses of the Argument buffers if the function is being inlined.
  BodyEmitter(Shared& shared, const Function& function,
              std::optional<std::vector<llvm::Value*>> arguments)
      : shared_(shared),
        frame_(shared.frame),
        ir_(frame_.ir),
        function_(function),
        arguments_(std::move(arguments)),
        indices_(ir_, [this](uint32_t symbol) { return size(symbol); }),
        values_(function.value_types.size()),
        variables_(function.variable_types.size()) {}

  void emit_tile(llvm::Value* tile) { emit_iteration(kTile, tile, function_.body); }

  void emit_tiles(llvm::Value* begin, llvm::Value* end) {
    emit_loop(function_.body, begin, end, 1, [&](llvm::Value* tile) { emit_tile(tile); });
  }

 private:
  // Frame::loop, with the meter of `body` if that has one.
  void emit_loop(const Block& body, llvm::Value* begin, llvm::Value* end, int64_t step,
                 Frame::IndexedBody turns) {
    const Meter* meter = meter_of(body);
    if (meter != nullptr && meter->counts_ahead) {
      llvm::Value* last = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, begin, end);
      count_work(std::exchange(meter, nullptr), ir_.CreateSub(last, begin));
    }
    frame_.loop(begin, end, step, [&](llvm::Value* first) {
      count_work(meter, ir_.getInt64(step));
      turns(first);
    });
  }

  const Meter* meter_of(const Block& body) const {
    const Meters& meters = shared_.compilation.meters;
    return meters.contains(&body) ? &meters.at(&body) : nullptr;
  }

  // It comes first in a turn. LLVM would sink arithmetic past it, away from the loads that feed it.
  void count_work(const Meter* meter, llvm::Value* turns) {
    if (meter == nullptr) return;
    frame_.count_work(ir_.CreateMul(turns, ir_.getInt64(meter->work)), kWorkBetweenPolls,
                      shared_.compilation.poll_import);
  }

  void emit_iteration(Symbol symbol, llvm::Value* counter, const Block& body) {
    indices_.bind(symbol, counter);
    emit_scope(body);
  }

  void emit_scope(const Block& block) {
    IndexEmitter::Scope scope(indices_);
    emit_block(block);
  }

  void emit_block(const Block& block) {
    const llvm::DebugLoc enclosing = ir_.getCurrentDebugLocation();
    for (const Instruction& instruction : block) {
      if (instruction.as<Launch>() == nullptr) shared_.launches.flush();
      move_to(instruction.location.file != nullptr ? instruction.location : function_.location);
      std::visit([&](const auto& kind) { emit(kind, instruction); }, instruction.kind);
    }
    shared_.launches.flush();
    ir_.SetCurrentDebugLocation(enclosing);
  }

  void move_to(const Location& location) {
    ir_.SetCurrentDebugLocation(shared_.lines.at(frame_.function(), location));
  }

  void emit(const Constant& constant, const Instruction& at) {
    const Scalar& scalar = constant.scalar;
    llvm::APInt bits(64, scalar.type.is_signed() ? scalar.to_int() : scalar.bits);
    bits = scalar.type.is_signed() ? bits.sextOrTrunc(scalar.type.bits)
                                   : bits.zextOrTrunc(scalar.type.bits);
    llvm::Type* type = result_type(at);
    llvm::Type* integers = type->getWithNewType(ir_.getIntNTy(scalar.type.bits));
    define(at, ir_.CreateBitCast(llvm::ConstantInt::get(integers, bits), type));
  }

  void emit(const Compute& compute, const Instruction& at) {
    define(at, emit_compute(frame_, compute.op, operands(at),
                            function_.type(at.operands.back()).element, function_.type(at.result)));
  }

  void emit(const Shuffle& shuffle, const Instruction& at) {
    // LLVM shuffles two vectors of one length.
    int width = 1;
    for (loops::Value source : at.operands) width = std::max(width, function_.type(source).lanes);
    llvm::Value* first = pad_to(operand(at, 0), width);
    llvm::Value* second = at.operands.size() > 1 ? pad_to(operand(at, 1), width)
                                                 : llvm::PoisonValue::get(first->getType());
    const int first_lanes = function_.type(at.operands[0]).lanes;
    llvm::SmallVector<int, 16> picks;
    for (int lane : shuffle.lanes) {
      picks.push_back(lane < first_lanes ? lane : lane - first_lanes + width);
    }
    define(at, picks.size() == 1
                   ? ir_.CreateExtractElement(picks[0] < width ? first : second, picks[0] % width)
                   : ir_.CreateShuffleVector(first, second, picks));
  }

  void emit(const Reinterpret&, const Instruction& at) {
    define(at, ir_.CreateBitCast(operand(at, 0), result_type(at)));
  }

  void emit(const WordDot& dot, const Instruction& at) {
    define(at, emit_word_dot(frame_, dot, operands(at)));
  }

  void emit(const AnyLane&, const Instruction& at) {
    define(at, emit_any_lane(ir_, operand(at, 0)));
  }

  void emit(const IndexValue& index, const Instruction& at) {
    define(at, indices_.evaluate(index.index, result_type(at)));
  }

  void emit(const BindIndex& bind, const Instruction& at) {
    const Type from = function_.type(at.operands[0]);
    llvm::Type* index = frame_.type({kI64, from.lanes});
    llvm::Value* x = operand(at, 0);
    const auto limit = [&](llvm::Intrinsic::ID id, llvm::Value* bound) {
      x = ir_.CreateBinaryIntrinsic(id, x, bound);
    };
    // First into the range of an i64.
    const bool is_signed = from.element.is_signed();
    if (from.element.bits > (is_signed ? 64 : 63)) {
      const auto wide = [&](int64_t n) { return llvm::ConstantInt::getSigned(x->getType(), n); };
      limit(is_signed ? llvm::Intrinsic::smin : llvm::Intrinsic::umin, wide(INT64_MAX));
      if (is_signed) limit(llvm::Intrinsic::smax, wide(INT64_MIN));
    }
    // Narrow lanes are clamped before they are widened, since few targets can clamp an i64's.
    const int64_t high = bind.high.constant().value_or(-1);
    const bool clamps_first = from.element.bits == 32 && from.lanes > 1 && bind.low == 0 &&
                              high >= 0 && high <= INT32_MAX;
    if (clamps_first) {
      if (is_signed) limit(llvm::Intrinsic::smax, llvm::ConstantInt::get(x->getType(), 0));
      limit(llvm::Intrinsic::umin, llvm::ConstantInt::get(x->getType(), high));
    }
    x = ir_.CreateIntCast(x, index, is_signed && !clamps_first);
    // A byte is within a table of 256 as it is.
    if (!clamps_first && (from.element != kU8 || bind.low != 0 || bind.high != UINT8_MAX)) {
      limit(llvm::Intrinsic::smin, indices_.evaluate(bind.high, index));
      limit(llvm::Intrinsic::smax, indices_.evaluate(bind.low, index));
    }
    indices_.bind(bind.symbol, x);
  }

  void emit(const Load& load, const Instruction& at) {
    define(at, emit_load(frame_, indices_, memory(load.access.buffer), load.access,
                         function_.type(at.result).lanes));
  }

  void emit(const Store& store, const Instruction& at) {
    emit_store(frame_, indices_, memory(store.access.buffer), store.access, operand(at, 0),
               function_.type(at.operands[0]).lanes);
  }

  void emit(const Prefetch& prefetch, const Instruction&) {
    emit_prefetch(frame_, indices_, memory(prefetch.access.buffer), prefetch.access);
  }

  void emit(const Read& read, const Instruction& at) {
    define(at, ir_.CreateLoad(result_type(at), slot(read.variable)));
  }

  void emit(const Write& write, const Instruction& at) {
    ir_.CreateStore(operand(at, 0), slot(write.variable));
  }

  void emit(const CallMath& call, const Instruction& at) {
    const Type type = function_.type(at.result);
    llvm::Type* element = frame_.type({type.element});
    const llvm::SmallVector<llvm::Type*, 2> parameters(at.operands.size(), element);
    const llvm::FunctionCallee callee(
        llvm::FunctionType::get(element, parameters, /*isVarArg=*/false),
        imported(shared_.compilation.externals.import_of(call)));
    if (type.lanes == 1) return define(at, ir_.CreateCall(callee, operands(at)));

    llvm::Value* results = frame_.stack_slot(result_type(at));
    frame_.loop(ir_.getInt64(0), ir_.getInt64(type.lanes), 1, [&](llvm::Value* lane) {
      auto arguments = operands(at);
      for (llvm::Value*& x : arguments) x = ir_.CreateExtractElement(x, lane);
      ir_.CreateStore(ir_.CreateCall(callee, arguments), ir_.CreateGEP(element, results, lane));
    });
    define(at, ir_.CreateLoad(result_type(at), results));
  }

  void emit(const CallHost& call, const Instruction& at) {
    const Externals& externals = shared_.compilation.externals;
    llvm::SmallVector<llvm::Value*> words = {ir_.getInt64(externals.number_of(call))};
    size_t numbers = 0;
    for (const CallHost::Argument& argument : call.arguments) {
      if (argument.kind == CallHost::Argument::Number) words.push_back(operand(at, numbers++));
      if (argument.kind < CallHost::Argument::Tensor) continue;
      words.push_back(address(argument.buffer));
      for (const Dim& size : function_.buffer(argument.buffer).shape) {
        words.push_back(indices_.scalar(size));
      }
    }
    // Calls never overlap, so those of one length share their words.
    llvm::Value*& memory = shared_.host_words[words.size()];
    if (memory == nullptr) memory = frame_.stack_slot(ir_.getInt64Ty(), words.size());
    for (size_t k = 0; k < words.size(); ++k) {
      ir_.CreateStore(words[k], ir_.CreateConstGEP1_64(ir_.getInt64Ty(), memory, k));
    }
    llvm::Value* status = ir_.CreateCall(
        llvm::FunctionType::get(ir_.getInt32Ty(), {ir_.getPtrTy(), ir_.getPtrTy()}, false),
        imported(externals.import_of(call)), {frame_.env(), memory});
    frame_.return_if(ir_.CreateIsNotNull(status), status);
    if (at.result != kNoValue) define(at, ir_.CreateLoad(result_type(at), memory));
  }

  static void emit(const TileProduct&, const Instruction&) {
    TENON_BUG("a tile product was not legalized");
  }

  void emit(const For& loop, const Instruction& at) {
    const auto iteration = [&](llvm::Value* counter) {
      emit_iteration(loop.symbol, counter, at.regions[0]);
    };
    const auto iterations = [&](llvm::Value* first, int64_t count) {
      for (int64_t k = 0; k < count; ++k) iteration(ir_.CreateNSWAdd(first, ir_.getInt64(k)));
    };
    llvm::Value* begin = indices_.scalar(loop.begin);
    const Block& body = at.regions[0];
    if (loop.unroll <= 1) return emit_loop(body, begin, indices_.scalar(loop.end), 1, iteration);

    const Dim count = max(loop.end - loop.begin, 0);
    if (count.is_constant() && count.offset() <= loop.unroll) {
      return iterations(begin, count.offset());
    }
    const Dim rest = loop.begin + loop.unroll * floor_div(count, loop.unroll);
    llvm::Value* rest_begin = indices_.scalar(rest);
    emit_loop(body, begin, rest_begin, loop.unroll,
              [&](llvm::Value* first) { iterations(first, loop.unroll); });
    if (rest != loop.end) frame_.loop(rest_begin, indices_.scalar(loop.end), 1, iteration);
  }

  void emit(const While&, const Instruction& at) {
    llvm::BasicBlock* test = frame_.new_block();
    llvm::BasicBlock* body = frame_.new_block();
    llvm::BasicBlock* after = frame_.new_block();
    IndexEmitter::Scope scope(indices_);
    ir_.CreateBr(test);
    ir_.SetInsertPoint(test);
    count_work(meter_of(at.regions[1]), ir_.getInt64(1));
    emit_block(at.regions[0]);
    ir_.CreateCondBr(operand(at, 0), body, after);
    ir_.SetInsertPoint(body);
    emit_block(at.regions[1]);
    ir_.CreateBr(test);
    ir_.SetInsertPoint(after);
  }

  void emit(const If&, const Instruction& at) { emit_branch(operand(at, 0), at); }

  void emit(const Guard& guard, const Instruction& at) {
    emit_branch(ir_.CreateNot(any_negative(guard.nonnegative, 1)), at);
  }

  void emit(const Check& check, const Instruction&) {
    llvm::Value* negative = any_negative(check.nonnegative, check.lanes);
    llvm::Value* failed = ir_.CreateAnd(negative, indices_.mask(check.active, check.lanes));
    frame_.return_if(emit_any_lane(ir_, failed),
                     ir_.getInt32(shared_.compilation.externals.status_of(check)));
  }

  void emit(const Launch& launch, const Instruction&) {
    const Compilation& compilation = shared_.compilation;
    const Function& callee = compilation.program.function(launch.callee);
    LaunchTable& table = shared_.launches;
    if (compilation.partition.inlined.contains(&launch)) {
      table.flush();
      std::vector<llvm::Value*> arguments;
      for (BufferId buffer : launch.buffers) arguments.push_back(address(buffer));
      return BodyEmitter(shared_, callee, std::move(arguments)).emit_tile(ir_.getInt64(0));
    }
    const bool joins = launch.is_sibling && !table.is_empty();
    if (!joins && table.is_full()) table.flush();
    if (!joins && !launch.upcoming.empty()) expect_reads(launch.upcoming);
    llvm::SmallVector<LaunchTable::Operand> buffers;
    for (BufferId id : launch.buffers) buffers.push_back(table_operand(id));
    llvm::Function* kernel =
        declare_kernel(compilation, launch.callee, *frame_.function().getParent());
    const LaunchTable::Operand tiles = table.operand(tile_count(callee.tiles));
    if (!joins) return table.add(kernel, tiles, buffers);
    table.add_sibling(imported(compilation.siblings_import), kernel, tiles, buffers);
  }

  void expect_reads(const std::vector<BufferId>& upcoming) {
    LaunchTable& table = shared_.launches;
    llvm::SmallVector<LaunchTable::Operand> words = {table.operand(ir_.getInt64(upcoming.size()))};
    for (BufferId id : upcoming) {
      const Buffer& buffer = function_.buffer(id);
      const Dim bytes = element_count(buffer.shape) * buffer.element.bytes();
      words.append({table_operand(id), table.operand(indices_.scalar(bytes))});
    }
    table.add_call(imported(shared_.compilation.expect_import), words);
  }

  LaunchTable::Operand table_operand(BufferId id) {
    const Buffer& buffer = function_.buffer(id);
    return buffer.storage == Buffer::Table ? static_cast<LaunchTable::Operand>(buffer.index)
                                           : shared_.launches.operand(address(id));
  }

  // Launches that share a tile count share its value, and so a word of their table.
  llvm::Value* tile_count(const Dim& tiles) {
    auto& [block, value] = tile_counts_[tiles];
    if (block != ir_.GetInsertBlock()) value = indices_.scalar(tiles);
    block = ir_.GetInsertBlock();
    return value;
  }

  void emit_branch(llvm::Value* condition, const Instruction& at) {
    const auto side = [&](size_t region) {
      if (region < at.regions.size()) emit_scope(at.regions[region]);
    };
    frame_.branch(condition, [&] { side(0); }, [&] { side(1); });
  }

  llvm::Value* any_negative(const std::vector<Dim>& dims, int lanes) {
    llvm::Value* result = llvm::Constant::getNullValue(frame_.type({kBool, lanes}));
    for (const Dim& dim : dims) {
      llvm::Value* value = indices_.evaluate(dim, frame_.type({kI64, lanes}));
      result = ir_.CreateOr(ir_.CreateIsNeg(value), result);
    }
    return result;
  }

  // A vector of `lanes`, which starts with `x`.
  llvm::Value* pad_to(llvm::Value* x, int lanes) {
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(x->getType());
    if (vector == nullptr) {
      return ir_.CreateInsertElement(llvm::FixedVectorType::get(x->getType(), lanes), x, 0UL);
    }
    if (vector->getNumElements() == lanes) return x;
    llvm::SmallVector<int, 16> picks(lanes, llvm::PoisonMaskElem);
    std::iota(picks.begin(), picks.begin() + vector->getNumElements(), 0);
    return ir_.CreateShuffleVector(x, picks);
  }

  Memory memory(BufferId id) { return {&function_.buffer(id), address(id), alias_tag(id)}; }

  llvm::Value* address(BufferId id) {
    const Buffer& buffer = function_.buffer(id);
    const llvm::Function& kernel = frame_.function();
    switch (buffer.storage) {
      case Buffer::Argument:
        if (arguments_) return arguments_->at(buffer.index);
        return frame_.table_entry(kernel.getArg(kArguments), buffer.index, ir_.getPtrTy());
      case Buffer::Table:
        return frame_.table_entry(frame_.env_field(offsetof(abi::Env, buffers)), buffer.index,
                                  ir_.getPtrTy());
      case Buffer::Scratch:
        return ir_.CreatePtrAdd(kernel.getArg(kScratch),
                                indices_.scalar(function_.scratch_offset(id)));
      case Buffer::Stack: return stack_buffer(buffer);
    }
    TENON_BUG("the buffer {} has no storage", buffer.name);
  }

  llvm::Value* stack_buffer(const Buffer& buffer) {
    llvm::Value*& known = shared_.stack_buffers[&buffer];
    if (known != nullptr) return known;
    const int64_t bytes = element_count(buffer.shape).constant().value() * buffer.element.bytes();
    const uint64_t alignment =
        std::clamp<uint64_t>(std::bit_floor<uint64_t>(bytes), 1, frame_.target.vector_bytes);
    llvm::AllocaInst* slot = frame_.stack_slot(ir_.getInt8Ty(), bytes);
    slot->setAlignment(llvm::Align(alignment));
    return known = slot;
  }

  // Each of a kernel's buffers is a type of its own to LLVM's alias analysis. Table buffers share
  // memory over time, and so may the arguments of an inlined kernel: they get no tag.
  llvm::MDNode* alias_tag(BufferId id) {
    const Buffer::Storage storage = function_.buffer(id).storage;
    if (arguments_ || storage == Buffer::Table || storage == Buffer::Stack) return nullptr;
    llvm::MDNode*& tag = alias_tags_[static_cast<uint32_t>(id)];
    if (tag == nullptr) {
      llvm::MDBuilder metadata(ir_.getContext());
      llvm::MDNode* type = metadata.createTBAAScalarTypeNode(
          fmt::format("buffer {}", static_cast<uint32_t>(id)), metadata.createTBAARoot("buffers"));
      tag = metadata.createTBAAStructTagNode(type, type, 0);
    }
    return tag;
  }

  llvm::Value* imported(int number) {
    return frame_.table_entry(frame_.env_field(offsetof(abi::Env, imports)), number,
                              ir_.getPtrTy());
  }

  llvm::Value* size(uint32_t symbol) {
    return frame_.table_entry(frame_.env_field(offsetof(abi::Env, sizes)), symbol,
                              ir_.getInt64Ty());
  }

  llvm::Value* slot(Variable variable) {
    llvm::Value*& known = variables_[static_cast<size_t>(variable)];
    if (known == nullptr) known = frame_.stack_slot(frame_.type(function_.type(variable)));
    return known;
  }

  llvm::Type* result_type(const Instruction& at) { return frame_.type(function_.type(at.result)); }
  void define(const Instruction& at, llvm::Value* value) {
    values_[static_cast<size_t>(at.result)] = value;
  }
  llvm::Value* operand(const Instruction& at, size_t position) {
    return values_[static_cast<size_t>(at.operands[position])];
  }
  llvm::SmallVector<llvm::Value*, 3> operands(const Instruction& at) {
    llvm::SmallVector<llvm::Value*, 3> all;
    for (size_t i = 0; i < at.operands.size(); ++i) all.push_back(operand(at, i));
    return all;
  }

  Shared& shared_;
  Frame& frame_;
  llvm::IRBuilder<>& ir_;
  const Function& function_;
  std::optional<std::vector<llvm::Value*>> arguments_;
  IndexEmitter indices_;
  std::vector<llvm::Value*> values_, variables_;
  llvm::DenseMap<uint32_t, llvm::MDNode*> alias_tags_;
  std::unordered_map<Dim, std::pair<llvm::BasicBlock*, llvm::Value*>> tile_counts_;
};

}  // namespace

llvm::Function& emit_function(const Compilation& compilation, FunctionId id, llvm::Module& module,
                              LineTable& lines) {
  llvm::Function* kernel = declare_kernel(compilation, id, module);
  if (llvm::is_contained(compilation.program.entries, id)) {
    kernel->setVisibility(llvm::Function::ProtectedVisibility);
  }
  const Function& function = compilation.program.function(id);
  lines.add_function(*kernel, function.location);
  Shared shared{compilation, lines, Frame(*kernel, compilation.target)};
  Frame& frame = shared.frame;
  frame.ir.SetCurrentDebugLocation(lines.at(*kernel, function.location));
  BodyEmitter body(shared, function, std::nullopt);
  if (function.tiles == Dim(1)) {
    body.emit_tile(frame.ir.getInt64(0));
  } else {
    body.emit_tiles(kernel->getArg(kTileBegin), kernel->getArg(kTileEnd));
  }
  frame.ir.CreateRet(frame.ir.getInt32(0));
  return *kernel;
}

}  // namespace tenon::codegen
