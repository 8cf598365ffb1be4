#include "import/stablehlo/array.h"

#include <algorithm>

namespace tenon::stablehlo {
namespace {

ElementClass class_of(const Element& element) {
  if (element.quantization) return kQuantized;
  if (element.type.is_bool()) return kPredicate;
  if (element.type.is_integer()) return element.type.is_signed() ? kSigned : kUnsigned;
  return element.type.is_complex() ? kComplex : kFloat;
}

void append_leaves(const mlir::Type& type, std::vector<const mlir::Type*>& found) {
  if (type.kind == mlir::Type::Tensor) found.push_back(&type);
  for (const mlir::Type* member : type.members) append_leaves(*member, found);
}

}  // namespace

std::string describe_classes(unsigned classes) {
  static constexpr std::pair<unsigned, const char*> kNames[] = {
      {kPredicate, "i1"},          {kInteger, "integer"},
      {kSigned, "signed integer"}, {kUnsigned, "unsigned integer"},
      {kFloat, "float"},           {kComplex, "complex"},
      {kQuantized, "quantized"}};
  std::string text;
  for (const auto& [members, name] : kNames) {
    if ((classes & members) != members) continue;
    classes &= ~members;
    if (!text.empty()) text += classes == 0 ? " or " : ", ";
    text += name;
  }
  return text;
}

Element::Element(const mlir::Type& tensor)
    : type(tensor.element), quantization(tensor.quantization ? &*tensor.quantization : nullptr) {}

bool Element::is(unsigned classes) const { return (class_of(*this) & classes) != 0; }

ElementType Element::part() const {
  if (!type.is_complex()) return type;
  return type == kComplex64 ? kF32 : kF64;
}

bool Element::is_like(const Element& other) const {
  if (type != other.type || is(kQuantized) != other.is(kQuantized)) return false;
  return !quantization || (quantization->expressed == other.quantization->expressed &&
                           quantization->storage_min == other.quantization->storage_min &&
                           quantization->storage_max == other.quantization->storage_max);
}

bool Element::operator==(const Element& other) const {
  return is_like(other) &&
         (!quantization || (quantization->axis == other.quantization->axis &&
                            quantization->scales == other.quantization->scales &&
                            quantization->zero_points == other.quantization->zero_points));
}

Expr Array::expr() const {
  TENON_ASSERT(parts.size() == 1);
  return parts[0];
}

Array Array::map(const std::function<Expr(Expr)>& image) const {
  return zip(*this, [&](Expr part, Expr) { return image(part); });
}

Array Array::zip(const Array& other, const std::function<Expr(Expr, Expr)>& image) const {
  require_whole(*this);
  Array result = {element};
  for (size_t i = 0; i < parts.size(); ++i) result.parts.push_back(image(parts[i], other.parts[i]));
  result.shape = result.parts[0].shape();
  return result;
}

Array make_array(Exprs parts) {
  ElementType element = parts[0].element();
  if (parts.size() == 2) element = element == kF32 ? kComplex64 : kComplex128;
  return {element, parts[0].shape(), std::move(parts)};
}

Array zeros(Builder& builder, Element element, const Shape& shape) {
  const Expr zero(builder, builder.splat(Scalar::from_bits(element.part(), 0), shape));
  return {element, shape, Exprs(element.part_count(), zero)};
}

Array pad(const Array& x, const Array& fill, const Shape& shape, const Index& low,
          const Index& step) {
  return x.zip(fill, [&](Expr part, Expr with) { return pad(part, with, shape, low, step); });
}

Expr interleave(const Array& x) {
  if (!x.element.is(kComplex)) return x.expr();
  return stack(all_parts({x}), x.rank());
}

Array deinterleave(Expr x, Element element) {
  if (!element.is(kComplex)) return {element, x.shape(), {x}};
  return make_array({index_along(x, x.rank() - 1, 0), index_along(x, x.rank() - 1, 1)});
}

void require_whole(const Array& x) {
  if (x.sharding) fail({}, "{} is sharded; {}", x, kNeedsPartitioning);
}

Exprs all_parts(const Arrays& arrays) {
  std::ranges::for_each(arrays, require_whole);
  Exprs parts;
  for (const Array& x : arrays) parts.insert(parts.end(), x.parts.begin(), x.parts.end());
  return parts;
}

Values all_values(const Arrays& arrays) { return values_of(all_parts(arrays)); }

std::vector<graph::Type> part_types(const Arrays& arrays) {
  std::vector<graph::Type> types;
  for (const Array& x : arrays) {
    types.insert(types.end(), x.element.part_count(), {x.element.part(), x.shape});
  }
  return types;
}

Arrays regroup(const Arrays& models, const Exprs& parts) {
  Arrays arrays;
  auto next = parts.begin();
  for (const Array& model : models) {
    const auto end = next + model.element.part_count();
    arrays.push_back({model.element, next->shape(), {next, end}});
    next = end;
  }
  return arrays;
}

std::vector<const mlir::Type*> leaves(const mlir::Type& type) {
  std::vector<const mlir::Type*> found;
  append_leaves(type, found);
  return found;
}

bool are_compatible(const mlir::Type& a, const mlir::Type& b) {
  if (&a == &b) return true;
  if (a.kind != b.kind) return false;
  if (a.kind == mlir::Type::Tuple) {
    return std::ranges::equal(a.members, b.members,
                              [](auto* x, auto* y) { return are_compatible(*x, *y); });
  }
  return a.kind == mlir::Type::Tensor && Element(a).is_like(Element(b)) &&
         std::ranges::equal(a.shape, b.shape, [](int64_t x, int64_t y) {
           return x == y || x == mlir::kDynamic || y == mlir::kDynamic;
         });
}

std::string to_string(const Element& element) {
  std::string stored = tenon::to_string(element.type);
  if (!element.quantization) return stored;
  return fmt::format("!quant.uniform<{}:{}>", stored, tenon::to_string(element.expressed()));
}

std::string to_string(const Array& array) {
  std::string text = "tensor<";
  for (const Dim& size : array.shape) {
    text += size.is_constant() ? std::to_string(size.offset()) + "x" : "?x";
  }
  return text + to_string(array.element) + ">";
}

}  // namespace tenon::stablehlo
