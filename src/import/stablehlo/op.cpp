#include "import/stablehlo/op.h"

#include <algorithm>

#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

std::string fill_in(std::string text, const std::string& first, const std::string& second) {
  if (const size_t at = text.find("$0"); at != std::string::npos) text.replace(at, 2, first);
  if (const size_t at = text.find("$1"); at != std::string::npos) text.replace(at, 2, second);
  return text;
}

}  // namespace

Op::Op(Translator& translator, const mlir::Operation& syntax, const OpDefinition& definition,
       Arrays operands, Attributes attributes)
    : translator(translator),
      builder(translator.builder()),
      syntax(syntax),
      definition(definition),
      operands(std::move(operands)),
      attributes(attributes) {}

Arrays Op::operands_from(size_t first, size_t count) const {
  const auto begin = operands.begin() + first;
  return {begin, begin + std::min(count, operands.size() - first)};
}

const Array& Op::scalar_operand(size_t number) const {
  require(operands[number].shape.empty(), "takes {} as operand {}; expected a scalar",
          operands[number], number);
  return operands[number];
}

Element Op::result_element(size_t number) const {
  const Element declared(result_type(number));
  return definition.traits & kDequantizes ? declared.expressed() : declared;
}

Shape Op::static_result_shape(size_t number) const {
  const mlir::Type& type = result_type(number);
  require(std::ranges::count(type.shape, mlir::kDynamic) == 0, "gives {}; expected a static shape",
          type);
  return {type.shape.begin(), type.shape.end()};
}

Dims Op::elements(size_t operand, const Shape& shape) const {
  const Array& x = operands[operand];
  require(x.element.is(kInteger | kPredicate) && x.shape == shape,
          "takes {} as operand {}; expected integers of shape {}", x, operand,
          tenon::to_string(shape));
  return *translator.known().elements(x.expr().value());
}

Dim Op::size(const Dim& element) const {
  if (!depends_on_data(element)) {
    translator.sizes().use(element);
    return element;
  }
  if (translator.only_verifies()) return translator.unknown_size();
  unsupported(
      "takes a size that depends on data; expected one computed from constants, the dimensions of "
      "arguments and integer scalar arguments");
}

Dims Op::sizes(size_t operand, const Shape& shape) const {
  Dims all = elements(operand, shape);
  for (Dim& element : all) element = size(element);
  return all;
}

Shape Op::result_shape_from(size_t operand, size_t result) const {
  const mlir::Type& declared = result_type(result);
  Shape shape = sizes(operand, {declared.shape.size()});
  for (size_t i = 0; i < shape.size(); ++i) {
    require_at_most(0, shape[i], "takes the negative size $1");
    if (declared.shape[i] == mlir::kDynamic) continue;
    shape[i] = require_equal(shape[i], declared.shape[i],
                             "takes $0 as the size of dimension {} of {}", i, declared);
  }
  return shape;
}

const Facts& Op::facts() const { return translator.sizes().facts(); }

std::string Op::message(fmt::string_view format, fmt::format_args args) const {
  const std::string_view name = definition.name == kEffectfulCall ? kExternalCall : definition.name;
  return fmt::format("{}{} {}", name.starts_with('@') ? "custom_call " : "", short_name(name),
                     fmt::vformat(format, args));
}

void Op::require_nonnegative(const Dim& dim, const Dim& a, const Dim& b, fmt::string_view format,
                             fmt::format_args args) const {
  const auto complain = [&]() -> Sizes::Complaint {
    return {fmt::format("{} (at {})", fill_in(message(format, args), "{0}", "{1}"),
                        tenon::to_string(syntax.location)),
            {a, b}};
  };
  const bool may_hold = translator.only_verifies()
                            ? !facts().proves_nonnegative(-dim - 1)
                            : translator.sizes().require_nonnegative(dim, complain);
  if (may_hold) return;
  throw Error(fill_in(message(format, args), tenon::to_string(a), tenon::to_string(b)),
              syntax.location);
}

Dim Op::unify(const Dim& a, const Dim& b, fmt::string_view format, fmt::format_args args) const {
  if (a == b) return a;
  require_nonnegative(a - b, a, b, format, args);
  require_nonnegative(b - a, a, b, format, args);
  return b.complexity() < a.complexity() ? b : a;
}

void Op::require_element(const Element& element, unsigned classes) const {
  if (element.is(classes)) return;
  fail("has elements of type {}; expected {}", element, describe_classes(classes));
}

void Op::require_same_element(const Array& a, const Array& b) const {
  require(a.element == b.element, "takes {} and {}; expected one element type", a, b);
}

void Op::require_rank(const Array& x, int rank, std::string_view role) const {
  require(x.rank() == rank, "has {} as {}; expected rank {}", x, role, rank);
}

void Op::require_disjoint(const Axes& a, const Axes& b, std::string_view roles) const {
  for (const int each : a) {
    require(std::ranges::count(b, each) == 0, "names dimension {} in both {}", each, roles);
  }
}

Array Op::conform(const Array& x, const Shape& shape, std::string_view role) const {
  if (x.shape == shape) return x;
  require_rank(x, static_cast<int>(shape.size()), role);
  for (int i = 0; i < x.rank(); ++i) {
    require_equal(x.shape[i], shape[i], "has {} as {}, whose dimension {} is $0; expected $1", x,
                  role, i);
  }
  return x.map(crop, shape);
}

Arrays Op::same_shape(Arrays arrays) const {
  Shape shape = arrays[0].shape;
  for (const Array& x : arrays) {
    if (x.shape == shape) continue;
    require(x.shape.size() == shape.size(), "takes {} and {}; expected one shape", arrays[0], x);
    for (int i = 0; i < x.rank(); ++i) {
      shape[i] = require_equal(shape[i], x.shape[i],
                               "takes {} and {}, which differ in dimension {} ($0 and $1)",
                               arrays[0], x, i);
    }
  }
  for (Array& x : arrays) {
    if (x.shape != shape) x = x.map(crop, shape);
  }
  return arrays;
}

Arrays Op::same_type(Arrays arrays) const {
  for (const Array& x : arrays) require_same_element(arrays[0], x);
  return same_shape(std::move(arrays));
}

}  // namespace tenon::stablehlo
