#include "driver/size_program.h"

#include <optional>

#include "support/diagnostics.h"

namespace tenon {

using schema::SizeOp;

uint32_t SizeProgram::step(SizeOp op, int64_t a, uint32_t b) {
  const auto [known, is_new] = numbers_.try_emplace({op, a, b}, steps_.size());
  if (is_new) steps_.emplace_back(a, b, op);
  return known->second;
}

uint32_t SizeProgram::add(const Atom& atom) {
  if (atom.kind == Atom::Variable) {
    TENON_ASSERT(atom.symbol.kind == Symbol::Size);
    return step(SizeOp::Symbol, atom.symbol.index);
  }
  const Dim key(&atom);
  if (atoms_.contains(key)) return atoms_.at(key);
  const SizeOp op = atom.kind == Atom::FloorDiv ? SizeOp::FloorDiv
                    : atom.kind == Atom::Min    ? SizeOp::Min
                                                : SizeOp::Max;
  const uint32_t lhs = add(atom.lhs);
  const uint32_t number = step(op, lhs, add(atom.rhs));
  return atoms_[key] = number;
}

// Messages print these steps, so nothing adds 0 or multiplies by 1.
uint32_t SizeProgram::add(const Dim& dim) {
  const auto extend = [&](std::optional<uint32_t>& chain, SizeOp op, uint32_t operand) {
    chain = chain ? step(op, *chain, operand) : operand;
  };
  std::optional<uint32_t> sum;
  for (const Dim::Term& term : dim.terms()) {
    std::optional<uint32_t> product;
    if (term.coefficient != 1) product = step(SizeOp::Constant, term.coefficient);
    for (const Atom* atom : term.monomial->atoms) extend(product, SizeOp::Multiply, add(*atom));
    extend(sum, SizeOp::Add, product.value());
  }
  if (!sum || dim.offset() != 0) extend(sum, SizeOp::Add, step(SizeOp::Constant, dim.offset()));
  return sum.value();
}

std::vector<uint32_t> SizeProgram::add(const std::vector<Dim>& dims) {
  std::vector<uint32_t> numbers;
  for (const Dim& dim : dims) numbers.push_back(add(dim));
  return numbers;
}

}  // namespace tenon
