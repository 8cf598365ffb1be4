#include "graph/coded_weights.h"

#include <algorithm>
#include <cmath>

#include "graph/indexing.h"
#include "support/facts.h"

namespace tenon::graph {
namespace {

constexpr Symbol kCodedBatch = {Symbol::Axis, 0}, kCodedColumn = {Symbol::Axis, 1},
                 kCodedStep = {Symbol::Axis, 2};
// Enough to unpack a zero point.
constexpr int kMostOpsOfParameter = 16;

class CodeMatcher {
 public:
  using Part = CodedWeight::Part;

  CodeMatcher(const Function& function, const Definitions& definition, Shape matrix)
      : function_(function), definition_(definition), matrix_(std::move(matrix)) {
    facts_.assume_axes_within(matrix_);
  }

  std::optional<CodedWeight> match(const Part& operand) const {
    const Part product = behind_views(operand);
    const Op* multiply = definition_(product.tensor);
    if (!multiply || !multiply->is(ScalarOp::Multiply) || element(product) != kF32)
      return std::nullopt;
    for (const size_t scale : {1, 0}) {
      CodedWeight found = {.scale = {multiply->operands[scale], product.source}, .matrix = matrix_};
      if (match_codes(match_zero({multiply->operands[1 - scale], product.source}, found), found) &&
          is_by_group(found.scale) && (!found.zero || is_by_group(*found.zero)))
        return found;
    }
    return std::nullopt;
  }

 private:
  ElementType element(const Part& part) const { return function_.type(part.tensor).element; }

  Part behind_views(Part part) const {
    for (const Op* op; (op = definition_(part.tensor)) && op->is<View>();)
      part = {op->operands[0], apply_map(op->as<View>()->source, part.source)};
    return part;
  }

  // The first operand, if that is how the part is made.
  std::optional<Part> behind(ScalarOp kind, Part part) const {
    part = behind_views(std::move(part));
    const Op* op = definition_(part.tensor);
    if (!op || !op->is(kind)) return std::nullopt;
    return behind_views({op->operands[0], part.source});
  }

  Part second_operand(const Part& part) const {
    const Part made = behind_views(part);
    return behind_views({definition_(made.tensor)->operands[1], made.source});
  }

  // Gives what the zero is taken from.
  Part match_zero(const Part& difference, CodedWeight& found) const {
    const std::optional<Part> codes = behind(ScalarOp::Subtract, difference);
    if (!codes) return difference;
    const Part zero = second_operand(difference);
    const Op* op = definition_(zero.tensor);
    const bool is_number = op && op->is<Constant>() && zero.source.empty();
    const double number = is_number ? op->as<Constant>()->tensor->at(0).to_double() : NAN;
    if (std::abs(number) <= UINT8_MAX && number == std::floor(number)) {
      found.constant_zero = static_cast<int>(number);
    } else {
      found.zero = zero;
    }
    return *codes;
  }

  bool match_codes(const Part& real, CodedWeight& found) const {
    std::optional<Part> codes = behind(ScalarOp::Convert, real);
    if (!codes) return false;
    found.codes = element(*codes);
    if (found.codes == unsigned_integer(4) || found.codes == unsigned_integer(2))
      codes = bytes_of_fields(*codes, found.codes.bits);
    if (!codes || (element(*codes) != kU8 && element(*codes) != kI8)) return false;
    found.bytes = *codes;
    const Op* source = definition_(codes->tensor);
    return !source || source->is<Weight>();
  }

  std::optional<Part> bytes_of_fields(const Part& fields, int bits) const {
    const std::optional<Part> shifted = behind(ScalarOp::Convert, fields);
    const auto wide = shifted ? behind(ScalarOp::ShiftRightSign, *shifted) : std::nullopt;
    if (!wide || element(*wide) != kI32) return std::nullopt;
    const Part shift = second_operand(*shifted);
    const Op* iota = definition_(shift.tensor);
    if (!iota || !iota->is<Iota>() ||
        !facts_.proves_equal(facts_.simplify(apply_map(iota->as<Iota>()->value, shift.source)),
                             bits * mod(kCodedStep, 8 / bits)))
      return std::nullopt;
    return behind(ScalarOp::Convert, *wide);
  }

  bool is_by_group(const Part& part) const {
    Facts facts;
    facts.assume_axes_within(
        {matrix_[0], matrix_[1], floor_div(matrix_[2], kGroupSize), kGroupSize});
    const Index by_group = {kCodedBatch, kCodedColumn, axis(2) * kGroupSize + axis(3)};
    const auto is_uniform_index = [&](const Index& index) {
      return !depends_on_any(facts.simplify(apply_map(index, by_group)), {3});
    };
    int budget = kMostOpsOfParameter;
    const std::function<bool(const Part&)> is_uniform = [&](const Part& each) {
      if (is_uniform_index(each.source)) return true;
      const Op* op = definition_(each.tensor);
      if (op && op->is<Iota>())
        return is_uniform_index({apply_map(op->as<Iota>()->value, each.source)});
      return op && op->is<Elementwise>() && --budget > 0 &&
             std::ranges::all_of(
                 op->operands, [&](Value x) { return is_uniform(behind_views({x, each.source})); });
    };
    return is_uniform(behind_views(part));
  }

  const Function& function_;
  const Definitions& definition_;
  Shape matrix_;
  Facts facts_;
};

}  // namespace

bool CodedWeight::streams_through(const Type& stored) const {
  if (stored.layout.kind == Layout::RowMajor) return false;
  Facts facts;
  facts.assume_axes_within(matrix);
  const Index at = facts.simplify(stored.panel_index(bytes.source));
  return !depends_on_any({at[0]}, {1, 2}) && at[1] == facts.simplify(kCodedColumn) &&
         at[2] == floor_div(kCodedStep, codes_in_byte());
}

std::optional<CodedWeight> find_coded_weight(const Function& function, const Op& dot,
                                             const Definitions& definition) {
  const DotGeometry axes(function, dot);
  const Shape matrix = {element_count(axes.batch), element_count(axes.columns),
                        element_count(axes.depth)};
  if (accumulator_type(function.type(dot.results[0]).element) != kF32 || !matrix[1].is_constant() ||
      !matrix[2].is_constant() || mod(matrix[2], kGroupSize) != 0 || matrix[1] * matrix[2] == 0)
    return std::nullopt;
  const Index element =
      axes.rhs_index(delinearize(kCodedBatch, axes.batch), delinearize(kCodedStep, axes.depth),
                     delinearize(kCodedColumn, axes.columns));
  return CodeMatcher(function, definition, matrix).match({dot.operands[1], element});
}

}  // namespace tenon::graph
