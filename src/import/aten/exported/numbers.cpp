// Python's arithmetic on symbolic numbers, where no formula of sizes gives the result.
#include <algorithm>
#include <array>

#include "import/aten/exported/table.h"
#include "import/common/real_math.h"

namespace tenon::aten {
namespace {

// The operands as scalars of one type, which is a float if any is.
Exprs python_operands(const Node& node, size_t count) {
  Exprs all;
  for (const syntax::Argument* each : syntax::operands(node.syntax))
    all.push_back(node.conform(node.tensor(*each), {}));
  node.require(all.size() == count, "has {} operands; expected {}", all.size(), count);
  const bool is_real = std::ranges::any_of(all, [](Expr x) { return x.element().is_float(); });
  for (Expr& x : all) x = x.to(is_real ? kF64 : kI64);
  return all;
}

template <auto kFormula>
Exprs python_unary_op(Node& node) {
  return {kFormula(python_operands(node, 1)[0])};
}

template <auto kFormula>
Exprs python_binary_op(Node& node) {
  const Exprs x = python_operands(node, 2);
  return {kFormula(x[0], x[1])};
}

Exprs python_choice_op(Node& node) {
  const Exprs x = python_operands(node, 3);
  return {select(x[0] != 0, x[1], x[2])};
}

Expr python_same(Expr x) { return x; }
Expr python_not(Expr x) { return x == 0; }
Expr python_floor(Expr x) { return floor(x.to(kF64)); }
Expr python_ceiling(Expr x) { return ceil(x.to(kF64)); }
Expr python_root(Expr x) { return sqrt(x.to(kF64)); }
Expr python_ratio(Expr a, Expr b) { return a.to(kF64) / b.to(kF64); }
Expr python_power(Expr a, Expr b) { return power(a, b); }
Expr python_max(Expr a, Expr b) { return maximum(a, b); }
Expr python_min(Expr a, Expr b) { return minimum(a, b); }
Expr python_shift_left(Expr a, Expr b) { return a << b; }
Expr python_shift_right(Expr a, Expr b) { return a >> b; }

Exprs size_op(Node& node) {
  const Expr x = node.complex("self").re;
  return {iota(node.builder, {},
               node.has("dim") ? x.size(node.axis(node.integer("dim"), x.rank()))
                               : element_count(x.shape()))};
}

// One that speaks only of sizes is checked before the call, unless it is in a loop or a branch.
Exprs assert_scalar_op(Node& node) {
  const std::string message = fmt::format("fails: {}", node.text("assert_msg"));
  const auto& formulas = node.translator.graph().formulas;
  const auto formula = formulas.find(node.argument("self").text);
  const bool is_of_sizes = node.argument("self").kind == syntax::Argument::SymBool &&
                           formula != formulas.end() && is_outermost(node.builder);
  if (const auto holds =
          is_of_sizes ? node.translator.symbols().known(formula->second) : std::nullopt) {
    node.require_nonnegative(*holds, 0, 0, message);
  } else {
    node.require_in_call(node.conform(node.tensor("self"), {}).to(kBool), message);
  }
  return {};
}

constexpr auto kNumberOps = std::to_array<OpDefinition>({
    {"python::_operator.pos python::torch.sym_float python::torch.sym_int python::math.trunc",
     python_unary_op<python_same>},
    {"python::_operator.neg", python_unary_op<std::negate<>{}>},
    {"python::math.floor", python_unary_op<python_floor>},
    {"python::math.ceil", python_unary_op<python_ceiling>},
    {"python::torch.sym_not", python_unary_op<python_not>},
    {"python::torch.sym_sqrt python::torch._sym_sqrt", python_unary_op<python_root>},
    {"python::_operator.add", python_binary_op<std::plus<>{}>},
    {"python::_operator.sub", python_binary_op<std::minus<>{}>},
    {"python::_operator.mul", python_binary_op<std::multiplies<>{}>},
    {"python::_operator.truediv", python_binary_op<python_ratio>},
    {"python::_operator.floordiv", python_binary_op<floored_quotient>},
    {"python::_operator.mod", python_binary_op<floored_remainder>},
    {"python::_operator.pow", python_binary_op<python_power>},
    {"python::_operator.and_", python_binary_op<std::bit_and<>{}>},
    {"python::_operator.or_", python_binary_op<std::bit_or<>{}>},
    {"python::_operator.lshift", python_binary_op<python_shift_left>},
    {"python::_operator.rshift", python_binary_op<python_shift_right>},
    {"python::_operator.eq", python_binary_op<std::equal_to<>{}>},
    {"python::_operator.ne", python_binary_op<std::not_equal_to<>{}>},
    {"python::_operator.lt", python_binary_op<std::less<>{}>},
    {"python::_operator.le", python_binary_op<std::less_equal<>{}>},
    {"python::_operator.gt", python_binary_op<std::greater<>{}>},
    {"python::_operator.ge", python_binary_op<std::greater_equal<>{}>},
    {"python::torch.sym_max", python_binary_op<python_max>},
    {"python::torch.sym_min", python_binary_op<python_min>},
    {"python::torch.sym_ite", python_choice_op},
    {"sym_size.int sym_numel", size_op},
    {"_assert_scalar", assert_scalar_op},
});

}  // namespace

OpFamily number_ops() { return kNumberOps; }

}  // namespace tenon::aten
