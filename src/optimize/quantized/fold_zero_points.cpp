#include "optimize/quantized/fold_zero_points.h"

#include <algorithm>

#include "graph/indexing.h"
#include "optimize/quantized/bytes.h"

namespace tenon::optimize {
namespace {

using namespace graph;
using enum ScalarOp;

// The product, a bias, and the shares of two zero points and two sign bits, with room to spare.
constexpr size_t kMostIntegerTerms = 12;
constexpr int kDeepestIntegerSum = 16;

// An i32 tensor as a sum of multiples of others, which wraps as it does.
class IntegerSum {
 public:
  IntegerSum(Rewriter& r, const Op& op) : r_(r), shape_(r.shape(op.results[0])) {
    add_operands(op, own_index(shape_), 1, kDeepestIntegerSum);
  }

  bool is_worth_rebuilding() const {
    const auto is_fixed = [&](const Term& term) { return r_.binding(term.tensor).is_fixed(); };
    const Op* first = r_.definition_as<Dot>(terms_[0].tensor);
    return first && is_byte(r_.element(first->operands[0])) && terms_.size() <= kMostIntegerTerms &&
           (count_ > terms_.size() || std::ranges::count_if(terms_, is_fixed) > 1);
  }

  Value build(ValueMap<bool>& is_folded) {
    std::optional<Value> varying, fixed;
    for (const auto& [tensor, index, times] : terms_) {
      if (times == 0) continue;
      const Value term = r_.compute(
          Multiply, {r_.view(tensor, shape_, index), r_.splat(Scalar::from_bits(kI32, times))});
      std::optional<Value>& sum = r_.binding(tensor).is_fixed() ? fixed : varying;
      sum = sum ? r_.compute(Add, {*sum, term}) : term;
      is_folded[*sum] = true;
    }
    if (!fixed) return varying ? *varying : r_.splat({kI32}, shape_);
    if (!varying) return *fixed;
    const Value whole = r_.compute(Add, {*varying, *fixed});
    is_folded[whole] = true;
    return whole;
  }

 private:
  struct Term {
    Value tensor;
    Index index;
    uint32_t times;
  };

  void add_operands(const Op& op, const Index& index, uint32_t times, int budget) {
    add(op.operands[0], index, times, budget - 1);
    add(op.operands[1], index, op.is(Add) ? times : -times, budget - 1);
  }

  void add(Value tensor, const Index& index, uint32_t times, int budget) {
    const Op* op = budget > 0 && count_ < 2 * kMostIntegerTerms ? r_.definition(tensor) : nullptr;
    if (op && op->is<View>())
      return add(op->operands[0], apply_map(op->as<View>()->source, index), times, budget - 1);
    if (op && (op->is(Add) || op->is(Subtract))) return add_operands(*op, index, times, budget);
    if (const auto multiple = op ? match_with_number(r_, tensor, Multiply) : std::nullopt) {
      const auto number = static_cast<uint32_t>(static_cast<int64_t>(multiple->number));
      return add(multiple->x, index, times * number, budget - 1);
    }
    ++count_;
    const auto like = std::ranges::find_if(
        terms_, [&](const Term& term) { return term.tensor == tensor && term.index == index; });
    if (like == terms_.end()) return terms_.push_back({tensor, index, times});
    like->times += times;
  }

  Rewriter& r_;
  Shape shape_;
  std::vector<Term> terms_;
  size_t count_ = 0;  // of terms before like ones are merged
};

}  // namespace

void fold_zero_points(Module& module) {
  rewrite_quantized(
      module, [is_folded = ValueMap<bool>()](Rewriter& r, const Op& op) mutable -> Replacement {
        if (!(op.is(Add) || op.is(Subtract)) || r.element(op.results[0]) != kI32 ||
            is_folded[op.results[0]])
          return std::nullopt;
        IntegerSum sum(r, op);
        if (!sum.is_worth_rebuilding()) return std::nullopt;
        return Values{sum.build(is_folded)};
      });
}

}  // namespace tenon::optimize
