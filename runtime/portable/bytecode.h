// The portable code format, which the compiler writes and the runtime interprets.
//
// Code is 32-bit little-endian words: an ImageHeader, then functions, each after those that it
// launches. A function is a FunctionHeader and its instructions, and an instruction is an Opcode
// and its operands. A register is a byte offset in the function's frame, and holds a strip of
// elements. Frames lie at the start of the worker's scratch, so that a call needs no other memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tenon::bytecode {

using Word = uint32_t;

inline constexpr Word kMagic = 0x43424E54;  // "TNBC"
inline constexpr Word kVersion = 1;
inline constexpr Word kFrameAlignment = 64;

struct ImageHeader {
  Word magic = kMagic;
  Word version = kVersion;
  Word frames_bytes = 0;
};

struct FunctionHeader {
  Word instruction_words;
  Word arguments;
  Word frame_offset;  // above the frames of all that it launches
  Word frame_bytes;
  Word scratch_offset;  // of its Scratch buffers, which is above every frame
};

template <typename Header>
inline constexpr size_t kWordsOf = sizeof(Header) / sizeof(Word);

// On entry, these two i64 registers hold the range of tiles to run.
inline constexpr Word kTileBegin = 0, kTileEnd = 8, kFirstFreeRegister = 16;

// A Bool is a U8 of 0 or 1. Addresses and indices are I64. BF16 and F16 are only ever the source of
// an F32 instruction.
enum class Type : uint8_t { U8, U16, U32, U64, I8, I16, I32, I64, F32, F64, BF16, F16 };
inline constexpr size_t kTypeCount = 12;

constexpr size_t size_of(Type type) {
  constexpr uint8_t kSizes[kTypeCount] = {1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2, 2};
  return kSizes[static_cast<size_t>(type)];
}

// Sets of types. An operation that ignores the sign takes only unsigned integers.
enum Types : uint16_t {
  kNone = 0x001,  // written as U8
  kUnsigned = 0x00F,
  kSigned = 0x0F0,
  kIndex = 0x080,
  kFloats = 0x300,
  kHalves = 0xC00,
  kUnsignedOrFloats = kUnsigned | kFloats,
  kIntegers = kUnsigned | kSigned,
  kAll = kUnsigned | kSigned | kFloats,
  kAllOrHalves = kAll | kHalves,
};

constexpr bool contains(Types types, Type type) {
  return (types >> static_cast<int>(type) & 1) != 0;
}

constexpr Types sources_of(Type type) { return type == Type::F32 ? kAllOrHalves : kAll; }

// The columns of a MatmulTile.
inline constexpr int kTileColumns = 16;

// X(name, types, operands, further operands for each lane). A result comes first, and overlaps no
// other operand. Each letter is a word:
//
//   Registers                                   Numbers
//   v  lanes of the type                        w  any
//   c  lanes of the source type                 j  a distance in words to an instruction
//   m  lanes of Bool                            k  a distance in words back to a function
//   x  lanes of I64                             a, b, z, f  of an argument, buffer, size or import
//   s  one of the type                          e  a failure's status
//   i  one I64                                  o  an offset in the frame
//   t  kTileColumns of the type
//
// Arithmetic has the meaning of the compiler's ScalarOp of the same name.
// clang-format off
#define TENON_BYTECODE_OPS(X)                                                                      \
  X(Add,            kUnsignedOrFloats, "vvv")                                                      \
  X(Subtract,       kUnsignedOrFloats, "vvv")                                                      \
  X(Multiply,       kUnsignedOrFloats, "vvv")                                                      \
  X(MultiplyAdd,    kUnsignedOrFloats, "vvvv")                                                     \
  X(Divide,         kAll,              "vvv")                                                      \
  X(Remainder,      kIntegers,         "vvv")                                                      \
  X(FloorDivide,    kIndex,            "vvv")    /* a divisor below 1 divides as 1 */              \
  X(Minimum,        kAll,              "vvv")                                                      \
  X(Maximum,        kAll,              "vvv")                                                      \
  X(Negate,         kUnsignedOrFloats, "vv")                                                       \
  X(Abs,            kAll,              "vv")                                                       \
  X(And,            kUnsigned,         "vvv")                                                      \
  X(Or,             kUnsigned,         "vvv")                                                      \
  X(Xor,            kUnsigned,         "vvv")                                                      \
  X(Not,            kUnsigned,         "vv")                                                       \
  X(ShiftLeft,      kUnsigned,         "vvv")                                                      \
  X(ShiftRightZero, kUnsigned,         "vvv")                                                      \
  X(ShiftRightSign, kUnsigned,         "vvv")                                                      \
  X(CountOnes,      kUnsigned,         "vv")                                                       \
  X(LeadingZeros,   kUnsigned,         "vv")                                                       \
  X(Equal,          kUnsignedOrFloats, "mvv")                                                      \
  X(NotEqual,       kUnsignedOrFloats, "mvv")                                                      \
  X(Less,           kAll,              "mvv")                                                      \
  X(LessEqual,      kAll,              "mvv")                                                      \
  X(Select,         kUnsigned,         "vmvv")                                                     \
  X(Convert,        kAll,              "vc")                                                       \
  X(CopySign,       kFloats,           "vvv")                                                      \
  X(Floor,          kFloats,           "vv")                                                       \
  X(Ceil,           kFloats,           "vv")                                                       \
  X(RoundEven,      kFloats,           "vv")                                                       \
  X(Sqrt,           kFloats,           "vv")                                                       \
  X(CallUnary,      kFloats,           "vvf")                                                      \
  X(CallBinary,     kFloats,           "vvvf")                                                     \
  X(SumOfProducts,  kIndex,            "i", "ii")                                                  \
  /* depth, right's address, its stride, left's stride; then each row's sums and left address */   \
  X(MatmulTile,     kFloats,           "iiii", "ti")                                               \
  X(Constant,       kUnsigned,         "vww")    /* the low word, then the high one */             \
  X(LaneNumbers,    kIndex,            "v")                                                        \
  X(Copy,           kUnsigned,         "vv")                                                       \
  X(Splat,          kUnsigned,         "vs")                                                       \
  X(Shuffle,        kUnsigned,         "v", "s")                                                   \
  X(AnyLane,        kNone,             "sv")                                                       \
  /* the address, the bytes between lanes or each lane's offset in bytes, the active lanes */      \
  X(Load,           kUnsigned,         "viii")                                                     \
  X(Store,          kUnsigned,         "viii")                                                     \
  X(Gather,         kUnsigned,         "vixi")                                                     \
  X(Scatter,        kUnsigned,         "vixi")                                                     \
  X(Size,           kNone,             "iz")                                                       \
  X(ArgumentAddress, kNone,            "ia")                                                       \
  X(TableAddress,   kNone,             "ib")                                                       \
  X(FrameAddress,   kNone,             "io")                                                       \
  X(ScratchAddress, kNone,             "i")                                                        \
  X(Jump,           kNone,             "j")                                                        \
  X(JumpUnless,     kNone,             "sj")                                                       \
  X(JumpIfNegative, kNone,             "ij")                                                       \
  X(Repeat,         kNone,             "iij")    /* jumps if ++counter < end */                    \
  X(Check,          kNone,             "xie")    /* fails if an active lane is negative */         \
  X(Launch,         kNone,             "xik")    /* a spare word and the arguments; the tiles */   \
  X(Return,         kNone,             "")                                                         \
  X(CallHost,       kNone,             "xf")     /* the words of an abi::CallHost */
// clang-format on

// New operations go last, and a change of meaning takes a new kVersion.
enum class Op : uint8_t {
#define TENON_ENUMERATOR(name, ...) name,
  TENON_BYTECODE_OPS(TENON_ENUMERATOR)
#undef TENON_ENUMERATOR
};

struct OpInfo {
  Types types;
  std::string_view fixed, repeated;
};

inline constexpr OpInfo kOps[] = {
#define TENON_ROW(name, ...) {__VA_ARGS__},
    TENON_BYTECODE_OPS(TENON_ROW)
#undef TENON_ROW
};
inline constexpr size_t kOpCount = sizeof(kOps) / sizeof(kOps[0]);

constexpr const OpInfo& info(Op op) { return kOps[static_cast<size_t>(op)]; }

// An instruction's first word.
struct Opcode {
  Op op;
  Type type = Type::U8;
  uint16_t lanes = 1;
  Type source = Type::U8;  // of a Convert, or of a MatmulTile's right operand if it is a half

  constexpr Word encode() const {
    return Word(op) | Word(type) << 8 | Word(source) << 12 | Word(lanes) << 16;
  }
  static constexpr Opcode decode(Word word) {
    return {Op(word & 255), Type(word >> 8 & 15), uint16_t(word >> 16), Type(word >> 12 & 15)};
  }

  constexpr size_t operand_count() const {
    return info(op).fixed.size() + lanes * info(op).repeated.size();
  }
  constexpr char letter(size_t operand) const {
    const OpInfo& row = info(op);
    if (operand < row.fixed.size()) return row.fixed[operand];
    return row.repeated[(operand - row.fixed.size()) % row.repeated.size()];
  }
};

}  // namespace tenon::bytecode
