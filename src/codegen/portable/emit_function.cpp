#include "codegen/portable/emit_function.h"

#include <algorithm>
#include <unordered_map>

#include "codegen/portable/emit_compute.h"
#include "codegen/portable/emit_index.h"
#include "loops/tile_product.h"

namespace tenon::codegen::portable {
namespace {

using namespace loops;
using Position = Assembler::Position;

void note_uses(const Instruction& instruction, size_t position,
               std::unordered_map<Value, size_t>& last_uses) {
  for (const Value operand : instruction.operands) {
    if (const auto found = last_uses.find(operand); found != last_uses.end())
      found->second = position;
  }
  for (const Block& region : instruction.regions) {
    for (const Instruction& inner : region) note_uses(inner, position, last_uses);
  }
}

// For each instruction of a block, the block's values that nothing after it uses.
std::vector<std::vector<Value>> dying_values(const Block& block) {
  std::unordered_map<Value, size_t> last_uses;
  for (size_t i = 0; i < block.size(); ++i) {
    note_uses(block[i], i, last_uses);
    if (block[i].result != kNoValue) last_uses[block[i].result] = i;
  }
  std::vector<std::vector<Value>> dying(block.size());
  for (const Instruction& instruction : block) {
    const Value result = instruction.result;
    if (result != kNoValue) dying[last_uses[result]].push_back(result);
  }
  return dying;
}

class FunctionEmitter {
 public:
  FunctionEmitter(const Program& program, const Function& function, const Externals& externals)
      : program_(program),
        function_(function),
        externals_(externals),
        values_(function.value_types.size()) {
    for (const loops::Type type : function.variable_types) {
      variables_.push_back({code_.reserve(type.element.bytes() * type.lanes),
                            register_type(type.element), type.lanes});
    }
  }

  Assembly run() && {
    emit_loop(kTile, {bytecode::kTileBegin}, {bytecode::kTileEnd}, function_.body);
    return std::move(code_).finish();
  }

 private:
  void emit_instruction(const Instruction& instruction) {
    std::visit([&](const auto& kind) { emit(kind, instruction); }, instruction.kind);
  }

  void emit_block(const Block& block) {
    const std::vector<std::vector<Value>> dying = dying_values(block);
    for (size_t i = 0; i < block.size(); ++i) {
      emit_instruction(block[i]);
      for (const Value value : dying[i]) held(value) = {};
    }
  }

  void emit(const Constant& constant, const Instruction& at) {
    const Scalar& scalar = constant.scalar;
    define(at, code_.constant(register_type(scalar.type),
                              scalar.type.is_signed() ? scalar.to_int() : scalar.bits, lanes(at)));
  }

  void emit(const Compute& compute, const Instruction& at) {
    std::vector<Register> operands;
    for (const Value value : at.operands) operands.push_back(held(value));
    define(at, emit_compute(code_, compute.op, std::move(operands),
                            function_.type(at.operands.back()).element, element(at)));
  }

  void emit(const Shuffle& shuffle, const Instruction& at) {
    const Register& first = held(at.operands.front());
    const Register& second = held(at.operands.back());
    const std::vector<int>& picks = shuffle.lanes;
    const auto source = [&](int lane, int count) {
      return lane < first.lanes ? first.slice(lane, count)
                                : second.slice(lane - first.lanes, count);
    };
    const auto steps_by = [&](int step) {
      return std::ranges::adjacent_find(picks, [&](int a, int b) { return b != a + step; }) ==
             picks.end();
    };
    if (steps_by(1) && (picks.front() >= first.lanes || picks.back() < first.lanes)) {
      return define(at, source(picks[0], lanes(at)));
    }
    if (steps_by(0)) return define(at, code_.splat(source(picks[0], 1), lanes(at)));
    std::vector<Word> offsets;
    for (const int lane : picks) offsets.push_back(source(lane, 1).offset);
    define(at, code_.shuffle(first.type, std::move(offsets)));
  }

  static void emit(const Reinterpret&, const Instruction&) {
    TENON_BUG("reinterpret was not legalized");
  }
  static void emit(const WordDot&, const Instruction&) { TENON_BUG("bytecode has no word_dot"); }

  void emit(const AnyLane&, const Instruction& at) {
    const Register& mask = held(at.operands[0]);
    code_.emit(Op::AnyLane, Type::U8, mask.lanes, {allocate_result(at), mask.offset});
  }

  void emit(const IndexValue& index, const Instruction& at) {
    Register value = indices_.evaluate(index.index, lanes(at));
    define(at, wrap(code_, code_.convert(value, register_type(element(at))), element(at)));
  }

  void emit(const BindIndex& bind, const Instruction& at) {
    Register x = held(at.operands[0]);
    if (x.type == Type::U64) {
      x = code_.compute(Op::Minimum, {x, code_.constant(x.type, INT64_MAX, x.lanes)});
    }
    x = code_.convert(x, Type::I64);
    x = code_.compute(Op::Minimum, {x, indices_.evaluate(bind.high, x.lanes)});
    x = code_.compute(Op::Maximum, {x, indices_.evaluate(bind.low, x.lanes)});
    indices_.bind(bind.symbol, std::move(x));
  }

  void emit(const Load& load, const Instruction& at) {
    const Register stored = code_.allocate(register_type(element(at)), lanes(at));
    emit_access(Op::Load, Op::Gather, load.access, stored);
    define(at, element(at).is_bool() ? emit_compute(code_, ScalarOp::Convert, {stored}, kU8, kBool)
                                     : wrap(code_, stored, element(at)));
  }

  void emit(const Store& store, const Instruction& at) {
    const ElementType type = function_.type(at.operands[0]).element;
    const Register& value = held(at.operands[0]);
    emit_access(Op::Store, Op::Scatter, store.access,
                type.is_signed() ? wrap(code_, value, unsigned_integer(type.bits)) : value);
  }

  void emit(const Prefetch&, const Instruction&) {}

  void emit(const Read& read, const Instruction& at) {
    allocate_result(at);
    code_.copy(held(at.result), held(read.variable));
  }

  void emit(const Write& write, const Instruction& at) {
    code_.copy(held(write.variable), held(at.operands[0]));
  }

  void emit(const CallMath& call, const Instruction& at) {
    std::vector<Word> operands = {allocate_result(at)};
    for (const Value value : at.operands) operands.push_back(held(value).offset);
    operands.push_back(externals_.import_of(call));
    code_.emit(at.operands.size() == 1 ? Op::CallUnary : Op::CallBinary, held(at.result).type,
               lanes(at), operands);
  }

  void emit(const CallHost& call, const Instruction& at) {
    std::vector<Register> words = {code_.index(externals_.number_of(call))};
    auto number = at.operands.begin();
    for (const CallHost::Argument& argument : call.arguments) {
      if (argument.kind == CallHost::Argument::Number) words.push_back(held(*number++));
      if (argument.kind < CallHost::Argument::Tensor) continue;
      words.push_back(address(argument.buffer, 0));
      for (const Dim& size : function_.buffer(argument.buffer).shape) {
        words.push_back(indices_.evaluate(size));
      }
    }
    std::vector<Word> offsets;
    for (const Register& word : words) offsets.push_back(word.offset);
    const Register strip = code_.shuffle(Type::I64, std::move(offsets));
    code_.emit(Op::CallHost, Type::U8, strip.lanes,
               {strip.offset, Word(externals_.import_of(call))});
    if (at.result != kNoValue) define(at, strip.slice(0, 1).as(register_type(element(at))));
  }

  void emit(const For& loop, const Instruction& at) {
    const Register begin = indices_.evaluate(loop.begin);
    emit_loop(loop.symbol, begin, indices_.evaluate(loop.end), at.regions[0]);
  }

  void emit(const TileProduct& product, const Instruction& at) {
    static_assert(kLanesOfPortableProduct == bytecode::kTileColumns);
    TENON_ASSERT(is_strided_product(function_, at));
    const For& steps = product.steps;
    const auto stride = [&](const Access& access) {
      return indices_.evaluate(*byte_offset(function_, access).stride(steps.symbol));
    };
    const auto start = [&](const Access& access, int lane) {
      const Dim offset = byte_offset(function_, access);
      return address(access.buffer,
                     offset.substitute(steps.symbol, steps.begin).substitute(kLane, lane));
    };
    const Register depth = indices_.evaluate(steps.end - steps.begin);
    const Register left_stride = stride(product.left[0]), right_stride = stride(product.right[0]);
    std::vector<Register> left;
    for (const Access& scalar : product.left) left.push_back(start(scalar, 0));
    const auto [element, lanes] = function_.type(product.sums[0]);
    for (size_t c = 0; c < product.right.size(); ++c) {
      for (int lane = 0; lane < lanes; lane += bytecode::kTileColumns) {
        const Register right = start(product.right[c], lane);
        std::vector<Word> operands = {depth.offset, right.offset, right_stride.offset,
                                      left_stride.offset};
        for (size_t r = 0; r < left.size(); ++r) {
          operands.push_back(
              held(product.sums[r * product.right.size() + c]).slice(lane, 1).offset);
          operands.push_back(left[r].offset);
        }
        code_.emit(Op::MatmulTile, register_type(element), left.size(), operands,
                   source_type(function_.buffer(product.right[c].buffer).element));
      }
    }
  }

  void emit(const While&, const Instruction& at) {
    const Position top = code_.here();
    for (const Instruction& instruction : at.regions[0]) emit_instruction(instruction);
    const Position exit = code_.emit(Op::JumpUnless, {held(at.operands[0]).offset, 0});
    emit_block(at.regions[1]);
    code_.aim(code_.emit(Op::Jump, {0}), top);
    code_.aim(exit, code_.here());
  }

  void emit(const If&, const Instruction& at) {
    emit_sides({code_.emit(Op::JumpUnless, {held(at.operands[0]).offset, 0})}, at);
  }

  void emit(const Guard& guard, const Instruction& at) {
    std::vector<Position> tests;
    for (const Dim& dim : guard.nonnegative) {
      tests.push_back(code_.emit(Op::JumpIfNegative, {indices_.evaluate(dim).offset, 0}));
    }
    emit_sides(tests, at);
  }

  void emit(const Check& check, const Instruction&) {
    const Register active = indices_.evaluate(check.active);
    const Word status = externals_.status_of(check);
    for (const Dim& dim : check.nonnegative) {
      code_.emit(Op::Check, Type::U8, check.lanes,
                 {indices_.evaluate(dim, check.lanes).offset, active.offset, status});
    }
  }

  void emit(const Launch& launch, const Instruction&) {
    const Register tiles = indices_.evaluate(program_.function(launch.callee).tiles);
    std::vector<Word> arguments = {tiles.offset};  // the spare word
    for (const BufferId buffer : launch.buffers) arguments.push_back(address(buffer, 0).offset);
    code_.launch(launch.callee, code_.shuffle(Type::I64, std::move(arguments)), tiles);
  }

  void emit_loop(Symbol symbol, const Register& begin, const Register& end, const Block& body) {
    const Register counter = code_.compute(Op::Subtract, {begin, code_.index(1)});
    const Position entry = code_.emit(Op::Jump, {0});
    const Position top = code_.here();
    indices_.bind(symbol, counter);
    emit_block(body);
    code_.aim(entry, code_.here());
    code_.aim(code_.emit(Op::Repeat, {counter.offset, end.offset, 0}), top);
  }

  // Each of `tests` jumps to the second region.
  void emit_sides(const std::vector<Position>& tests, const Instruction& at) {
    emit_block(at.regions[0]);
    const bool has_second = at.regions.size() > 1 && !at.regions[1].empty();
    const Position skip = has_second ? code_.emit(Op::Jump, {0}) : Position{};
    for (const Position test : tests) code_.aim(test, code_.here());
    if (!has_second) return;
    emit_block(at.regions[1]);
    code_.aim(skip, code_.here());
  }

  void emit_access(Op strided, Op indexed, const Access& access, const Register& value) {
    const Dim offset = byte_offset(function_, access);
    const Dim varying = value.lanes > 1 ? indices_.varying_part(offset) : Dim();
    const std::optional<Dim> stride = varying.stride(kLane);
    const bool is_strided =
        stride && varying == *stride * kLane && indices_.varying_part(*stride) == 0;
    const Register origin = address(access.buffer, offset - varying);
    const Register spacing =
        is_strided ? indices_.evaluate(*stride) : indices_.evaluate(varying, value.lanes);
    const Register active = indices_.evaluate(access.active);
    code_.emit(is_strided ? strided : indexed, value.type, value.lanes,
               {value.offset, origin.offset, spacing.offset, active.offset});
  }

  Register address(BufferId id, const Dim& offset) {
    const Buffer& buffer = function_.buffer(id);
    const auto from = [&](Op op, const std::vector<Word>& numbers, const Dim& start = 0) {
      return indices_.advance(code_.invariant(op, Type::I64, 1, numbers), start + offset);
    };
    switch (buffer.storage) {
      case Buffer::Argument: return from(Op::ArgumentAddress, {buffer.index});
      case Buffer::Table: return from(Op::TableAddress, {buffer.index});
      case Buffer::Scratch: return from(Op::ScratchAddress, {}, function_.scratch_offset(id));
      case Buffer::Stack: return from(Op::FrameAddress, {stack_slot(id)});
    }
    TENON_BUG("the buffer {} has no storage", buffer.name);
  }

  Word stack_slot(BufferId id) {
    const Buffer& buffer = function_.buffer(id);
    const auto [slot, is_new] = stack_slots_.try_emplace(id);
    const int64_t count = element_count(buffer.shape).constant().value();
    if (is_new) slot->second = code_.reserve(count * buffer.element.bytes());
    return slot->second;
  }

  ElementType element(const Instruction& at) const { return function_.type(at.result).element; }
  int lanes(const Instruction& at) const { return function_.type(at.result).lanes; }
  Register& held(Value value) { return values_[static_cast<size_t>(value)]; }
  Register& held(Variable variable) { return variables_[static_cast<size_t>(variable)]; }
  void define(const Instruction& at, Register value) { held(at.result) = std::move(value); }
  Word allocate_result(const Instruction& at) {
    define(at, code_.allocate(register_type(element(at)), lanes(at)));
    return held(at.result).offset;
  }

  const Program& program_;
  const Function& function_;
  const Externals& externals_;
  Assembler code_;  // outlives its registers
  IndexEmitter indices_{code_};
  std::vector<Register> values_, variables_;
  std::map<BufferId, Word> stack_slots_;
};

}  // namespace

Assembly emit_function(const Program& program, const Function& function,
                       const Externals& externals) {
  return FunctionEmitter(program, function, externals).run();
}

}  // namespace tenon::codegen::portable
