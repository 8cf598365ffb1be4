// Expressions: immutable nodes that share their operands.
#pragma once

#include <unordered_map>

#include "kernel/range.h"
#include "kernel/symbols.h"
#include "support/scalar_op.h"

namespace tenon::kernel {

struct Definition;
struct Reduction;

// One version of a tensor's contents. Arrays are told apart by `id`, never by name or address.
struct Array {
  uint64_t id;
  std::string name;
  Type type;
  Shape shape;
  std::weak_ptr<TensorState> handle;
  uint64_t first_version = 0;  // if that is another

  uint64_t tensor() const { return first_version != 0 ? first_version : id; }
};
using ArrayRef = std::shared_ptr<const Array>;
ArrayRef make_array(std::string name, Type type, Shape shape, std::weak_ptr<TensorState> = {},
                    uint64_t first_version = 0);

// The operands of an op are all floats of one type, or else exact numbers of any types.
enum class Op : uint8_t {
  Index,    // dims[0]; every integer constant that fits is one
  Holds,    // whether dims[0] >= 0
  Literal,  // `real`
  Load,     // array[dims]
  Let,      // (x, body) the body, with bound[0] standing for x, which is in [dims[0], dims[1])
  Cast,
  Reinterpret,
  Add,
  Subtract,
  Multiply,
  Divide,
  FloorDivide,
  Modulo,
  Remainder,  // of Divide
  MultiplyAdd,
  Negate,
  Abs,
  Minimum,
  Maximum,
  And,
  Or,
  Xor,
  Not,
  ShiftLeft,
  ShiftRight,
  CountOnes,
  BitLength,  // of an unsigned integer
  Bits,       // (x, low) as many as the type has
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Select,
  Math,  // `scalar`
  // Both loop over `bound`, whose begins and ends are in `dims`, and are the operand of a Pick.
  Reduce,     // (values...)
  Fold,       // (n Parameters, their first values, their next values)
  Pick,       // result `number`
  Parameter,  // a total or a value of a reduction
  Call,       // (numbers, Texts and Wholes) the host function `text`
  Text,
  Whole,  // `array`, which the callee fills if `number` is 1
  Then,   // (effect, x) x
};

struct Node {
  Op op;
  Type type;
  Exprs operands;
  std::vector<Dim> dims;
  std::vector<Symbol> bound;
  Range range;  // that of the type, unless a narrower one is given

  double real = 0;
  int number = 0;
  ScalarOp scalar{};
  std::string text;  // of a Let, what to say if x is out of range; empty if it cannot be
  ArrayRef array;
  std::shared_ptr<const Definition> source;  // of `array`, unless a stage holds that
  std::shared_ptr<const Reduction> reduction;
  Location location;

  bool is_implicit = false;  // a Cast that the user did not write
  bool is_lazy = false;      // a Select that must evaluate only one side
  bool is_unproved =
      false;  // it holds a Load that is in bounds only under outer conditions, if at all

  // make_node works these out.
  std::vector<Symbol> free;  // in order
  bool is_risky = false;     // it holds a Call, a Let that can fail, or a loop
  bool calls_host = false;   // other than to trace
  int depth = 1;

  bool depends_on(Symbol symbol) const { return std::ranges::binary_search(free, symbol); }

  // The narrowest integer type that holds the bits of every value that it can have.
  Type needed_type() const { return range.is_known ? range.type() : raw(type); }

  static void destroy(const Node* node);
};

inline constexpr std::string_view kTraceFunction = "tenon.trace";

Expr make_node(Node node);
Expr index_expr(const Dim& dim, const Type& type, const Range& range = {});
Expr symbol_expr(Symbol symbol);
Axis axis_of(Symbol symbol);
Expr holds(const Dim& condition);
Expr load(ArrayRef array, Index index, std::shared_ptr<const Definition> source = {});

// The Load within the Lets that bind its index.
const Node& innermost(const Expr& place);

// Each node once, after its operands.
Exprs in_order(const Exprs& roots);

// Gives a node's replacement, or nothing to keep it. `node` is a copy that has the new operands.
using Rule = std::function<std::optional<Expr>(const Expr& old, const Node& node)>;
Exprs rewrite(const Exprs& roots, const Rule& rule);

// Replaces symbols, bound ones too.
Exprs substitute(const Exprs& roots, const Substitution& values);

// What both sides of a lazy select are sure to evaluate, each after its operands. An emitter does
// that first, or a chain of selects would double in size at each link.
Exprs certain_in_both(const Expr& a, const Expr& b);

// The Loads that name an array, and the Wholes.
Exprs accesses_of(const Exprs& roots, uint64_t array);

}  // namespace tenon::kernel
