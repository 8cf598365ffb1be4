#include "kernel/demand.h"

#include <algorithm>
#include <ranges>

namespace tenon::kernel {
namespace {

int demand_on(const Node& node, size_t operand, int own) {
  const Node& x = *node.operands[operand].get();
  if (node.op == Op::Pick) return own;
  if (node.type.is_float() || node.type.is_bool() || x.type.is_float()) return kAllBits;
  const std::optional<int64_t> amount = node.operands.back().constant();
  switch (node.op) {
    case Op::Multiply: return own + node.operands[1 - operand]->type.fraction;
    case Op::ShiftLeft: return operand == 0 ? own : kAllBits;
    case Op::ShiftRight:
    case Op::Bits:
      if (operand > 0 || !amount) return kAllBits;
      return own + static_cast<int>(std::min<int64_t>(*amount, kAllBits));
    case Op::Select:
    case Op::Let:
    case Op::Then: return operand == 0 ? kAllBits : own;
    case Op::Reinterpret: return own + node.type.fraction;
    default: return is_modular(node) ? own : kAllBits;
  }
}

}  // namespace

bool is_modular(const Node& node) {
  switch (node.op) {
    case Op::Cast:
      return node.type.overflow == OverflowMode::Wrap &&
             (node.type.rounding != RoundingMode::Zero ||
              node.type.fraction >= node.operands[0]->type.fraction) &&
             !node.operands[0]->type.is_float();
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Negate:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Not: return true;
    default: return false;
  }
}

Demands find_demands(const Exprs& roots, int (*round_up)(int)) {
  Demands demands;
  for (const Expr& root : roots) demands[root.get()] = kAllBits;
  const Exprs order = in_order(roots);
  for (const Expr& x : std::views::reverse(order)) {
    // The type's own width is enough too, since extending its bits gives the rest.
    int own = demands[x.get()];
    if (!x->type.is_float() && x->op != Op::Reduce && x->op != Op::Fold) {
      own = std::min(own, round_up != nullptr ? x->needed_type().bits : x->type.integer_bits());
      if (round_up != nullptr) own = demands[x.get()] = round_up(own);
    }
    for (size_t i = 0; i < x->operands.size(); ++i) {
      int& demand = demands[x->operands[i].get()];
      demand = std::clamp(demand_on(*x.get(), i, own), demand, kAllBits);
    }
  }
  return demands;
}

}  // namespace tenon::kernel
