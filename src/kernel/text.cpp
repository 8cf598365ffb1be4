#include "kernel/text.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "kernel/reduction.h"

namespace tenon::kernel {
namespace {

// A shared part of more characters gets a name, and so does any part of many more.
constexpr size_t kLongestRepeated = 40;
constexpr size_t kLongestPart = 400;

std::string name_of(Symbol symbol, const Spelling& spelling) {
  const auto found = spelling.symbols.find(symbol);
  if (found != spelling.symbols.end()) return found->second;
  return symbol.kind > Symbol::Axis ? to_string(symbol) : info(symbol).name;
}

std::string operand_text(const Dim& dim, const Spelling& spelling) {
  const std::string text = spell(dim, spelling);
  return dim.symbol() || dim.is_constant() ? text : "(" + text + ")";
}

std::string division(const Atom& atom, bool is_remainder, bool is_alone, const Spelling& spelling) {
  if (spelling.is_cpp) {
    return fmt::format("floor_{}({}, {})", is_remainder ? "mod" : "div", spell(atom.lhs, spelling),
                       spell(atom.rhs, spelling));
  }
  const std::string text = fmt::format("{} {} {}", operand_text(atom.lhs, spelling),
                                       is_remainder ? "%" : "//", operand_text(atom.rhs, spelling));
  return is_alone ? text : "(" + text + ")";
}

std::string atom_text(const Atom& atom, bool is_alone, const Spelling& spelling) {
  if (atom.kind == Atom::Variable) return name_of(atom.symbol, spelling);
  if (atom.kind == Atom::FloorDiv) return division(atom, false, is_alone, spelling);
  return fmt::format("{}{}({}, {})", spelling.is_cpp ? "index_" : "",
                     atom.kind == Atom::Min ? "min" : "max", spell(atom.lhs, spelling),
                     spell(atom.rhs, spelling));
}

const char* function_name(Op op) {
  static const std::map<Op, const char*> kNames = {
      {Op::Remainder, "remainder"},  {Op::MultiplyAdd, "fma"}, {Op::Abs, "abs"},
      {Op::Minimum, "min"},          {Op::Maximum, "max"},     {Op::CountOnes, "popcount"},
      {Op::BitLength, "bit_length"}, {Op::Select, "select"},   {Op::Then, "then"}};
  return kNames.at(op);
}

class ExprPrinter {
 public:
  ExprPrinter(const Spelling& spelling, std::vector<std::string>& definitions)
      : spelling_(spelling), definitions_(definitions) {}

  std::vector<std::string> print(const Exprs& roots) {
    const Exprs order = in_order(roots);
    std::unordered_map<const Node*, int> uses;
    for (const Expr& x : order) {
      for (const Expr& operand : x->operands) ++uses[operand.get()];
      if (x->op == Op::Let && x->operands.size() == 2)
        bound_values_.emplace(x->bound[0], x->operands[0]);
    }
    for (const Expr& x : order) {
      Text& text = texts_[x.get()] = compose(*x.get());
      if (text.text.size() <= (uses[x.get()] > 1 ? kLongestRepeated : kLongestPart) ||
          uses[x.get()] == 0)
        continue;
      const std::string name = fmt::format("t{}", definitions_.size());
      definitions_.push_back(name + " = " + text.text);
      text = {name};
    }
    return bare(roots);
  }

 private:
  struct Text {
    std::string text;
    int tightness = 3;  // 3 needs no parentheses, 2 is a product, 1 a sum, and 0 anything
  };

  std::string bare(const Expr& x) const { return texts_.at(x.get()).text; }
  std::vector<std::string> bare(std::span<const Expr> all) const {
    std::vector<std::string> texts;
    for (const Expr& x : all) texts.push_back(bare(x));
    return texts;
  }
  std::string enclosed(const Expr& x, int tightness = 3) const {
    return texts_.at(x.get()).tightness >= tightness ? bare(x) : "(" + bare(x) + ")";
  }
  Text called(std::string_view name, std::span<const Expr> operands) const {
    return {fmt::format("{}({})", name, fmt::join(bare(operands), ", "))};
  }

  std::string array_name(const Array& array) const {
    return spelling_.arrays.contains(array.id) ? spelling_.arrays.at(array.id) : array.name;
  }

  // A Let's value comes before its body in the order, so it can stand in the index.
  Spelling with_bound_values(const Node& node) const {
    Spelling spelling = spelling_;
    for (const Symbol symbol : node.free) {
      const auto value = bound_values_.find(symbol);
      if (value != bound_values_.end() && texts_.contains(value->second.get()))
        spelling.symbols[symbol] = bare(value->second);
    }
    return spelling;
  }

  Text loop(const Node& node) const {
    static constexpr std::array kKinds = {"sum", "min", "max", "reduce"};
    const Spelling spelling = with_bound_values(node);
    const size_t count = node.reduction->totals.size();
    std::string text =
        fmt::format("{}({}", node.op == Op::Fold ? "fold" : kKinds[node.reduction->kind],
                    fmt::join(bare(std::span(node.operands).last(count)), ", "));
    for (size_t i = 0; i < node.bound.size(); ++i) {
      text += fmt::format(" for {} in range({}, {})", name_of(node.bound[i], spelling),
                          spell(node.dims[2 * i], spelling), spell(node.dims[2 * i + 1], spelling));
    }
    return {text + ")"};
  }

  Text compose(const Node& node) const {
    const Exprs& x = node.operands;
    if (const char* sign = infix_sign(node.op)) {
      const int tightness = node.op <= Op::Subtract ? 1 : node.op <= Op::Modulo ? 2 : 0;
      return {fmt::format("{} {} {}", enclosed(x[0], std::max(tightness, 1)), sign,
                          enclosed(x[1], tightness + 1)),
              tightness};
    }
    switch (node.op) {
      case Op::Index:
        return {spell(node.dims[0], spelling_),
                node.dims[0].is_constant() || node.dims[0].symbol() ? 3 : 1};
      case Op::Holds: return {spell_condition(node.dims[0], spelling_), 0};
      case Op::Literal: return {fmt::format("{:#}", node.real)};
      case Op::Load:
        return {array_name(*node.array) +
                (node.dims.empty() ? "" : spell(node.dims, with_bound_values(node)))};
      case Op::Whole: return {array_name(*node.array)};
      case Op::Text: return {fmt::format("'{}'", node.text)};
      case Op::Let: return texts_.at(x.back().get());
      case Op::Cast:
        if (node.is_implicit || node.type == x[0]->type || x[0].constant() ||
            x[0]->op == Op::Literal)
          return texts_.at(x[0].get());
        return called(to_string(node.type), x);
      case Op::Reinterpret: return {fmt::format("reinterpret({}, {})", node.type, bare(x[0]))};
      case Op::Negate: return {"-" + enclosed(x[0])};
      case Op::Not: return {"~" + enclosed(x[0])};
      case Op::Bits:
        return {fmt::format("bits({}, {}, {})", bare(x[0]), bare(x[1]), node.type.bits)};
      case Op::Math: return called(info(node.scalar).name, x);
      case Op::Call: return called(node.text, x);
      case Op::Reduce:
      case Op::Fold: return loop(node);
      case Op::Pick:
        return {bare(x[0]) +
                (x[0]->reduction->totals.size() > 1 ? fmt::format("[{}]", node.number) : "")};
      case Op::Parameter: return {"total"};
      default: return called(function_name(node.op), x);
    }
  }

  const Spelling& spelling_;
  std::vector<std::string>& definitions_;
  std::unordered_map<const Node*, Text> texts_;
  std::map<Symbol, Expr> bound_values_;
};

}  // namespace

const char* infix_sign(Op op) {
  static const std::map<Op, const char*> kSigns = {
      {Op::Add, "+"},          {Op::Subtract, "-"},   {Op::Multiply, "*"},    {Op::Divide, "/"},
      {Op::FloorDivide, "//"}, {Op::Modulo, "%"},     {Op::And, "&"},         {Op::Or, "|"},
      {Op::Xor, "^"},          {Op::ShiftLeft, "<<"}, {Op::ShiftRight, ">>"}, {Op::Equal, "=="},
      {Op::NotEqual, "!="},    {Op::Less, "<"},       {Op::LessEqual, "<="}};
  const auto found = kSigns.find(op);
  return found == kSigns.end() ? nullptr : found->second;
}

std::string spell(const Dim& dim, const Spelling& spelling) {
  std::vector<std::pair<int64_t, std::string>> parts;
  Dim rest = dim;
  while (const auto remainder = find_remainder(rest)) {
    const auto [atom, times] = *remainder;
    parts.emplace_back(times, division(*atom, true, times == 1, spelling));
    rest = rest - times * (atom->lhs - atom->rhs * Dim(atom));
  }
  for (const Dim::Term& term : rest.terms()) {
    std::vector<std::string> factors;
    const bool is_alone = term.coefficient == 1 && term.monomial->atoms.size() == 1;
    for (const Atom* atom : term.monomial->atoms)
      factors.push_back(atom_text(*atom, is_alone, spelling));
    parts.emplace_back(term.coefficient, fmt::format("{}", fmt::join(factors, " * ")));
  }
  if (rest.offset() != 0 || parts.empty()) parts.emplace_back(rest.offset(), "");
  const auto positive =
      std::ranges::find_if(parts, [](const auto& part) { return part.first > 0; });
  if (positive != parts.end()) std::rotate(parts.begin(), positive, positive + 1);
  std::string text;
  for (const auto& [coefficient, factors] : parts) {
    const std::string size = std::to_string(coefficient).substr(coefficient < 0);
    text += text.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + ");
    text += factors.empty() ? size : size == "1" ? factors : size + " * " + factors;
  }
  return text;
}

std::string spell(const std::vector<Dim>& index, const Spelling& spelling) {
  std::vector<std::string> parts;
  for (const Dim& dim : index) parts.push_back(spell(dim, spelling));
  return fmt::format("[{}]", fmt::join(parts, spelling.is_cpp ? "][" : ", "));
}

std::string spell_condition(const Dim& condition, const Spelling& spelling) {
  if (condition.is_constant()) return condition.offset() >= 0 ? "true" : "false";
  const std::vector<Dim> all = conjuncts(condition);
  const std::vector<Dim> none = conjuncts(negation(condition));
  if (all.size() > 1 || none.size() > 1) {
    const bool is_all = all.size() > 1;
    std::vector<std::string> parts;
    for (const Dim& part : is_all ? all : none)
      parts.push_back(spell_condition(is_all ? part : negation(part), spelling));
    if (is_all) return fmt::format("{}", fmt::join(parts, spelling.is_cpp ? " && " : " and "));
    return fmt::format("({})", fmt::join(parts, spelling.is_cpp ? " || " : " or "));
  }
  // The terms that have the sign of the innermost one go on the left.
  const bool is_rising = condition.terms().back().coefficient > 0;
  Dim left;
  for (const Dim::Term& term : condition.terms()) {
    if ((term.coefficient > 0) == is_rising) left = left + Dim(term);
  }
  if (is_rising) return spell(left, spelling) + " >= " + spell(left - condition, spelling);
  return spell(-left, spelling) + " < " + spell(condition - left + 1, spelling);
}

std::vector<std::string> spell(const Exprs& roots, const Spelling& spelling,
                               std::vector<std::string>& definitions) {
  return ExprPrinter(spelling, definitions).print(roots);
}

std::string to_string(const Expr& x) {
  std::vector<std::string> definitions;
  const std::string text = spell(Exprs{x}, {}, definitions)[0];
  return definitions.empty() ? text
                             : fmt::format("{} where {}", text, fmt::join(definitions, "; "));
}

}  // namespace tenon::kernel
