// Statements: the body of an imperative stage, and the loop nest that a schedule makes of any
// stage.
#pragma once

#include <variant>

#include "kernel/node.h"

namespace tenon::kernel {

enum class LoopStyle : uint8_t { Serial, Parallel, Vector, Unrolled };

// Runs its body for begin <= symbol < end.
struct Loop {
  Symbol symbol;
  Dim begin, end;

  // The rest is a schedule's.
  std::string name;
  std::string stage;
  Symbol axis;  // by which the stage knows it
  Dim most;     // iterations; this mentions only sizes
  LoopStyle style = LoopStyle::Serial;
  int64_t unroll = 1;
  int64_t interval = 0;           // at which a pipeline starts iterations, if it is one
  int64_t element_bytes = 4;      // of which a vector holds as many as fit
  int64_t most_lanes = 1;         // the same in each copy of the loop
  bool takes_attachments = true;  // unlike a copy that sets up totals, or writes them out
};

// Runs its body if all of these are at least zero, and otherwise `otherwise`.
struct Guard {
  std::vector<Dim> nonnegative;
  bool skips_warm_up = false;  // of a loop that starts early, to fill a reuse buffer
};

struct If {};     // (condition)
struct While {};  // (condition)
struct Bind {};   // (a Let without a body) Binds its symbol within this body.
struct Store {};  // (n places, n values) Evaluates all, and then writes.
struct Evaluate {};
struct Prefetch {};  // (a Load, which may be out of bounds)

// Memory for an array within the body. Element x lies at x - origin, in the order of `locate`.
struct Allocate {
  ArrayRef array;
  Index origin;
  Shape extents;                                     // these mention only sizes
  std::optional<size_t> circular_axis;               // along which positions wrap round
  std::optional<std::pair<size_t, int64_t>> panels;  // an axis, and their width
  bool fits_registers = false;                       // only unrolled and vector loops index it

  static Allocate whole(const ArrayRef& array) {
    return {array, Index(array->shape.size()), array->shape};
  }
  Shape stored_shape() const;
  Index locate(const Index& index) const;
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  std::variant<Loop, Guard, If, While, Bind, Store, Evaluate, Prefetch, Allocate> kind;
  Exprs operands;
  Block body, otherwise;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind);
  }
  template <typename Kind>
  Kind* as() {
    return std::get_if<Kind>(&kind);
  }

  // Of a Store.
  std::span<const Expr> places() const { return std::span(operands).first(operands.size() / 2); }
  std::span<const Expr> values() const { return std::span(operands).last(operands.size() / 2); }
};

Statement make_store(const Exprs& places, const Exprs& values);

// Each statement, before those within it.
void for_each(const Block& block, const std::function<void(const Statement&)>& visit);
void for_each(Block& block, const std::function<void(Statement&)>& visit);

Exprs all_operands(const Block& block);
void rewrite(Block& block, const Rule& rule);
void substitute(Block& block, const Substitution& values);

// One place that reads or writes an array, and what is around it.
struct Access {
  // A loop of a statement or of a Fold, or an index that a Let binds.
  struct Binder {
    Symbol symbol;
    Dim begin, end;
    const Loop* loop = nullptr;
    bool is_data = false;
  };

  Expr node;  // a Load or a Whole
  bool writes = false;
  std::vector<Binder> binders;  // outermost first
  std::vector<Dim> guards;      // each is at least zero
  std::vector<Dim> warm_ups;    // those of the guards that skip a warm-up
  bool is_conditional = false;  // on data, or on a Select
  bool is_repeated = false;     // by a While
  size_t statement = 0;         // counted in the order of the text

  const Array& array() const { return *node->array; }
  std::vector<Dim> domain() const;  // the guards, and the binders' ranges
};

// Of all arrays, or of one.
std::vector<Access> find_accesses(const Block& block, std::optional<uint64_t> array = {});

}  // namespace tenon::kernel
