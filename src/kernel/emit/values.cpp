#include "kernel/emit/values.h"

#include <algorithm>

#include "kernel/desugar.h"

namespace tenon::kernel {
namespace {

using loops::Value;

constexpr int kWidestOperation = 8448;  // a product of four of the widest tensors, and some sums
// Of one function. Sides of selects and unrolled loops copy expressions, and the copies multiply.
constexpr size_t kMostValues = 2'000'000;

ScalarOp scalar_op(const Node& node) {
  // clang-format off
#define TENON_SAME(name) {Op::name, ScalarOp::name}
  static const std::map<Op, ScalarOp> kOps = {
      TENON_SAME(Add),     TENON_SAME(Subtract),  TENON_SAME(Multiply),    TENON_SAME(Divide),
      TENON_SAME(Negate),  TENON_SAME(Remainder), TENON_SAME(MultiplyAdd), TENON_SAME(Abs),
      TENON_SAME(Minimum), TENON_SAME(Maximum),   TENON_SAME(And),         TENON_SAME(Or),
      TENON_SAME(Xor),     TENON_SAME(Not),       TENON_SAME(Equal),       TENON_SAME(NotEqual),
      TENON_SAME(Less),    TENON_SAME(LessEqual), TENON_SAME(Select),
  };
#undef TENON_SAME
  // clang-format on
  return node.op == Op::Math ? node.scalar : kOps.at(node.op);
}

}  // namespace

NarrowedOperands::NarrowedOperands(const Exprs& operands)
    : roots(desugar(operands)), widths(find_demands(roots, machine_width)) {
  for (const Expr& x : in_order(roots)) {
    if (!is_integer(x->type) || widths.at(x.get()) <= kWidestOperation) continue;
    fail({},
         "an operation needs {} bits, and the limit is {}; cast a part of it to a narrower type",
         widths.at(x.get()), kWidestOperation);
  }
}

void ValueEmitter::scoped(const std::function<void()>& body) {
  const size_t count = known_order_.size();
  const std::optional<Value> mask = mask_;
  body();
  mask_ = mask;
  for (; known_order_.size() > count; known_order_.pop_back()) known_.erase(known_order_.back());
}

void ValueEmitter::remember(const Node& node, std::vector<Number> numbers) {
  known_[&node] = std::move(numbers);
  known_order_.push_back(&node);
}

Number ValueEmitter::emit(const Expr& x) {
  if (const auto found = known_.find(x.get()); found != known_.end()) return found->second[0];
  if (b_.function().value_types.size() > kMostValues)
    fail({}, "the kernel is too large to compile; unroll or inline less");
  Number result = compute(*x.get());
  if (is_integer(x->type))
    result = integers_.resize(result, widths_.at(x.get()), x->needed_type().is_signed());
  remember(*x.get(), {result});
  return result;
}

Number ValueEmitter::as(const Expr& x, const Node& user) {
  return is_integer(user.type)
             ? integers_.resize(emit(x), widths_.at(&user), user.needed_type().is_signed())
             : emit(x);
}

std::vector<Number> ValueEmitter::exactly(const Exprs& operands, const Type& also) {
  Type common = also;
  for (const Expr& x : operands) common = common_type(common, x->needed_type());
  std::vector<Number> numbers;
  for (const Expr& x : operands)
    numbers.push_back(integers_.resize(emit(x), machine_width(common.bits), common.is_signed()));
  return numbers;
}

Value ValueEmitter::truth_of(const Dim& condition) {
  Value all = b_.constant(Scalar::from_int(kBool, 1));
  for (const Dim& part : conjuncts(b_.facts().simplify(condition))) {
    if (b_.facts().proves_nonnegative(part)) continue;
    const Interval values = b_.facts().interval(part);
    const ElementType type = Range(values.low, values.high).fits(Int(32)) ? kI32 : kI64;
    all = b_.compute(ScalarOp::And,
                     {all, b_.compute(ScalarOp::LessEqual,
                                      {b_.index_value(0, type), b_.index_value(part, type)})});
  }
  return all;
}

Number ValueEmitter::compute(const Node& node) {
  const Exprs& x = node.operands;
  switch (node.op) {
    case Op::Index: {
      const bool is_signed = node.needed_type().is_signed();
      const int bits = std::min(widths_.at(&node), 64);
      return {{b_.index_value(w_.dim(node.dims[0]),
                              is_signed ? signed_integer(bits) : unsigned_integer(bits))},
              is_signed};
    }
    case Op::Holds: return {{truth_of(w_.dim(node.dims[0]))}};
    case Op::Literal:
      return {{b_.constant(Scalar::from_double(storage_of(node.type).element, node.real))}};
    case Op::Load: return w_.load(node, widths_.at(&node), mask_.has_value());
    case Op::Let: bind(node); return emit(x[1]);
    case Op::Then: emit(x[0]); return emit(x[1]);
    case Op::Cast:
    case Op::Reinterpret: return convert(node);
    case Op::Pick: return fold(*x[0].get(), node.number);
    case Op::Call: return call(node);
    case Op::Select:
      return node.is_lazy ? choose_lazily(node)
                          : integers_.select(emit(x[0]).value(), as(x[1], node), as(x[2], node));
    default: break;
  }
  const auto is_bool = [](const Expr& operand) { return operand->type.is_bool(); };
  if (!x[0]->type.is_float() && !(node.type.is_bool() && std::ranges::all_of(x, is_bool)))
    return compute_integer(node);
  std::vector<Value> operands;
  for (const Expr& operand : x) operands.push_back(emit(operand).value());
  return {{b_.compute(scalar_op(node), std::move(operands))}};
}

Number ValueEmitter::compute_integer(const Node& node) {
  const Exprs& x = node.operands;
  if (node.op == Op::ShiftLeft || node.op == Op::ShiftRight) return shift(node);
  if (node.op == Op::CountOnes || node.op == Op::BitLength) {
    const int bits = x[0]->range.may_be_negative() ? x[0]->type.bits : x[0]->needed_type().bits;
    const Number own =
        integers_.wrap(integers_.resize(emit(x[0]), machine_width(bits), false), bits, false);
    return {{node.op == Op::CountOnes ? integers_.count_ones(own) : integers_.bit_length(own)}};
  }
  if (node.op == Op::Not)
    return integers_.wrap(integers_.compute(ScalarOp::Not, as(x[0], node)), node.type.bits,
                          node.type.is_signed());
  std::vector<Number> operands;
  if (is_modular(node)) {
    for (const Expr& operand : x) operands.push_back(as(operand, node));
  } else {
    operands = exactly(x, node.op == Op::Divide ? node.needed_type() : x[0]->needed_type());
  }
  if (node.type.is_bool()) return {{integers_.compare(scalar_op(node), operands[0], operands[1])}};
  if (operands.size() == 2) return integers_.compute(scalar_op(node), operands[0], operands[1]);
  // The size of the lowest value needs the sign's bit.
  const Number result = integers_.compute(scalar_op(node), operands[0]);
  return node.op == Op::Abs ? integers_.resize(result, integers_.width(result), false) : result;
}

Number ValueEmitter::shift(const Node& node) {
  const bool is_left = node.op == Op::ShiftLeft;
  const Expr& amount = node.operands[1];
  Number x = is_left ? as(node.operands[0], node) : emit(node.operands[0]);
  if (!is_left && node.operands[0]->type.is_bool()) x = integers_.resize(x, 8, false);
  if (amount.constant())
    return integers_.shift(x, is_left ? *amount.constant() : -*amount.constant());
  // Read as unsigned, a negative amount shifts everything out, like a large one.
  const int bits = machine_width(std::max(amount->needed_type().bits, 32));
  Number limited = integers_.resize(emit(amount), bits, false);
  if (!amount->range.is_within(Range(0, integers_.width(x)))) {
    limited = integers_.compute(
        ScalarOp::Minimum, limited,
        integers_.resize({{b_.index_value(integers_.width(x), kU32)}}, bits, false));
  }
  const Number result = integers_.shift(x, integers_.resize(limited, 32, false).value(), is_left);
  return is_left ? integers_.wrap(result, node.type.bits, node.type.is_signed()) : result;
}

Number ValueEmitter::convert(const Node& node) {
  const Expr& x = node.operands[0];
  const ElementType to = storage_of(node.type).element;
  if (node.op == Op::Reinterpret)
    return {{b_.bitcast(w_.in_machine_type(emit(x), x->type).value(), to)}, node.type.is_signed()};
  if (x->type.is_float()) return {{b_.convert(emit(x).value(), to)}, node.type.is_signed()};
  if (node.type.is_float()) {
    // Processors convert signed integers of 32 or 64 bits fastest.
    const Type wanted = x->range.fits(Int(32))   ? Int(32)
                        : x->range.fits(Int(64)) ? Int(64)
                                                 : UInt(64);
    return {{b_.convert(w_.in_machine_type(emit(x), wanted).value(), to)}};
  }
  return x->range.fits(node.type)
             ? as(x, node)
             : integers_.wrap(as(x, node), node.type.bits, node.type.is_signed());
}

Value ValueEmitter::wanted_lanes() {
  return mask_ ? b_.compute(ScalarOp::And, {*mask_, w_.active_mask()}) : w_.active_mask();
}

void ValueEmitter::bind(const Node& let) {
  const Expr& x = let.operands[0];
  const Dim low = w_.dim(let.dims[0]);
  const Dim end = w_.dim(let.dims[1]);
  Number value = emit(x);
  if (x->type.is_bool()) value = integers_.resize(value, 8, false);
  if (value.is_wide()) {
    const auto limit = [&](int64_t n) {
      return integers_.resize({{b_.index_value(n)}, true}, integers_.width(value), value.is_signed);
    };
    value = integers_.compute(ScalarOp::Minimum, value, limit(INT64_MAX));
    if (value.is_signed) value = integers_.compute(ScalarOp::Maximum, value, limit(INT64_MIN));
    value = integers_.resize(value, 64, true);
  }
  if (!let.text.empty() && !(end.is_constant() && x->range.is_within(Range(0, end.offset() - 1)))) {
    const Value strays = b_.compute(ScalarOp::LessEqual,
                                    {b_.index_value(end, kU64), b_.convert(value.value(), kU64)});
    b_.branch(b_.any_lane(b_.compute(ScalarOp::And, {strays, wanted_lanes()})),
              [&] { b_.append(loops::Check{{-1}, let.text}); });
  }
  w_.symbols[let.bound[0]] = b_.bind_index(value.value(), low, end - 1);
}

const Node& ValueEmitter::locate(const Expr& place) {
  if (place->op != Op::Let) return *place.get();
  bind(*place.get());
  return locate(place->operands[1]);
}

}  // namespace tenon::kernel
