#include "kernel/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "kernel/bounds_check.h"
#include "runtime/abi/float_mode.h"

namespace tenon::kernel {
namespace {

// A Dim is evaluated in 64 bits, and every proof pays for its size.
constexpr Int128 kLargestIndex = Int128{1} << 61;
constexpr int64_t kMostIndexAtoms = 48;

// A shift by data widens by the most that its amount can be; beyond this, by one word.
constexpr int64_t kLongestExactShift = 4200;

bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }
bool is_bitwise(Op op) { return op >= Op::And && op <= Op::BitLength; }

// Makes the operands floats of one type, or else all exact. A literal decides nothing.
void unify(std::span<Expr> operands) {
  std::optional<Type> floating;
  bool has_fraction = false;
  bool has_literal = false;
  for (const Expr& x : operands) {
    has_literal |= x->op == Op::Literal;
    has_fraction |= x->type.fraction > 0;
    if (x->type.is_float() && x->op != Op::Literal) {
      floating = common_type(x->type, floating.value_or(x->type));
    }
  }
  if (!floating && has_literal && !has_fraction) floating = Float(32);
  for (Expr& x : operands) {
    if (floating) x = convert(x, *floating);
    if (x->op != Op::Literal) continue;
    const Expr exact = exact_constant(x->real);
    x = make_node({.op = Op::Cast,
                   .type = exact->type,
                   .operands = {x},
                   .range = exact->range,
                   .is_implicit = true});
  }
}

int64_t longest_shift(const Expr& amount) {
  const Range& range = amount->range;
  if (amount.constant() && range.low < 0)
    fail({}, "a shift is by {}, which is negative", *amount.constant());
  const bool is_exact = amount.constant() || (range.is_known && range.high <= kLongestExactShift);
  return is_exact ? static_cast<int64_t>(std::clamp<Int128>(range.high, 0, INT32_MAX)) : 64;
}

Type exact_result(Op op, const Exprs& x) {
  const Type& a = x[op == Op::Select]->type;
  const Type& b = x.back()->type;
  const bool is_signed = a.is_signed() || b.is_signed();
  const auto common = [&](int more, bool needs_sign) {
    const Type both = common_type(a, b);
    return exact_type(is_signed || needs_sign, both.integer_bits() + more, both.fraction);
  };
  const auto quotient = [&](int whole, int fraction) {
    return exact_type(is_signed, whole + b.fraction + b.is_signed(), fraction);
  };
  switch (op) {
    case Op::Add: return common(1, false);
    case Op::Subtract:
    case Op::Negate: return common(1, true);
    case Op::Multiply:
      return exact_type(is_signed, a.integer_bits() + b.integer_bits(), a.fraction + b.fraction);
    case Op::Divide: return quotient(a.integer_bits(), a.fraction);
    case Op::FloorDivide: return quotient(std::max(a.integer_bits(), 1), 0);
    case Op::Remainder:
    case Op::Modulo: return common(0, false);
    case Op::Abs: return exact_type(false, a.integer_bits(), a.fraction);
    case Op::ShiftLeft:
      return exact_type(a.is_signed(), a.integer_bits() + longest_shift(x[1]), a.fraction);
    case Op::ShiftRight:
      longest_shift(x[1]);
      return exact_type(a.is_signed(), a.integer_bits(), a.fraction);
    case Op::CountOnes:
    case Op::BitLength: return Range(0, a.bits).type();
    default: return common_type(a, b);
  }
}

Range exact_range(Op op, const Exprs& x, const Type& type) {
  const auto aligned = [&](const Expr& y) {
    return shifted(y->range, type.fraction - y->type.fraction);
  };
  const Range a = aligned(x[op == Op::Select]);
  const Range b = aligned(x.back());
  const Range& last = x.back()->range;
  const bool is_positive = last.is_known && last.low > 0;
  const bool are_known = a.is_known && b.is_known;
  const bool are_whole = x[0]->type.fraction == 0 && x.back()->type.fraction == 0;
  const Range zero(0, 0);
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a + -b;
    case Op::Negate: return -a;
    case Op::Multiply: return x[0]->range * last;
    case Op::Divide:
    case Op::FloorDivide:
      if (!are_known || !is_positive || !are_whole) return {};
      return hull({a.low / b.low - (a.low < 0), a.high / b.low}, zero);
    case Op::Modulo: return is_positive && b.is_known ? Range(0, b.high - 1) : Range();
    case Op::Remainder:
      return is_positive && b.is_known ? Range(a.may_be_negative() ? 1 - b.high : 0, b.high - 1)
                                       : Range();
    case Op::Abs: return a.is_known ? Range(0, std::max(a.high, -a.low)) : a;
    case Op::Minimum:
      return are_known ? Range(std::min(a.low, b.low), std::min(a.high, b.high)) : Range();
    case Op::Maximum:
      return are_known ? Range(std::max(a.low, b.low), std::max(a.high, b.high)) : Range();
    case Op::Select: return hull(a, b);
    case Op::And:
      if (!a.may_be_negative()) return {0, b.may_be_negative() ? a.high : std::min(a.high, b.high)};
      return b.may_be_negative() ? Range() : Range(0, b.high);
    case Op::Or:
    case Op::Xor: return are_known ? Range(hull(a, b).type()) : Range();
    case Op::ShiftLeft:
      if (!last.is_known || last.high > longest_shift(x[1])) return {};
      return hull(shifted(a, longest_shift(x[1])),
                  x[1].constant() ? shifted(a, *x[1].constant()) : hull(a, zero));
    case Op::ShiftRight: return x[1].constant() ? shifted(a, -*x[1].constant()) : hull(a, zero);
    case Op::CountOnes:
    case Op::BitLength: return {0, x[0]->type.bits};
    default: return {};
  }
}

std::optional<Dim> index_result(Op op, const Exprs& x) {
  const Dim& a = x[0]->dims[0];
  const Dim& b = x.back()->dims[0];
  const Range& last = x.back()->range;
  // A divisor that may be 0 folds too if it is a size: a loop that divides by it is then empty.
  const bool divides =
      last.low > 0 || (last.low == 0 && b.symbol() && b.symbol()->kind == Symbol::Size);
  const bool is_short = b.is_constant() && b.offset() < 60;
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Negate: return -a;
    case Op::Abs: return max(a, -a);
    case Op::Minimum: return min(a, b);
    case Op::Maximum: return max(a, b);
    case Op::Divide:
      if (x[0]->range.low < 0) return std::nullopt;
      [[fallthrough]];
    case Op::FloorDivide: return divides ? std::optional(floor_div(a, b)) : std::nullopt;
    case Op::Modulo: return divides ? std::optional(mod(a, b)) : std::nullopt;
    case Op::ShiftLeft:
      return is_short ? std::optional(a * (int64_t{1} << b.offset())) : std::nullopt;
    case Op::ShiftRight:
      return is_short ? std::optional(floor_div(a, int64_t{1} << b.offset())) : std::nullopt;
    case Op::Equal: return min(a - b, b - a);
    case Op::NotEqual: return negation(min(a - b, b - a));
    case Op::Less: return b - a - 1;
    case Op::LessEqual: return b - a;
    default: return std::nullopt;
  }
}

std::optional<Expr> fold(const Node& node) {
  const Exprs& x = node.operands;
  const auto all_are = [&](Op op) {
    return std::ranges::all_of(
        x, [&](const Expr& y) { return y->op == op && y->dims[0].complexity() < kMostIndexAtoms; });
  };
  if (all_are(Op::Holds)) {
    if (node.op == Op::Not) return holds(negation(x[0]->dims[0]));
    if (node.op == Op::And) return holds(min(x[0]->dims[0], x[1]->dims[0]));
    if (node.op == Op::Or) return holds(max(x[0]->dims[0], x[1]->dims[0]));
  }
  const Range small(-kLargestIndex, kLargestIndex);
  const auto is_small = [&](const Expr& y) { return y->range.is_within(small); };
  if (!all_are(Op::Index) || !std::ranges::all_of(x, is_small) || node.op == Op::Select) return {};
  const Range range = node.range.is_known ? node.range : Range(node.type);
  if (!range.is_within(small) && node.op != Op::Modulo && node.op != Op::FloorDivide) return {};
  const std::optional<Dim> dim = index_result(node.op, x);
  if (!dim || dim->complexity() > kMostIndexAtoms) return std::nullopt;
  if (is_comparison(node.op)) return holds(*dim);
  return index_expr(*dim, node.type,
                    range.is_within(small) ? range : hull(x[0]->range, hull(x[1]->range, {0, 0})));
}

}  // namespace

Expr convert(const Expr& x, const Type& type) {
  if (x->type == type && x->op != Op::Literal) return x;
  return make_node({.op = Op::Cast, .type = type, .operands = {x}, .is_implicit = true});
}

Expr apply(Op op, Exprs operands) {
  if (op == Op::Select) operands[0] = truth(operands[0]);
  for (const Expr& x : operands) {
    if (x->op == Op::Text || x->op == Op::Whole) fail({}, "only a number can be an operand");
    if (is_bitwise(op) && x->type.is_float()) {
      fail({}, "an operand of a bitwise operation is {}, expected an integer or fixed point",
           x->type);
    }
  }
  if ((op == Op::ShiftLeft || op == Op::ShiftRight) && operands[1]->type.fraction > 0) {
    fail({}, "a shift is by a {}, expected an integer", operands[1]->type);
  }
  unify(std::span(operands).subspan(op == Op::Select));
  Node node = {.op = op, .type = operands.back()->type, .operands = std::move(operands)};
  if (is_comparison(op)) {
    node.type = Bool();
  } else if (!node.type.is_float()) {
    node.type = exact_result(op, node.operands);
    node.range = exact_range(op, node.operands, node.type);
  }
  if (op == Op::Select) examine_select(node);
  if (std::optional<Expr> folded = fold(node)) return *folded;
  return make_node(std::move(node));
}

Expr cast(const Type& dtype, const Expr& x) {
  if (x->op == Op::Text || x->op == Op::Whole) fail({}, "only a number can be cast");
  if (dtype.is_bool()) return truth(x);
  Node node = {.op = Op::Cast, .type = dtype, .operands = {x}};
  if (!x->type.is_float() &&
      (dtype.fraction >= x->type.fraction || dtype.rounding == RoundingMode::Truncate)) {
    node.range = shifted(x->range, dtype.fraction - x->type.fraction);
  }
  if (x->op == Op::Index && dtype.fraction == 0 && x->range.fits(dtype)) {
    return index_expr(x->dims[0], dtype, x->range);
  }
  return make_node(std::move(node));
}

Expr reinterpret(const Type& dtype, const Expr& x) {
  Expr given = settled(x);
  if (given->type.bits != dtype.bits) fail({}, "{} and {} differ in width", given->type, dtype);
  if (given->type == dtype) return given;
  return make_node(
      {.op = Op::Reinterpret, .type = dtype, .operands = {given}, .range = given->range});
}

Expr math(const std::string& name, const Exprs& operands) {
  const std::optional<ScalarOp> op = parse_scalar_op(name);
  if (!op || info(*op).operands != ScalarOpInfo::Float)
    fail({}, "there is no math function {}", name);
  if (operands.size() != info(*op).arity) {
    fail({}, "{} takes {} operands, and was given {}", name, info(*op).arity, operands.size());
  }
  Exprs floats = operands;
  for (Expr& x : floats) {
    const bool is_wide = x->type.fraction > 0 ? x->type.bits > 24 : x->needed_type().bits > 32;
    const auto is_typed_float = [](const Expr& y) {
      return y->type.is_float() && y->op != Op::Literal;
    };
    if (x->type.is_float() || std::ranges::any_of(operands, is_typed_float)) continue;
    x = convert(x, Float(is_wide ? 64 : 32));
  }
  unify(floats);
  return make_node({.op = Op::Math, .type = floats[0]->type, .operands = floats, .scalar = *op});
}

Expr infer_again(const Node& node) {
  Exprs x = node.operands;
  for (Expr& operand : x) {
    if (operand->is_implicit) operand = Expr(operand->operands[0]);
  }
  if (node.op == Op::Cast && !node.is_implicit) return cast(node.type, x[0]);
  if (node.op == Op::Reinterpret) return reinterpret(node.type, x[0]);
  if (node.op == Op::Math) return math(std::string(info(node.scalar).name), x);
  if (node.op == Op::Bits) return bits(x[0], x[1], node.type.bits);
  if (node.op >= Op::Add && node.op < Op::Select) return apply(node.op, x);
  Node same = node;
  if (node.op == Op::Select) {
    same = *apply(Op::Select, x).get();
    same.is_lazy |= node.is_lazy;
  } else if (node.op == Op::Let || node.op == Op::Then) {
    same.type = x[1]->type;
    same.range = x[1]->range;
  }
  return make_node(std::move(same));
}

Expr truth(const Expr& x) { return x->type.is_bool() ? x : apply(Op::NotEqual, {x, 0}); }

Expr settled(const Expr& x) { return x->op == Op::Literal ? convert(x, Float(32)) : x; }

Expr exact_constant(double value) {
  const runtime::DefaultFloatMode float_mode;  // a kernel is written on its author's thread
  if (!std::isfinite(value)) fail({}, "{} has no fixed-point value", value);
  int exponent = 0;
  auto mantissa = static_cast<int64_t>(std::ldexp(std::frexp(value, &exponent), 53));
  if (mantissa == 0) return 0;
  const int zeros = std::countr_zero(static_cast<uint64_t>(mantissa));
  const Expr odd = mantissa >> zeros;
  exponent += zeros - 53;
  if (exponent >= 0) return odd << exponent;
  const Type type = exact_type(value < 0, std::max(odd->type.bits + exponent, 0), -exponent);
  return reinterpret(type, cast(raw(type), odd));
}

Expr raw_bits(const Expr& x) { return reinterpret(raw(settled(x)->type), x); }

Expr power_of_two(int64_t exponent) { return Expr(1) << exponent; }

}  // namespace tenon::kernel
