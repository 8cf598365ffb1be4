// What a vectorized or an unrolled loop may hold.

#include <algorithm>

#include "kernel/demand.h"
#include "kernel/schedule/nest.h"

namespace tenon::kernel {
namespace {

// Copies of a statement. Beyond this, compiling takes longer than anyone means it to.
constexpr int64_t kMostCopies = 2048;
// Of an integer in a vector. Wider ones would only spill, and far enough to strain the stack.
constexpr int kWidestLane = 256;

const char* obstacle_in(const Statement& statement, Symbol lane) {
  const auto varies = [&](const Dim& dim) { return dim.depends_on(lane); };
  if (const Loop* loop = statement.as<Loop>()) {
    if (loop->style == LoopStyle::Vector) return "another vectorized loop";
    if (loop->style == LoopStyle::Parallel) return "a parallel loop";
    if (varies(loop->begin) || varies(loop->end))
      return "a loop whose length differs from lane to lane";
  }
  if (statement.as<Guard>() && std::ranges::any_of(statement.as<Guard>()->nonnegative, varies)) {
    return "a tail that does not end in one run of lanes; split by a divisor, or do not fuse it";
  }
  if (statement.as<If>() || statement.as<While>() || statement.as<Bind>())
    return "control flow that depends on data; use select";
  return obstacle_to_vectors(statement.operands, lane);
}

void check(const Block& block, int64_t copies, const Loop* vector) {
  for (const Statement& statement : block) {
    if (const char* obstacle =
            vector != nullptr ? obstacle_in(statement, vector->symbol) : nullptr) {
      fail({}, "the vectorized loop {} of {} would hold {}", vector->name, vector->stage, obstacle);
    }
    const Loop* loop = statement.as<Loop>();
    int64_t own = loop != nullptr ? loop->unroll : 1;
    if (loop != nullptr && loop->style == LoopStyle::Unrolled) {
      if (!loop->most.is_constant())
        fail({}, "the unrolled loop {} of {} has no constant bound; split it first", loop->name,
             loop->stage);
      own = std::max<int64_t>(loop->most.offset(), 1);
    }
    if (own > kMostCopies / copies) {
      fail({}, "unrolling {} of {} would make more than {} copies of a statement", loop->name,
           loop->stage, kMostCopies);
    }
    check(statement.body, copies * own,
          loop != nullptr && loop->style == LoopStyle::Vector ? loop : vector);
    check(statement.otherwise, copies * own, vector);
  }
}

}  // namespace

const char* obstacle_to_vectors(const Exprs& operands, Symbol lane) {
  const Demands demands = find_demands(operands);
  for (const Expr& x : in_order(operands)) {
    if (!x->type.is_float() &&
        std::min(x->needed_type().bits, demands.at(x.get()) + x->type.fraction) > kWidestLane) {
      return "a number of more than 256 bits";
    }
    if (x->op != Op::Fold) continue;
    for (const Dim& end : x->dims) {
      for (const Symbol symbol : end.symbols()) {
        if (symbol == lane ||
            (symbol.kind == Symbol::Axis && info(symbol).role == SymbolInfo::Data))
          return "a reduction whose length may differ from lane to lane";
      }
    }
  }
  return nullptr;
}

void check_loops(const Nest& nest) {
  for (const Phase& phase : nest.phases) {
    check(phase.body, 1, nullptr);
    for (const Allocate& memory : nest.temporaries) {
      for (const Expr& x :
           memory.panels ? accesses_of(all_operands(phase.body), memory.array->id) : Exprs()) {
        if (x->op == Op::Whole)
          fail({}, "{} passes all of {} to a host function", phase.name, memory.array->name);
      }
    }
  }
}

}  // namespace tenon::kernel
