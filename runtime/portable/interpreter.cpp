#include "runtime/portable/interpreter.h"

#include <algorithm>
#include <cstring>

#include "runtime/host/host_calls.h"
#include "runtime/portable/machine.h"

namespace tenon::runtime::portable {
namespace {

constexpr const Handlers* kHandlers[] = {
#define TENON_ROW(name, ...) &k##name,
    TENON_BYTECODE_OPS(TENON_ROW)
#undef TENON_ROW
};

// The abi::Kernel of all portable code. Its first argument is the function.
int32_t interpret(const abi::Env* env, void* const* arguments, int64_t tile_begin, int64_t tile_end,
                  void* scratch) {
  const auto* function = static_cast<const FunctionHeader*>(arguments[0]);
  Call call = {function, env, arguments + 1, static_cast<char*>(scratch), 0};
  char* frame = call.scratch + function->frame_offset;
  *reinterpret_cast<int64_t*>(frame + kTileBegin) = tile_begin;
  *reinterpret_cast<int64_t*>(frame + kTileEnd) = tile_end;
  for (const auto* next = reinterpret_cast<const Word*>(function + 1); next != nullptr;) {
    const Opcode opcode = Opcode::decode(*next);
    const Handlers& handlers = *kHandlers[static_cast<size_t>(opcode.op)];
    next = handlers[static_cast<size_t>(opcode.type)]({next, frame}, call);
  }
  return call.status;
}

// Some tens of microseconds, unless they are tiles of a product.
constexpr int64_t kWordsBetweenPolls = 1 << 14;

// A jump back ends a turn of a loop.
const Word* jump(Instruction at, size_t operand, Call& call) {
  const Word* target = at.target(operand);
  call.words_run += std::max<int64_t>(at.after(0) - target, 0);
  if (call.words_run < kWordsBetweenPolls) [[likely]]
    return target;
  call.words_run = 0;
  call.status = poll_host(call.env);
  return call.status == 0 ? target : nullptr;
}

}  // namespace

constinit const Handlers kJump =
    untyped([](Instruction at, Call& call) { return jump(at, 0, call); });

constinit const Handlers kJumpUnless = untyped(
    [](Instruction at, Call&) { return *at.strip<uint8_t>(0) == 0 ? at.target(1) : at.after(2); });

constinit const Handlers kJumpIfNegative =
    untyped([](Instruction at, Call&) { return at.index(0) < 0 ? at.target(1) : at.after(2); });

constinit const Handlers kRepeat = untyped([](Instruction at, Call& call) {
  return ++at.index(0) < at.index(1) ? jump(at, 2, call) : at.after(3);
});

constinit const Handlers kCheck = untyped([](Instruction at, Call& call) -> const Word* {
  const std::span values(at.strip<int64_t>(0), std::min<uint64_t>(at.index(1), at.lanes()));
  if (std::ranges::all_of(values, [](int64_t value) { return value >= 0; })) return at.after(3);
  call.status = static_cast<int32_t>(at.number(2));
  return nullptr;
});

constinit const Handlers kLaunch = untyped([](Instruction at, Call& call) {
  void** arguments = at.strip<void*>(0);
  arguments[0] = const_cast<Word*>(at.target(2));
  const int64_t tiles = at.index(1);
  call.status = tiles == 1 ? interpret(call.env, arguments, 0, 1, call.scratch)
                           : call.env->launch(call.env, interpret, arguments, tiles);
  if (call.status == 0) call.status = poll_host(call.env);
  return call.status == 0 ? at.after(3) : nullptr;
});

constinit const Handlers kCallHost = untyped([](Instruction at, Call& call) {
  const auto call_host = reinterpret_cast<abi::CallHost>(call.env->imports[at.number(1)]);
  call.status = call_host(call.env, at.strip<int64_t>(0));
  return call.status == 0 ? at.after(2) : nullptr;
});

constinit const Handlers kReturn =
    untyped([](Instruction, Call&) -> const Word* { return nullptr; });

size_t frames_bytes(std::span<const std::byte> code) {
  ImageHeader header;
  if (code.size() >= sizeof(header)) std::memcpy(&header, code.data(), sizeof(header));
  return header.frames_bytes;
}

int32_t run(std::span<const std::byte> code, uint64_t entry, const abi::Env* env, void* scratch) {
  void* const arguments[] = {const_cast<std::byte*>(&code[entry])};
  return interpret(env, arguments, 0, 1, scratch);
}

}  // namespace tenon::runtime::portable
