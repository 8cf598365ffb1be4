#include "codegen/llvm/emit_index.h"

#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <bit>

#include "support/diagnostics.h"

namespace tenon::codegen {
namespace {

llvm::Constant* wrapped(llvm::Type* type, int64_t value) {
  const llvm::APInt wide(64, value, /*isSigned=*/true);
  return llvm::ConstantInt::get(type, wide.sextOrTrunc(type->getScalarSizeInBits()));
}

llvm::Constant* lane_numbers(llvm::Type* element, int lanes) {
  llvm::SmallVector<llvm::Constant*, 16> numbers;
  for (int lane = 0; lane < lanes; ++lane) numbers.push_back(wrapped(element, lane));
  return llvm::ConstantVector::get(numbers);
}

// An insertion sort, for the few terms of a polynomial.
void sort_stably(auto& items, auto key) {
  for (auto item = items.begin(); item != items.end(); ++item) {
    const auto place =
        std::ranges::upper_bound(items.begin(), item, std::invoke(key, *item), {}, key);
    std::rotate(place, item, item + 1);
  }
}

Symbol innermost_symbol(const Dim::Term& term) {
  return std::ranges::max(term.monomial->atoms, {}, &Atom::symbol)->symbol;
}

}  // namespace

IndexEmitter::Scope::~Scope() {
  for (; emitter_.computed_.size() > size_; emitter_.computed_.pop_back()) {
    emitter_.values_.erase(emitter_.computed_.back().first);
  }
}

void IndexEmitter::bind(Symbol symbol, llvm::Value* value) { loop_symbols_[symbol.index] = value; }

llvm::Value* IndexEmitter::scalar(const Dim& dim, llvm::Value* lane) {
  return polynomial(dim, ir_.getInt64Ty(), {1, lane != nullptr ? lane : ir_.getInt64(0)});
}

llvm::Value* IndexEmitter::address(llvm::Type* element, llvm::Value* base, const Dim& position) {
  using namespace llvm::PatternMatch;
  llvm::SmallVector<Dim::Term> terms(position.terms().begin(), position.terms().end());
  sort_stably(terms, innermost_symbol);
  uint64_t displacement = position.offset();
  for (const Dim::Term& term : terms) {
    // An unrolled step counts from the group's first, and the difference is a constant.
    const std::optional<Symbol> counter = Dim(Dim::Term{1, term.monomial}).symbol();
    llvm::Value* first = nullptr;
    uint64_t step = 0;
    if (counter && counter->kind == Symbol::Loop &&
        match(variable(*counter, {1, nullptr}), m_NSWAdd(m_Value(first), m_ConstantInt(step)))) {
      displacement += step * term.coefficient;
      base = ir_.CreateGEP(
          element, base,
          term.coefficient == 1 ? first : ir_.CreateMul(first, ir_.getInt64(term.coefficient)));
    } else {
      base = ir_.CreateGEP(element, base, scalar(Dim(term)));
    }
  }
  return displacement == 0 ? base : ir_.CreateGEP(element, base, ir_.getInt64(displacement));
}

llvm::Value* IndexEmitter::evaluate(const Dim& dim, llvm::Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  if (vector == nullptr) return ir_.CreateSExtOrTrunc(scalar(dim), type);
  // Wrapping commutes with sums and products, so narrow results are computed in narrow lanes.
  llvm::IntegerType* element = ir_.getIntNTy(std::clamp(type->getScalarSizeInBits(), 32U, 64U));
  const int lanes = static_cast<int>(vector->getNumElements());
  return ir_.CreateSExtOrTrunc(polynomial(dim, element, {lanes, nullptr}), type);
}

llvm::Value* IndexEmitter::mask(const Dim& active, int lanes) {
  llvm::Value* count = ir_.CreateTrunc(scalar(active), ir_.getInt32Ty());
  if (lanes == 1) return ir_.CreateIsNotNull(count);
  return ir_.CreateICmpSLT(lane_numbers(ir_.getInt32Ty(), lanes), splat(count, lanes));
}

Dim IndexEmitter::varying_part(const Dim& dim) const {
  Dim part;
  for (const Dim::Term& term : dim.terms()) {
    if (varies(term)) part = part + Dim(term);
  }
  return part;
}

// Sums from the outermost symbol inward, so that each partial sum leaves all the loops that it can.
llvm::Value* IndexEmitter::polynomial(const Dim& dim, llvm::IntegerType* element, Lanes which) {
  llvm::SmallVector<Dim::Term> terms(dim.terms().begin(), dim.terms().end());
  sort_stably(terms, innermost_symbol);

  llvm::Value* uniform = nullptr;
  llvm::Value* varying = nullptr;
  const auto add = [&](llvm::Value*& sum, llvm::Value* addend) {
    sum = sum != nullptr ? ir_.CreateAdd(sum, addend) : addend;
  };
  for (const Dim::Term& term : terms) {
    llvm::Value* value = product(term, element, which);
    add(value->getType()->isVectorTy() ? varying : uniform, value);
  }
  if (dim.offset() != 0 || terms.empty()) add(uniform, wrapped(element, dim.offset()));
  if (uniform != nullptr) add(varying, splat(uniform, which.lanes));
  return varying;
}

// A scalar, unless the term varies and several lanes are wanted.
llvm::Value* IndexEmitter::product(const Dim::Term& term, llvm::IntegerType* element, Lanes which) {
  llvm::SmallVector<const Atom*> atoms(term.monomial->atoms.begin(), term.monomial->atoms.end());
  sort_stably(atoms, &Atom::symbol);

  const int lanes = varies(term) ? which.lanes : 1;
  llvm::Value* result = nullptr;
  if (term.coefficient != 1) result = splat(wrapped(element, term.coefficient), lanes);
  for (const Atom* atom : atoms) {
    llvm::Value* factor = atom_value(atom, which);
    factor = splat(ir_.CreateTrunc(factor, factor->getType()->getWithNewType(element)), lanes);
    result = result != nullptr ? ir_.CreateMul(factor, result) : factor;
  }
  return result;
}

llvm::Value* IndexEmitter::atom_value(const Atom* atom, Lanes which) {
  if (atom->kind == Atom::Variable) return variable(atom->symbol, which);
  if (!varies(atom)) which = {1, nullptr};
  const Key key = {atom, which.lanes, which.lane};
  if (llvm::Value* known = values_.lookup(key)) return known;
  llvm::Value* value = compute(atom, which);
  values_[key] = value;
  computed_.emplace_back(key, Dim(atom));
  return value;
}

llvm::Value* IndexEmitter::compute(const Atom* atom, Lanes which) {
  llvm::Value* lhs = polynomial(atom->lhs, ir_.getInt64Ty(), which);
  if (atom->kind == Atom::FloorDiv) return floor_divide(lhs, atom->rhs, which);
  return ir_.CreateBinaryIntrinsic(
      atom->kind == Atom::Min ? llvm::Intrinsic::smin : llvm::Intrinsic::smax, lhs,
      polynomial(atom->rhs, ir_.getInt64Ty(), which));
}

llvm::Value* IndexEmitter::variable(Symbol symbol, Lanes which) {
  if (symbol.kind == Symbol::Size) return size_(symbol.index);
  if (symbol == kLane) {
    return which.lanes == 1 ? which.lane : lane_numbers(ir_.getInt64Ty(), which.lanes);
  }
  llvm::Value* value = symbol.kind == Symbol::Loop ? loop_symbols_.lookup(symbol.index) : nullptr;
  if (value == nullptr) TENON_BUG("the symbol {} has no value", to_string(symbol));
  const bool extract = which.lanes == 1 && value->getType()->isVectorTy();
  return extract ? ir_.CreateExtractElement(value, which.lane) : value;
}

llvm::Value* IndexEmitter::floor_divide(llvm::Value* dividend, const Dim& divisor, Lanes which) {
  const int64_t constant = divisor.constant().value_or(0);
  if (constant > 0 && std::has_single_bit<uint64_t>(constant)) {
    return ir_.CreateAShr(dividend, std::countr_zero<uint64_t>(constant));
  }
  llvm::Value* positive =
      ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, polynomial(divisor, ir_.getInt64Ty(), which),
                                wrapped(dividend->getType(), 1));
  // For a negative a, floor(a / b) is ~(~a / b).
  llvm::Value* sign = ir_.CreateAShr(dividend, 63);
  return ir_.CreateXor(ir_.CreateUDiv(ir_.CreateXor(dividend, sign), positive), sign);
}

llvm::Value* IndexEmitter::splat(llvm::Value* value, int lanes) {
  return lanes == 1 || value->getType()->isVectorTy() ? value : ir_.CreateVectorSplat(lanes, value);
}

bool IndexEmitter::varies(const Atom* atom) const {
  if (atom->symbol == kLane) return true;
  if (atom->symbol.kind != Symbol::Loop) return false;
  if (atom->kind == Atom::Variable) {
    const llvm::Value* value = loop_symbols_.lookup(atom->symbol.index);
    return value != nullptr && value->getType()->isVectorTy();
  }
  const auto term_varies = [&](const Dim::Term& term) { return varies(term); };
  return std::ranges::any_of(atom->lhs.terms(), term_varies) ||
         std::ranges::any_of(atom->rhs.terms(), term_varies);
}

bool IndexEmitter::varies(const Dim::Term& term) const {
  return std::ranges::any_of(term.monomial->atoms, [&](const Atom* atom) { return varies(atom); });
}

}  // namespace tenon::codegen
