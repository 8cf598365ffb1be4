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

Value Array::value() const {
  TENON_ASSERT(parts.size() == 1);
  return parts[0];
}

Array make_array(const Builder& builder, Values parts) {
  ElementType element = builder.element(parts[0]);
  if (parts.size() == 2) element = element == kF32 ? kComplex64 : kComplex128;
  Shape shape = builder.shape(parts[0]);
  return {element, std::move(shape), std::move(parts)};
}

Array zeros(Builder& builder, Element element, const Shape& shape) {
  const Value zero = builder.splat(Scalar::from_bits(element.part(), 0), shape);
  return {element, shape, Values(element.part_count(), zero)};
}

Array map_parts(const Builder& builder, const Array& x, const std::function<Value(Value)>& image) {
  Array result = {x.element};
  for (const Value part : x.parts) result.parts.push_back(image(part));
  result.shape = builder.shape(result.parts[0]);
  return result;
}

Array view(Builder& builder, const Array& x, const Shape& shape, const IndexMap& source) {
  require_whole(x);
  return map_parts(builder, x, [&](Value part) { return builder.view(part, shape, source); });
}

Array broadcast(Builder& builder, const Array& x, const Shape& shape, const Axes& axes) {
  return map_parts(builder, x, [&](Value part) { return builder.broadcast(part, shape, axes); });
}

Array transpose(Builder& builder, const Array& x, const Axes& permutation) {
  return map_parts(builder, x, [&](Value part) { return builder.transpose(part, permutation); });
}

Array flip(Builder& builder, const Array& x, const Axes& axes) {
  IndexMap source = identity_map(x.rank());
  for (const int i : axes) source[i] = x.shape[i] - 1 - source[i];
  return view(builder, x, x.shape, source);
}

Array reshape(Builder& builder, const Array& x, const Shape& shape) {
  return map_parts(builder, x, [&](Value part) { return builder.reshape(part, shape); });
}

Array pad(Builder& builder, const Array& x, const Array& fill, const Shape& shape,
          const graph::Pad& placement) {
  if (shape == x.shape && placement == graph::Pad{Index(x.rank(), 0), Index(x.rank(), 1)}) return x;
  Array result = {x.element, shape};
  for (size_t i = 0; i < x.parts.size(); ++i) {
    result.parts.push_back(
        builder.append_one(placement, {x.parts[i], fill.parts[i]}, {x.element.part(), shape}));
  }
  return result;
}

Value interleave(Builder& builder, const Array& x) {
  if (!x.element.is(kComplex)) return x.value();
  return builder.concatenate(view(builder, x, join(x.shape, {1}), identity_map(x.rank())).parts,
                             x.rank());
}

Array deinterleave(Builder& builder, Value x, Element element) {
  Array result = {element, builder.shape(x), {x}};
  if (!element.is(kComplex)) return result;
  result.shape.pop_back();
  const IndexMap whole = identity_map(result.rank());
  result.parts = {builder.view(x, result.shape, join(whole, {0})),
                  builder.view(x, result.shape, join(whole, {1}))};
  return result;
}

void require_whole(const Array& x) {
  if (x.sharding) fail({}, "{} is sharded; {}", x, kNeedsPartitioning);
}

Values all_parts(const Arrays& arrays) {
  std::ranges::for_each(arrays, require_whole);
  Values parts;
  for (const Array& x : arrays) parts.insert(parts.end(), x.parts.begin(), x.parts.end());
  return parts;
}

std::vector<graph::Type> part_types(const Arrays& arrays) {
  std::vector<graph::Type> types;
  for (const Array& x : arrays) {
    types.insert(types.end(), x.element.part_count(), {x.element.part(), x.shape});
  }
  return types;
}

Arrays regroup(const Builder& builder, const Arrays& models, const Values& parts) {
  Arrays arrays;
  auto next = parts.begin();
  for (const Array& model : models) {
    const auto end = next + model.element.part_count();
    arrays.push_back({model.element, builder.shape(*next), {next, end}});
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
