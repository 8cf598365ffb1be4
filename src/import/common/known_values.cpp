#include "import/common/known_values.h"

#include <algorithm>

#include "support/checked.h"

namespace tenon::importing {
namespace {

// The largest shape tensor is a padding: two numbers for each of 64 axes.
constexpr int64_t kMaxElements = 128;

// JAX's floor division and modulo of symbols stay well below this. Repeated squaring does not.
constexpr int64_t kMaxComplexity = 400;

// Scalar ops on integers and Bools as arithmetic on Dims.
class Arithmetic {
 public:
  explicit Arithmetic(const Facts& facts) : facts_(facts) {}

  std::optional<Dim> apply(ScalarOp op, const Dims& x, ElementType result) const {
    const bool is_bool = result.is_bool();
    switch (op) {
      case ScalarOp::Add: return x[0] + x[1];
      case ScalarOp::Subtract: return x[0] - x[1];
      case ScalarOp::Multiply: return x[0] * x[1];
      case ScalarOp::Divide: return quotient(x[0], x[1]);
      case ScalarOp::Remainder: return x[0] - x[1] * quotient(x[0], x[1]);
      case ScalarOp::Negate: return -x[0];
      case ScalarOp::Abs: return max(x[0], -x[0]);
      case ScalarOp::Minimum: return min(x[0], x[1]);
      case ScalarOp::Maximum: return max(x[0], x[1]);
      case ScalarOp::Equal: return equal(x[0], x[1]);
      case ScalarOp::NotEqual: return 1 - equal(x[0], x[1]);
      case ScalarOp::Less: return at_most(x[0] + 1, x[1]);
      case ScalarOp::LessEqual: return at_most(x[0], x[1]);
      case ScalarOp::Select: return select(x[0], x[1], x[2]);
      case ScalarOp::Convert: return is_bool ? 1 - equal(x[0], 0) : x[0];
      default: return is_bool ? logic(op, x) : std::nullopt;
    }
  }

 private:
  std::optional<Dim> logic(ScalarOp op, const Dims& x) const {
    switch (op) {
      case ScalarOp::And: return both(x[0], x[1]);
      case ScalarOp::Or: return max(x[0], x[1]);
      case ScalarOp::Xor: return 1 - equal(x[0], x[1]);
      case ScalarOp::Not: return 1 - x[0];
      default: return std::nullopt;
    }
  }

  // JAX's floor division corrects for a size that is zero and yet leaves a remainder. None does.
  Dim both(const Dim& a, const Dim& b) const { return proves_by_cases(1 - a - b) ? 0 : min(a, b); }

  // Whether `dim >= 0`, taking each operand of a minimum in it as a case with a proof of its own.
  bool proves_by_cases(const Dim& dim) const {
    for (const Dim::Term& term : dim.terms()) {
      const Atom* atom = term.monomial->atoms.front();
      if (term.monomial->atoms.size() > 1 || term.coefficient != 1 || atom->kind != Atom::Min)
        continue;
      const Dim rest = dim - Dim(atom);
      return facts_.proves_nonnegative(rest + atom->lhs) &&
             facts_.proves_nonnegative(rest + atom->rhs);
    }
    return facts_.proves_nonnegative(dim);
  }

  Dim at_most(const Dim& a, const Dim& b) const {
    if (facts_.proves_at_most(a, b)) return 1;
    if (facts_.proves_at_most(b + 1, a)) return 0;
    return facts_.simplify(max(min(b - a + 1, 1), 0));
  }

  Dim equal(const Dim& a, const Dim& b) const {
    return facts_.simplify(min(at_most(a, b), at_most(b, a)));
  }

  static Dim select(const Dim& condition, const Dim& a, const Dim& b) {
    if (condition.is_constant()) return condition == 1 ? a : b;
    return b + condition * (a - b);
  }

  Dim quotient(const Dim& a, const Dim& b) const {
    const Dim magnitude = facts_.simplify(max(b, -b));
    Facts nonzero = facts_;
    nonzero.assume_nonnegative(magnitude - 1);
    const Dim truncated =
        nonzero.simplify(floor_div(max(a, 0), magnitude) - floor_div(max(-a, 0), magnitude));
    return select(equal(b, 0), -1, select(at_most(0, b), truncated, -truncated));
  }

  const Facts& facts_;
};

// What the element type makes of a number, if that is a Dim.
std::optional<Dim> fit(const Dim& dim, ElementType type, const Facts& facts) {
  if (dim.is_constant()) {
    const int64_t wrapped = Scalar::from_int(type, dim.offset()).to_int();
    return type.is_unsigned() && wrapped < 0 ? std::nullopt : std::optional<Dim>(wrapped);
  }
  if (dim.complexity() > kMaxComplexity) return std::nullopt;
  const bool holds_sizes = type.bits >= 32 && (type.is_signed() || facts.proves_nonnegative(dim));
  return type.is_bool() || holds_sizes ? std::optional(dim) : std::nullopt;
}

}  // namespace

bool depends_on_data(const Dim& dim) {
  return !dim.is_constant() && dim.last_atom()->symbol.kind == Symbol::Loop;
}

bool KnownValues::is_small(graph::Value value) const {
  const graph::Type& type = function_.type(value);
  if (type.element.is_float() || type.rank() > 2) return false;
  const auto is_short = [](const Dim& size) {
    return size.is_constant() && size.offset() <= kMaxElements;
  };
  return std::ranges::all_of(type.shape, is_short) && is_short(element_count(type.shape));
}

const Dims* KnownValues::elements(graph::Value value) {
  if (!is_small(value)) return nullptr;
  const auto [found, is_new] = elements_.try_emplace(value);
  if (is_new) {
    found->second.resize(element_count(function_.type(value).shape).offset());
    for (Dim& element : found->second) element = data();
  }
  return &found->second;
}

std::optional<Dims> KnownValues::sizes(graph::Value value) const {
  const auto found = elements_.find(value);
  if (found == elements_.end() || std::ranges::any_of(found->second, depends_on_data)) return {};
  return found->second;
}

void KnownValues::evaluate(const graph::Op& op) {
  if (op.results.size() != 1 || !is_small(op.results[0])) return;
  if (!std::ranges::all_of(op.operands, [&](graph::Value x) { return is_small(x); })) return;
  try {
    std::optional<Dims> result = evaluate_result(op);
    if (!result) return;
    for (Dim& element : *result) {
      const std::optional<Dim> fitted = fit(element, function_.type(op.results[0]).element, facts_);
      element = fitted ? *fitted : data();
    }
    set(op.results[0], std::move(*result));
  } catch (const Overflow&) {
    return;  // It is no size, so it stays data.
  }
}

std::vector<Index> KnownValues::positions(graph::Value value) const {
  const Shape& shape = function_.type(value).shape;
  std::vector<Index> all(element_count(shape).offset());
  for (size_t i = 0; i < all.size(); ++i) all[i] = delinearize(i, shape);
  return all;
}

std::optional<Dims> KnownValues::evaluate_result(const graph::Op& op) {
  if (const auto* view = op.as<graph::View>()) return evaluate_view(op, view->source);
  if (const auto* pieces = op.as<graph::Concatenate>()) {
    return evaluate_concatenation(op, pieces->axis);
  }
  if (const auto* each = op.as<graph::Elementwise>()) return evaluate_elementwise(op, each->op);
  if (!op.is<graph::Constant, graph::Iota>()) return std::nullopt;
  Dims result;
  for (const Index& position : positions(op.results[0])) {
    const auto* constant = op.as<graph::Constant>();
    result.push_back(constant ? constant->tensor->at(std::ssize(result)).to_int()
                              : apply_map(op.as<graph::Iota>()->value, position));
  }
  return result;
}

std::optional<Dims> KnownValues::evaluate_view(const graph::Op& op, const IndexMap& source) {
  const Dims& operand = *elements(op.operands[0]);
  Dims result;
  for (const Index& position : positions(op.results[0])) {
    const Dim offset = linearize(apply_map(source, position), function_.type(op.operands[0]).shape);
    if (!offset.is_constant()) return std::nullopt;
    result.push_back(operand.at(offset.offset()));
  }
  return result;
}

Dims KnownValues::evaluate_concatenation(const graph::Op& op, int along) {
  const int64_t rows = along == 0 ? 1 : function_.type(op.results[0]).shape[0].offset();
  Dims result;
  for (int64_t row = 0; row < rows; ++row) {
    for (const graph::Value piece : op.operands) {
      const Dims& all = *elements(piece);
      const int64_t width = std::ssize(all) / rows;
      result.insert(result.end(), all.begin() + row * width, all.begin() + (row + 1) * width);
    }
  }
  return result;
}

std::optional<Dims> KnownValues::evaluate_elementwise(const graph::Op& op, ScalarOp scalar_op) {
  const bool is_linear = scalar_op == ScalarOp::Add || scalar_op == ScalarOp::Subtract ||
                         scalar_op == ScalarOp::Convert;
  const ElementType type = function_.type(op.results[0]).element;
  Dims result(elements(op.operands[0])->size());
  for (size_t i = 0; i < result.size(); ++i) {
    Dims operands;
    for (const graph::Value operand : op.operands) operands.push_back((*elements(operand))[i]);
    const auto data_count = std::ranges::count_if(operands, depends_on_data);
    if (!is_linear && data_count > (scalar_op == ScalarOp::Multiply ? 1 : 0)) {
      result[i] = data();
      continue;
    }
    const std::optional<Dim> element = Arithmetic(facts_).apply(scalar_op, operands, type);
    if (!element) return std::nullopt;
    result[i] = facts_.simplify(*element);
  }
  return result;
}

}  // namespace tenon::importing
