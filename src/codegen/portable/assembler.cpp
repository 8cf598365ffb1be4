#include "codegen/portable/assembler.h"

#include <algorithm>
#include <bit>

namespace tenon::codegen::portable {
namespace {

using bytecode::Opcode;

Type unsigned_of_size(size_t bytes) { return static_cast<Type>(std::countr_zero(bytes)); }

Word encode(Op op, Type type, size_t lanes, Type source = Type::U8) {
  if (lanes > UINT16_MAX) {
    throw Error(fmt::format("a portable instruction takes at most {} values, and one needs {}",
                            UINT16_MAX, lanes));
  }
  if (!contains(info(op).types, type)) type = unsigned_of_size(size_of(type));
  TENON_ASSERT(contains(info(op).types, type));
  return Opcode{op, type, static_cast<uint16_t>(lanes), source}.encode();
}

uint64_t round_up(uint64_t bytes, uint64_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

}  // namespace

Type register_type(ElementType element) {
  if (element == kF32) return Type::F32;
  if (element == kF64) return Type::F64;
  if (element.bits > 64) throw Error("portable code has no integers of more than 64 bits");
  const Type bits = unsigned_of_size(element.bytes());
  return element.is_signed() ? static_cast<Type>(int(bits) + int(Type::I8)) : bits;
}

Type source_type(ElementType element) {
  if (element == kBF16) return Type::BF16;
  if (element == kF16) return Type::F16;
  TENON_ASSERT(!element.is_narrow_float());
  return register_type(element);
}

Word Assembler::reserve(uint64_t bytes) {
  const uint64_t alignment = std::min<uint64_t>(std::bit_ceil(bytes), bytecode::kFrameAlignment);
  const uint64_t offset = round_up(result_.frame_bytes, alignment);
  result_.frame_bytes = offset + bytes;
  return offset;
}

Register Assembler::allocate(Type type, int lanes) {
  const uint64_t bytes = std::bit_ceil(size_of(type) * lanes);
  // Takes the lowest, so that the code does not depend on the order in which registers were freed.
  std::set<Word>& free = free_[bytes];
  const Word offset = free.empty() ? reserve(bytes) : free.extract(free.begin()).value();
  return {offset, type, lanes, {nullptr, [&free, offset](void*) { free.insert(offset); }}};
}

Assembler::Position Assembler::emit(Op op, Type type, size_t lanes,
                                    const std::vector<Word>& operands, Type source) {
  const Position start = here();
  result_.words.push_back(encode(op, type, lanes, source));
  TENON_ASSERT(operands.size() == Opcode::decode(result_.words.back()).operand_count());
  result_.words.insert(result_.words.end(), operands.begin(), operands.end());
  return start;
}

Register Assembler::compute(Op op, const std::vector<Register>& operands) {
  const Register& last = operands.back();
  Register result = allocate(info(op).fixed[0] == 'm' ? Type::U8 : last.type, last.lanes);
  std::vector<Word> words = {result.offset};
  for (const Register& operand : operands) words.push_back(operand.offset);
  emit(op, last.type, last.lanes, words);
  return result;
}

Register Assembler::convert(const Register& x, Type to) {
  const bool are_integers = x.type < Type::F32 && to < Type::F32;
  if (x.type == to || (are_integers && size_of(x.type) == size_of(to))) return x.as(to);
  Register result = allocate(to, x.lanes);
  emit(Op::Convert, to, x.lanes, {result.offset, x.offset}, x.type);
  return result;
}

Register Assembler::splat(const Register& x, int lanes) {
  if (x.lanes == lanes) return x;
  Register result = allocate(x.type, lanes);
  emit(Op::Splat, x.type, lanes, {result.offset, x.offset});
  return result;
}

Register Assembler::shuffle(Type type, std::vector<Word> offsets) {
  Register result = allocate(type, static_cast<int>(offsets.size()));
  offsets.insert(offsets.begin(), result.offset);
  emit(Op::Shuffle, type, result.lanes, offsets);
  return result;
}

void Assembler::copy(const Register& to, const Register& from) {
  emit(Op::Copy, to.type, to.lanes, {to.offset, from.offset});
}

void Assembler::launch(loops::FunctionId callee, const Register& arguments, const Register& tiles) {
  result_.calls.push_back({result_.words.size(), callee});
  emit(Op::Launch, Type::U8, arguments.lanes,
       {arguments.offset, tiles.offset, static_cast<Word>(callee)});
}

Register Assembler::invariant(Op op, Type type, int lanes, const std::vector<Word>& numbers) {
  const Word opcode = encode(op, info(op).types == bytecode::kNone ? Type::U8 : type, lanes);
  const auto [known, is_new] = invariants_.try_emplace(join({opcode}, numbers));
  if (is_new) {
    known->second = reserve(size_of(type) * lanes);
    prologue_.insert(prologue_.end(), {opcode, known->second});
    prologue_.insert(prologue_.end(), numbers.begin(), numbers.end());
  }
  return {known->second, type, lanes};
}

Register Assembler::constant(Type type, uint64_t bits, int lanes) {
  return invariant(Op::Constant, type, lanes, {Word(bits), Word(bits >> 32)});
}

void Assembler::aim(Position jump, Position target) {
  const auto at = static_cast<size_t>(jump);
  std::vector<Word>& words = result_.words;
  words[at + Opcode::decode(words[at]).operand_count()] = static_cast<size_t>(target) - at;
}

Assembly Assembler::finish() && {
  emit(Op::Return, {});
  result_.words.insert(result_.words.begin(), prologue_.begin(), prologue_.end());
  for (Assembly::Call& call : result_.calls) call.instruction += prologue_.size();
  result_.frame_bytes = round_up(result_.frame_bytes, bytecode::kFrameAlignment);
  return std::move(result_);
}

}  // namespace tenon::codegen::portable
