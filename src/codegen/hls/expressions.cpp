#include "codegen/hls/expressions.h"

#include <algorithm>
#include <cmath>

#include "kernel/constants.h"
#include "kernel/desugar.h"
#include "support/scalar.h"

namespace tenon::kernel::hls {
namespace {

constexpr size_t kLongestExpression = 160;

Type without_modes(const Type& type) {
  return type.is_float() || type.is_bool()
             ? type
             : exact_type(type.is_signed(), type.integer_bits(), type.fraction);
}

// What the headers lack, or define otherwise than we do.
bool needs_expanding(const Node& node) {
  if (node.op < Op::Cast || node.op > Op::Select) return false;
  const Type& from = node.operands[0]->type;
  if (node.op == Op::Cast && node.operands[0]->op == Op::Literal)
    return !node.type.is_float() && node.type.bits > 64;
  if (node.op == Op::Cast && from.is_float() != node.type.is_float()) {
    if (!from.is_float()) return from.fraction > 0 || node.operands[0]->needed_type().bits > 64;
    return node.type != exact_type(node.type.is_signed(), storage_of(node.type).element.bits) ||
           node.type.bits > 64;
  }
  if (node.op == Op::Bits) return from.is_float() || !node.operands[1].constant();
  const bool has_fraction = from.fraction > 0 || node.operands.back()->type.fraction > 0;
  return node.op == Op::FloorDivide || node.op == Op::Modulo ||
         (has_fraction &&
          (node.op == Op::Divide || (node.op >= Op::And && node.op <= Op::BitLength)));
}

std::string real_literal(double value, const Type& type) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value > 0 ? "INFINITY" : "-INFINITY";
  std::string text =
      type == Float(32) ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return type == Float(32) ? text + "f" : text;
}

const char* math_name(ScalarOp op) {
  static const std::map<ScalarOp, const char*> kRenamed = {{ScalarOp::CopySign, "copysign"},
                                                           {ScalarOp::RoundEven, "nearbyint"},
                                                           {ScalarOp::RoundAway, "round"},
                                                           {ScalarOp::Power, "pow"}};
  return kRenamed.contains(op) ? kRenamed.at(op) : info(op).name.data();
}

}  // namespace

std::string literal(const Type& type, uint64_t stored) {
  if (type.is_bool()) return stored != 0 ? "true" : "false";
  if (type.is_float())
    return real_literal(Scalar::from_bits(storage_of(type).element, stored).to_double(), type);
  const auto value = static_cast<int64_t>(stored);
  const bool is_huge = value < 0 && !type.is_signed();
  std::string bits = is_huge              ? fmt::format("{}ull", stored)
                     : value == INT64_MIN ? "(-9223372036854775807ll - 1)"
                                          : std::to_string(value);
  if (type.fraction == 0) return bits;
  const auto rounded = static_cast<double>(value);
  if (!is_huge && std::abs(rounded) < 0x1p53)
    return real_literal(std::ldexp(rounded, -type.fraction), Float(64));
  return fmt::format("from_bits<{}>({}({}))", cpp_type(type), cpp_type(raw(type)), bits);
}

ExpressionWriter::ExpressionWriter(Code& code, const Exprs& operands) : code_(code) {
  roots_ = rewrite(operands, [](const Expr&, const Node& node) {
    return needs_expanding(node) ? std::optional(expand(node)) : std::nullopt;
  });
  demands_ = find_demands(roots_);
  for (const Expr& x : in_order(roots_)) {
    for (const Expr& each : x->operands) ++uses_[each.get()];
  }
}

void ExpressionWriter::scoped(const std::string& head, const std::function<void()>& body,
                              const std::string& tail) {
  const auto outer = known_;
  code_.block(head, body, tail);
  known_ = outer;
}

std::string ExpressionWriter::variable(const Type& type, const std::string& wish,
                                       const std::string& initial, bool is_constant) {
  std::string name = code_.claim(wish);
  code_.line(fmt::format("{}{} {}{};", is_constant ? "const " : "", code_.type(without_modes(type)),
                         name, initial.empty() ? "" : " = " + initial));
  return name;
}

ExpressionWriter::Text ExpressionWriter::write(const Expr& x) {
  if (known_.contains(x.get())) return known_.at(x.get())[0];
  Text result = compose(*x.get());
  const bool is_leaf = x->operands.empty() ||
                       (x->op == Op::Cast && x->operands[0]->operands.empty()) || x->op == Op::Pick;
  if (!is_leaf && (uses_[x.get()] > 1 || result.text.size() > kLongestExpression))
    result = {variable(x->type, "t", result.text)};
  known_[x.get()] = {result};
  return result;
}

std::string ExpressionWriter::held(const Expr& x) {
  std::string text = value(x);
  const bool is_name =
      std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  if (is_name && write(x).is_typed && x->op != Op::Load) return text;
  return (known_[x.get()] = {{variable(x->type, "t", text)}})[0].text;
}

std::string ExpressionWriter::enclosed(const Expr& x) {
  const Text own = write(x);
  return own.is_typed ? own.text : "(" + own.text + ")";
}

std::string ExpressionWriter::as(const Type& type, const Expr& x) {
  const Text own = write(x);
  if (own.is_typed && x->type == type) return own.text;
  return fmt::format("{}({})", code_.type(type), own.text);
}

// Two C++ integers would wrap, where an ap type and an integer do not.
std::string ExpressionWriter::operand(const Expr& x, const Expr& other) {
  const bool is_native = x->op == Op::Index || x->type.is_bool();
  if (!is_native) return enclosed(x);
  const bool meets_ap = other->op != Op::Index && !other->type.is_bool() && write(other).is_typed;
  const bool is_small = x.constant() && x->range.is_within({0, INT32_MAX});
  return is_small && meets_ap ? value(x)
                              : fmt::format("{}({})", code_.type(x->needed_type()), value(x));
}

std::string ExpressionWriter::element(const Node& load) const {
  std::string text = code_.design.name(*load.array);
  for (const Dim& position : code_.memories.at(load.array->id).locate(load.dims))
    text += "[" + code_.index(position) + "]";
  return text;
}

std::string ExpressionWriter::place(const Expr& x) {
  if (x->op != Op::Let) return element(*x.get());
  bind(*x.get());
  return place(x->operands[1]);
}

void ExpressionWriter::bind(const Node& let) {
  const Expr& x = let.operands[0];
  const bool is_native = x->op == Op::Index || x->type.is_bool();
  const std::string initial = is_native ? value(x) : enclosed(x) + ".to_int64()";
  const std::string name = code_.spelling.symbols[let.bound[0]] = code_.claim("index");
  code_.line(fmt::format("const {} {} = {};", x->range.fits(Int(32)) ? "int" : "long long", name,
                         initial));
  if (!let.text.empty())
    code_.line(fmt::format("assert({0} >= 0 && {0} < {1});", name, code_.index(let.dims[1])));
  code_.facts.assume_in_range(let.bound[0], let.dims[0], let.dims[1]);
}

ExpressionWriter::Text ExpressionWriter::compose(const Node& node) {
  const Exprs& x = node.operands;
  switch (node.op) {
    case Op::Index:
      return {node.dims[0].is_constant() ? literal(Int(64), node.dims[0].offset())
                                         : code_.index(node.dims[0]),
              false};
    case Op::Holds: return {code_.condition(node.dims[0]), false};
    case Op::Literal:
      return {
          real_literal(Scalar::from_double(storage_of(node.type).element, node.real).to_double(),
                       node.type),
          false};
    case Op::Load:
      if (!code_.design.is_stream(*node.array)) return {element(node)};
      if (!stream_values_.contains(node.array->id)) {
        const std::string& name = code_.design.name(*node.array);
        stream_values_[node.array->id] = variable(node.type, name + "_value", name + ".read()");
      }
      return {stream_values_.at(node.array->id)};
    case Op::Let: bind(node); return write(x[1]);
    case Op::Then: return write(x[1]);
    case Op::Call: fail(node.location, "hardware cannot call the host function {}", node.text);
    case Op::Cast:
    case Op::Reinterpret: return convert(node);
    case Op::Select: return choose(node);
    case Op::Pick: return fold(*x[0].get(), node.number);
    default: return x[0]->type.is_float() ? compose_float(node) : compose_exact(node);
  }
}

ExpressionWriter::Text ExpressionWriter::compose_float(const Node& node) {
  std::vector<std::string> x;
  for (const Expr& each : node.operands)
    x.push_back(node.op != Op::Math ? enclosed(each) : value(each));
  if (const char* sign = infix_sign(node.op))
    return {fmt::format("{} {} {}", x[0], sign, x[1]), false};
  if (node.op == Op::Negate) return {"-" + x[0], false};
  if (node.op == Op::MultiplyAdd) return {fmt::format("{} * {} + {}", x[0], x[1], x[2]), false};
  if (node.op == Op::Math && node.scalar == ScalarOp::Rsqrt)
    return {fmt::format("1 / std::sqrt({})", x[0]), false};
  if (node.op == Op::Math && node.scalar == ScalarOp::Logistic)
    return {fmt::format("1 / (1 + std::exp(-({})))", x[0]), false};
  const std::string name = node.op == Op::Math      ? std::string("std::") + math_name(node.scalar)
                           : node.op == Op::Abs     ? "std::fabs"
                           : node.op == Op::Minimum ? "float_min"
                           : node.op == Op::Maximum ? "float_max"
                                                    : "std::fmod";
  return {fmt::format("{}({}{})", name, x[0], x.size() > 1 ? ", " + x[1] : "")};
}

ExpressionWriter::Text ExpressionWriter::compose_exact(const Node& node) {
  const Exprs& x = node.operands;
  const Expr& a = x[0];
  const Expr& b = x.back();
  const Type own = without_modes(node.type);
  const auto typed = [&](const std::string& text) {
    return Text{fmt::format("{}({})", code_.type(own), text)};
  };
  const auto infix = [&](const std::string& left, const std::string& right) {
    return fmt::format("{} {} {}", left, infix_sign(node.op), right);
  };
  const auto is_bool = [](const Expr& each) { return each->type.is_bool(); };
  const Type common = common_type(
      exact_type(a->type.is_signed(), a->type.integer_bits(), a->type.fraction), b->type);
  switch (node.op) {
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply: {
      const std::string left = operand(a, b);
      const std::string text = infix(left, operand(b, a));
      if (own.bits <= 64) return {text, false};
      code_.type(own);
      const Type needed = exact_type(
          own.is_signed(), std::min(own.integer_bits(), demands_.at(&node)), own.fraction);
      return {fmt::format("{}({})", code_.type(needed), text), needed == own};
    }
    case Op::Negate: return typed("-" + as(own, a));
    case Op::Abs: {
      const std::string value = held(a);
      return a->type.is_signed()
                 ? Text{fmt::format("{1} < 0 ? {0}(-{1}) : {0}({1})", code_.type(own), value),
                        false}
                 : typed(value);
    }
    case Op::Divide:
    case Op::Remainder: {
      const Type wide = exact_type(true, common.bits + 2);
      const bool may_be_zero = !b->range.is_known || (b->range.low <= 0 && b->range.high >= 0);
      const std::string when_zero =
          !may_be_zero ? ""
                       : fmt::format("{} == 0 ? {}({}) : ", held(b), code_.type(own),
                                     node.op == Op::Divide ? "0" : held(a));
      const std::string left = as(wide, a);
      return {when_zero + typed(fmt::format("{} {} {}", left, node.op == Op::Divide ? '/' : '%',
                                            as(wide, b)))
                              .text,
              !may_be_zero};
    }
    case Op::Minimum:
    case Op::Maximum: {
      held(a);
      held(b);
      return {fmt::format("{0} {2} {1} ? {0} : {1}", as(own, a), as(own, b),
                          node.op == Op::Minimum ? '<' : '>'),
              false};
    }
    case Op::Not: return own.is_bool() ? Text{"!" + enclosed(a), false} : typed("~" + as(own, a));
    case Op::ShiftLeft:
    case Op::ShiftRight: {
      const std::string left = as(own, a);
      if (b.constant())
        return typed(infix(left, std::to_string(std::min<int64_t>(*b.constant(), own.bits))));
      return {fmt::format("shift_{}({}, {})", node.op == Op::ShiftLeft ? "left" : "right", left,
                          as(raw(b->type), b))};
    }
    case Op::CountOnes:
    case Op::BitLength:
      return typed(fmt::format("{}({})", node.op == Op::CountOnes ? "count_ones" : "bit_length",
                               as(exact_type(false, a->type.bits), a)));
    case Op::Bits:
      return typed(fmt::format("{}.range({}, {})",
                               a->type.is_bool() ? as(UInt(1), a) : as(a->type, a),
                               *b.constant() + own.bits - 1, *b.constant()));
    default: break;
  }
  if (std::ranges::all_of(x, is_bool)) {
    const std::string left = enclosed(a);
    return {fmt::format("{} {} {}", left,
                        node.op == Op::And   ? "&&"
                        : node.op == Op::Or  ? "||"
                        : node.op == Op::Xor ? "!="
                                             : infix_sign(node.op),
                        enclosed(b)),
            false};
  }
  const std::string left = as(common, a);
  const bool is_plain_constant =
      own.is_bool() && b.constant() && b->range.is_within({0, INT32_MAX});
  const std::string text = infix(left, is_plain_constant ? value(b) : as(common, b));
  return own.is_bool() ? Text{text, false} : typed(text);
}

ExpressionWriter::Text ExpressionWriter::convert(const Node& node) {
  const Expr& x = node.operands[0];
  const std::string type = code_.type(node.type);
  const auto called = [](const std::string& name, const std::string& argument) {
    return Text{fmt::format("{}({})", name, argument)};
  };
  if (node.op == Op::Reinterpret) {
    const Type bits = exact_type(false, node.type.bits);
    const std::string word = node.type.bits == 32 ? "unsigned" : "unsigned long long";
    const std::string from =
        x->type.is_float()
            ? fmt::format("{}(bit_cast<{}>({}))", cpp_type(bits), word, as(x->type, x))
        : x->type.fraction > 0 ? fmt::format("{}({}.range())", cpp_type(bits), as(x->type, x))
                               : as(bits, x);
    if (node.type.is_float())
      return called("bit_cast<" + type + ">", fmt::format("({}){}.to_uint64()", word, from));
    return called(node.type.fraction > 0 ? "from_bits<" + type + ">" : type, from);
  }
  if (const std::optional<uint64_t> stored = stored_bits(x, node.type)) {
    return node.type.is_float() ? Text{literal(node.type, *stored), false}
                                : called(type, literal(node.type, *stored));
  }
  if (x->type.is_float())
    return called(node.type.is_float()
                      ? type
                      : fmt::format("float_to_int<{}, {}>", node.type.bits, node.type.is_signed()),
                  value(x));
  if (node.type.is_float()) {
    if (x->op == Op::Index || x->type.is_bool()) return called(type, value(x));
    return called(type, enclosed(x) + (x->range.fits(Int(64)) ? ".to_int64()" : ".to_uint64()"));
  }
  const bool is_native = x->op == Op::Index || x->type.is_bool();
  if (node.type.fraction > 0) return called(type, is_native ? as(raw(x->type), x) : value(x));
  if (x->type.fraction == 0 &&
      (node.type.overflow == OverflowMode::Wrap || x->range.fits(node.type)))
    return {as(without_modes(node.type), x)};
  // An ap_int would go toward zero, and has no modes.
  return called(type,
                called(ap_fixed_type(node.type), is_native ? as(raw(x->type), x) : value(x)).text +
                    ".range()");
}

ExpressionWriter::Text ExpressionWriter::choose(const Node& select) {
  const Exprs& x = select.operands;
  const Type type = without_modes(select.type);
  if (!select.is_lazy) {
    const std::string condition = enclosed(x[0]);
    const std::string first = as(type, x[1]);
    return {fmt::format("{} ? {} : {}", condition, first, as(type, x[2])), false};
  }
  const std::string condition = value(x[0]);
  for (const Expr& shared : certain_in_both(x[1], x[2])) write(shared);
  std::string result = variable(type, "chosen", "", false);
  scoped(
      "if (" + condition + ")", [&] { code_.line(fmt::format("{} = {};", result, value(x[1]))); },
      "} else {");
  scoped("", [&] { code_.line(fmt::format("{} = {};", result, value(x[2]))); });
  return {result};
}

ExpressionWriter::Text ExpressionWriter::fold(const Node& fold, int number) {
  if (known_.contains(&fold)) return known_.at(&fold)[number];
  const size_t count = fold.operands.size() / 3;
  std::vector<Text> totals;
  for (size_t k = 0; k < count; ++k)
    totals.push_back(
        {variable(fold.operands[k]->type, "total", value(fold.operands[count + k]), false)});
  const auto outer = known_;
  const std::function<void(size_t)> loop = [&](size_t depth) {
    if (depth < fold.bound.size()) {
      return code_.loop(fold.bound[depth], info(fold.bound[depth]).name, fold.dims[2 * depth],
                        fold.dims[2 * depth + 1], "", [&] { loop(depth + 1); });
    }
    std::vector<std::string> next;
    for (size_t k = 0; k < count; ++k) known_[fold.operands[k].get()] = {totals[k]};
    for (const Expr& each : std::span(fold.operands).last(count))
      next.push_back(count > 1 ? variable(each->type, "next", value(each)) : value(each));
    for (size_t k = 0; k < count; ++k) code_.line(fmt::format("{} = {};", totals[k].text, next[k]));
  };
  loop(0);
  known_ = outer;
  return (known_[&fold] = totals)[number];
}

}  // namespace tenon::kernel::hls
