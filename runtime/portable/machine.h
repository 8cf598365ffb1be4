// What the interpreter's instructions share.
#pragma once

#include <array>
#include <tuple>
#include <utility>

#include "runtime/abi/abi.h"
#include "runtime/portable/bytecode.h"
#include "runtime/portable/halves.h"

namespace tenon::runtime::portable {

using namespace bytecode;

static_assert(sizeof(void*) == sizeof(int64_t), "addresses are held in I64 registers");

// One call of a function.
struct Call {
  const FunctionHeader* function;
  const abi::Env* env;
  void* const* arguments;
  char* scratch;
  int32_t status;
  int64_t words_run = 0;  // in loops, since the last poll
};

class Instruction {
 public:
  Instruction(const Word* words, char* frame) : words_(words), frame_(frame) {}

  Opcode opcode() const { return Opcode::decode(words_[0]); }
  size_t lanes() const { return opcode().lanes; }

  // Operands are counted from 0.
  Word number(size_t operand) const { return words_[1 + operand]; }
  template <typename T>
  T* strip(size_t operand) const {
    return reinterpret_cast<T*>(frame_ + number(operand));
  }
  int64_t& index(size_t operand) const { return *strip<int64_t>(operand); }
  char*& address(size_t operand) const { return *strip<char*>(operand); }

  const Word* after(size_t operands) const { return words_ + 1 + operands; }
  const Word* target(size_t operand) const {
    return words_ + static_cast<int32_t>(number(operand));
  }

 private:
  const Word* words_;
  char* frame_;
};

// Returns the next instruction, or null to leave the function.
using Handler = const Word* (*)(Instruction, Call&);
using Handlers = std::array<Handler, kTypeCount>;

#define TENON_DECLARE(name, ...) extern constinit const Handlers k##name;
TENON_BYTECODE_OPS(TENON_DECLARE)
#undef TENON_DECLARE

// In the order of Type.
using NativeTypes = std::tuple<uint8_t, uint16_t, uint32_t, uint64_t, int8_t, int16_t, int32_t,
                               int64_t, float, double, BFloat16, Float16>;

template <typename Body, typename T>
const Word* handle(Instruction at, Call& call) {
  return Body{}.template operator()<T>(at, call);
}

// Instantiates `Body`, a lambda of the form []<typename T>(Instruction, Call&), for each of `Set`.
template <Types Set, typename Body>
constexpr Handlers for_types(Body) {
  const auto handler = []<size_t Number>() -> Handler {
    if constexpr (contains(Set, Type{Number})) {
      return handle<Body, std::tuple_element_t<Number, NativeTypes>>;
    } else {
      return nullptr;
    }
  };
  return [&]<size_t... Numbers>(std::index_sequence<Numbers...>) {
    return Handlers{handler.template operator()<Numbers>()...};
  }(std::make_index_sequence<kTypeCount>());
}

template <Op Which>
constexpr Handlers typed(auto body) {
  return for_types<info(Which).types>(body);
}

constexpr Handlers untyped(Handler handler) { return {handler}; }

}  // namespace tenon::runtime::portable
