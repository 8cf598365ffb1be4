// The loop IR: structured loops over explicit vectors and multi-dimensional buffers.
//
// Data are SSA values, visible from their definition to the end of their block; what a loop or a
// branch hands on lives in a variable. Indices are Dims, so the prover reads them directly. An
// index may mention kLane, or a symbol bound to a vector, and then differs from lane to lane.
#pragma once

#include <array>
#include <string>
#include <variant>
#include <vector>

#include "support/diagnostics.h"
#include "support/scalar.h"
#include "support/scalar_op.h"
#include "support/shape.h"

namespace tenon::loops {

enum class Value : uint32_t {};
enum class Variable : uint32_t {};
enum class BufferId : uint32_t {};
enum class FunctionId : uint32_t {};

inline constexpr Value kNoValue = Value{UINT32_MAX};

// A scalar has one lane. Lane counts are powers of two, and may exceed the machine's.
struct Type {
  ElementType element;
  int lanes = 1;
  friend bool operator==(const Type&, const Type&) = default;
};

// A dense row-major array. A buffer that a function writes overlaps none of its other buffers while
// a kernel runs; Table buffers may share memory at different times. aliasing.h checks this.
struct Buffer {
  enum Storage : uint8_t {
    Argument,  // the launch's buffer number `index`; aligned only to its element
    Table,     // entry `index` of the call's buffer table; aligned only to its element
    Stack,     // of a small constant size
    Scratch,   // in the worker's scratch, at scratch_offset()
  };

  std::string name;
  ElementType element;
  Shape shape;
  Storage storage = Argument;
  uint32_t index = 0;
};

// Only lanes below `active` touch memory, and the others load zero. 0 <= active <= lanes.
struct Access {
  BufferId buffer;
  Index index;
  Dim active = 1;
  friend bool operator==(const Access&, const Access&) = default;
};

// The instructions. Each comment gives operands and meaning.

// () The scalar in every lane.
struct Constant {
  Scalar scalar;
};
// (operands with the result's lanes)
struct Compute {
  ScalarOp op;
};
// (x) or (x, y) Lane k is lane `lanes[k]` of the operands end to end. This also splats a scalar
// and extracts one.
struct Shuffle {
  std::vector<int> lanes;
};
// (x) The same bits as other lanes, of whole bytes, the first lane lowest.
struct Reinterpret {};
// (sums, n rights, `rows` times n lefts) The last two are i32 words, each of several narrow
// elements. To lane `rows * c + r` of the sums, adds the elements of lane c of each right times
// those of row r's left for it, which is a scalar. Sums are i32, or f32 for bf16 elements. Sums of
// bytes may also be i16, if they fit: then each half of a word has a lane. Only a target with
// `word_tiles` has this, and only with one of its `dots` for anything but one row of bytes in i32.
struct WordDot {
  // How a word is read, and what is known of its elements. All but the last two are bytes.
  enum Range : uint8_t {
    Signed,
    Symmetric,  // -127 to 127
    Paired,     // signed, and each two in a half of a word sum to -128 to 128
    Unsigned,
    Nibble,  // 0 to 15
    Short,   // i16
    BFloat,
  };
  Range left, right;
  int rows = 1;
};
inline constexpr std::array<std::string_view, 7> kWordRangeNames = {
    "signed", "symmetric", "paired", "unsigned", "nibble", "short", "bfloat"};
// (Bool vector) Whether any lane is true.
struct AnyLane {};
// () An index as an integer, wrapped to the result's type.
struct IndexValue {
  Dim index;
};
// (integer) Defines `symbol`, to the end of the block, as max(low, min(operand, high)), comparing
// the numbers that they stand for.
struct BindIndex {
  Symbol symbol;
  Dim low, high;
};
// ()
struct Load {
  Access access;
};
// (value) Lanes are written in increasing order.
struct Store {
  Access access;
};
// () A hint that never faults, so its index need not be in range.
struct Prefetch {
  Access access;
};
// ()
struct Read {
  Variable variable;
};
// (value)
struct Write {
  Variable variable;
};
// (floats) Calls the C library's function of this name on each lane, through the import table.
struct CallMath {
  std::string name;
};
// (i64, ui64 or f64 scalars) Calls a registered function, which may end the call with an error. The
// result, if there is one, has one of those types too.
struct CallHost {
  struct Argument {
    enum Kind : uint8_t { Number /* the next operand */, Text, Tensor, ResultTensor };
    Kind kind = Number;
    std::string text;
    BufferId buffer{};
  };
  std::string name;
  std::vector<Argument> arguments;
};
// () Runs its region for begin <= symbol < end. The back end may unroll it `unroll` times.
struct For {
  Symbol symbol;
  Dim begin, end;
  int unroll = 1;
};
// () The depth loop of a tile of a matrix product. Each step runs the region, which may prefetch
// and bind indices, and then adds to sums[r * right.size() + c] the scalar at left[r] times the
// vector at right[c], both converted to the sums' type. tile_product.h gives the For that this
// stands for.
struct TileProduct {
  For steps;
  std::vector<Variable> sums;
  std::vector<Access> left, right;
};
// (Bool scalar, defined in the first region) Runs the first region, stops unless the operand holds,
// runs the second, and starts again. The second sees the first's values and symbols.
struct While {};
// (Bool scalar) Runs the first region if it holds, and otherwise the second.
struct If {};
// () As If, on whether all of these are at least zero. They are the same in every lane.
struct Guard {
  std::vector<Dim> nonnegative;
};
// () Ends the call with an error unless all of these are at least zero in each lane below `active`.
struct Check {
  std::vector<Dim> nonnegative;
  std::string message;
  int lanes = 1;
  Dim active = 1;
};
// () Runs all of the callee's tiles, in any order and on any threads. A back end may ignore the
// last two fields.
struct Launch {
  FunctionId callee;
  std::vector<BufferId> buffers;
  // It may run at the same time as the launch just before, and as that one's siblings.
  bool is_sibling = false;
  // What a later launch will stream through. Threads that run out of tiles may prefetch it.
  std::vector<BufferId> upcoming;
};

using InstructionKind =
    std::variant<Constant, Compute, Shuffle, Reinterpret, WordDot, AnyLane, IndexValue, BindIndex,
                 Load, Store, Prefetch, Read, Write, CallMath, CallHost, For, TileProduct, While,
                 If, Guard, Check, Launch>;

struct Instruction;
using Block = std::vector<Instruction>;

struct Instruction {
  InstructionKind kind;
  std::vector<Value> operands;
  Value result = kNoValue;
  std::vector<Block> regions;
  Location location;  // of the source op that it computes, if that is not just the function's

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind);
  }
};

// The number of the tile that a function's body works on.
inline constexpr Symbol kTile = {Symbol::Loop, 0};

// A kernel, or a piece of the host program, which is a function of one tile that launches others.
// Only a function that launches nothing has Scratch buffers.
struct Function {
  std::string name;
  Location location;
  std::vector<Buffer> buffers;  // the Arguments first, in order
  Dim tiles = 1;
  Block body;
  bool always_inline = false;  // it has one tile and is cheaper than a call

  std::vector<Type> value_types;
  std::vector<Type> variable_types;
  uint32_t symbol_count = 1;  // a Loop symbol is numbered above those that enclose it

  const Buffer& buffer(BufferId id) const { return buffers[static_cast<size_t>(id)]; }
  Type type(Value value) const { return value_types[static_cast<size_t>(value)]; }
  Type type(Variable variable) const { return variable_types[static_cast<size_t>(variable)]; }

  // Scratch buffers lie end to end, each at a multiple of 64 bytes.
  Dim scratch_offset(BufferId id) const;
  Dim scratch_bytes() const;
};

struct Program {
  std::vector<Function> functions;  // each after those that it launches
  std::vector<FunctionId> entries;  // these have no Arguments
  std::vector<Dim> assumptions;     // on Size symbols: each is at least zero

  const Function& function(FunctionId id) const { return functions[static_cast<size_t>(id)]; }
};

}  // namespace tenon::loops
