// Writes one function's bytecode, and lays out its frame.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <vector>

#include "loops/loops.h"
#include "runtime/portable/bytecode.h"

namespace tenon::codegen::portable {

using bytecode::Op;
using bytecode::Type;
using bytecode::Word;

// What holds an element. Bool and the narrow floats are unsigned integers, and an integer of an odd
// width is extended as its sign says.
Type register_type(ElementType element);
// The same, as the source of a conversion, which tells bf16 and f16 from integers.
Type source_type(ElementType element);

// Its place in the frame is free again when the last copy of it goes.
struct Register {
  Word offset = 0;
  Type type = Type::I64;
  int lanes = 1;
  std::shared_ptr<void> lease;

  Register slice(int first, int count) const {
    return {static_cast<Word>(offset + first * size_of(type)), type, count, lease};
  }
  Register as(Type other) const { return {offset, other, lanes, lease}; }
};

struct Assembly {
  // A Launch, whose last word holds the callee's number until functions have their places.
  struct Call {
    size_t instruction;
    loops::FunctionId callee;
  };

  std::vector<Word> words;
  std::vector<Call> calls;
  uint64_t frame_bytes = bytecode::kFirstFreeRegister;
};

class Assembler {
 public:
  // A place in the code.
  enum class Position : size_t {};

  Register allocate(Type type, int lanes = 1);
  // Memory that nothing else ever uses.
  Word reserve(uint64_t bytes);

  // `type` is made unsigned for an operation that ignores it otherwise.
  Position emit(Op op, Type type, size_t lanes, const std::vector<Word>& operands,
                Type source = Type::U8);
  Position emit(Op op, const std::vector<Word>& operands) {
    return emit(op, Type::U8, 1, operands);
  }

  // An operation on lanes, in the type of its last operand.
  Register compute(Op op, const std::vector<Register>& operands);
  Register convert(const Register& x, Type to);
  Register splat(const Register& x, int lanes);
  // Lane k is the scalar at `offsets[k]`.
  Register shuffle(Type type, std::vector<Word> offsets);
  void copy(const Register& to, const Register& from);
  void launch(loops::FunctionId callee, const Register& arguments, const Register& tiles);

  // These are computed once, on entry.
  Register invariant(Op op, Type type, int lanes, const std::vector<Word>& numbers);
  Register constant(Type type, uint64_t bits, int lanes = 1);
  Register index(int64_t value) { return constant(Type::I64, value); }

  Position here() const { return Position{result_.words.size()}; }
  // Makes the instruction's last operand lead to `target`.
  void aim(Position jump, Position target);

  Assembly finish() &&;

 private:
  Assembly result_;
  std::vector<Word> prologue_;
  std::map<std::vector<Word>, Word> invariants_;  // by instruction, less its result
  std::map<uint64_t, std::set<Word>> free_;       // by size
};

}  // namespace tenon::codegen::portable
