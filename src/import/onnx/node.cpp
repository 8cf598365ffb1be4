#include "import/onnx/node.h"

#include <algorithm>

#include "graph/entry_check.h"
#include "import/onnx/tensors.h"
#include "import/onnx/translator.h"

namespace tenon::onnx {
namespace {

// Far beyond any real one, and small enough that sums and products of a few do not overflow.
constexpr int64_t kLargestCount = int64_t{1} << 31;

std::string type_name(Expr x) { return graph::to_string(graph::Type{x.element(), x.shape()}); }

}  // namespace

void Node::refuse(const std::string& message) const {
  throw Error(fmt::format("{} {}", syntax::describe(syntax), message), translator.file());
}

bool Node::wants(size_t output) const {
  return output < syntax.outputs.size() && !syntax.outputs[output].empty();
}

Value Node::value(size_t number) const {
  if (!has(number)) fail("lacks its input {}", number);
  return *given[number];
}

Expr Node::input(size_t number) const {
  require(!translator.sequence(value(number)), "takes the sequence '{}'; expected a tensor",
          syntax.inputs[number]);
  return {builder, value(number)};
}

Expr Node::input(size_t number, int rank) const {
  const Expr x = input(number);
  require(x.rank() == rank, "takes '{}', which is {}; expected rank {}", syntax.inputs[number],
          type_name(x), rank);
  return x;
}

Expr Node::input_of_rank_at_least(size_t number, int rank) const {
  const Expr x = input(number);
  require(x.rank() >= rank, "takes '{}', which is {}; expected at least rank {}",
          syntax.inputs[number], type_name(x), rank);
  return x;
}

Expr Node::input_of_shape(size_t number, const Shape& shape) const {
  return conform(input(number, static_cast<int>(shape.size())), shape);
}

Expr Node::scalar(size_t number) const {
  const Expr x = input(number);
  require(element_count(x.shape()) == 1, "takes '{}', which is {}; expected one element",
          syntax.inputs[number], type_name(x));
  return reshape(x, {});
}

Expr Node::indices(size_t number) const {
  const Expr x = input(number);
  require(x.element() == kI32 || x.element() == kI64,
          "takes '{}', which is {}; expected i32 or i64", syntax.inputs[number], type_name(x));
  return x;
}

Exprs Node::inputs() const {
  Exprs all = {input(0)};
  for (size_t i = 1; i < given.size(); ++i) all.push_back(input(i));
  return all;
}

Expr Node::wide_input(size_t number) const {
  return widen(translator.precision().unrounded(input(number)));
}

Dims Node::sizes(size_t number) const { return translator.sizes_of(*this, input(number).to(kI64)); }

Dim Node::size(size_t number) const {
  return translator.sizes_of(*this, scalar(number).to(kI64))[0];
}

std::vector<int64_t> Node::constant_integers(size_t number) const {
  const Tensor tensor = translator.constant_of(*this, indices(number));
  std::vector<int64_t> numbers(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) numbers[i] = tensor.at(i).to_int();
  return numbers;
}

std::vector<double> Node::constant_reals(size_t number) const {
  const Tensor tensor = translator.constant_of(*this, input(number));
  std::vector<double> numbers(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) numbers[i] = tensor.at(i).to_double();
  return numbers;
}

const syntax::Attribute& Node::attribute(std::string_view name) const {
  require(has(name), "lacks the attribute {}", name);
  return *attributes.at(name);
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  if (!has(name) && otherwise) return *otherwise;
  require(attribute(name).integers.size() == 1, "has to have one integer as its {}", name);
  return attribute(name).integers[0];
}

int64_t Node::positive(std::string_view name, std::optional<int64_t> otherwise) const {
  const int64_t number = integer(name, otherwise);
  require(number > 0 && number <= kLargestCount, "has {} as its {}; expected 1 to {}", number, name,
          kLargestCount);
  return number;
}

bool Node::flag(std::string_view name, bool otherwise) const {
  return integer(name, otherwise ? 1 : 0) != 0;
}

double Node::real(std::string_view name, double otherwise) const {
  if (!has(name)) return otherwise;
  require(attribute(name).reals.size() == 1, "has to have one float as its {}", name);
  return attribute(name).reals[0];
}

std::string_view Node::choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) const {
  if (!has(name)) return *choices.begin();
  const std::vector<std::string_view>& texts = attribute(name).texts;
  require(texts.size() == 1 && std::ranges::count(choices, texts[0]) > 0,
          "has '{}' as its {}; Tenon supports {}", fmt::join(texts, ", "), name,
          fmt::join(choices, ", "));
  return texts[0];
}

Dims Node::integers(std::string_view name, size_t count, int64_t least) const {
  if (!has(name)) return Dims(count, least);
  const std::vector<int64_t>& numbers = attribute(name).integers;
  const auto fits = [&](int64_t number) { return number >= least && number <= kLargestCount; };
  require(numbers.size() == count && std::ranges::all_of(numbers, fits),
          "has [{}] as its {}; expected {} numbers from {} up", fmt::join(numbers, ", "), name,
          count, least);
  return {numbers.begin(), numbers.end()};
}

ElementType Node::element_type(std::string_view name, std::optional<ElementType> otherwise) const {
  if (otherwise && integer(name, 0) == 0) return *otherwise;
  return onnx::element_type(integer(name), fmt::format("its attribute '{}'", name));
}

const syntax::Graph& Node::graph(std::string_view name) const {
  require(attribute(name).graph != nullptr, "has to have a graph as its {}", name);
  return *attribute(name).graph;
}

std::optional<Dims> Node::sizes(std::string_view name, size_t number) const {
  if (has(name)) return Dims(attribute(name).integers.begin(), attribute(name).integers.end());
  return has(number) ? std::optional(sizes(number)) : std::nullopt;
}

std::optional<std::vector<int64_t>> Node::constant_integers(std::string_view name,
                                                            size_t number) const {
  if (has(name)) return attribute(name).integers;
  return has(number) ? std::optional(constant_integers(number)) : std::nullopt;
}

int Node::axis(int64_t number, int rank) const {
  require(number >= -rank && number < rank, "names axis {} of a tensor of rank {}", number, rank);
  return static_cast<int>(number < 0 ? number + rank : number);
}

Axes Node::axes(const std::vector<int64_t>& numbers, int rank) const {
  Axes all;
  for (const int64_t number : numbers) {
    require(std::ranges::count(all, axis(number, rank)) == 0, "names axis {} twice", number);
    all.push_back(axis(number, rank));
  }
  return all;
}

const Facts& Node::facts() const { return translator.sizes().facts(); }

void Node::require_nonnegative(const Dim& dim, const Dim& a, const Dim& b,
                               std::string_view message) const {
  const auto complain = [&]() -> Sizes::Complaint {
    return {fmt::format("{} {}", syntax::describe(syntax), message), {a, b}};
  };
  if (!translator.sizes().require_nonnegative(dim, complain))
    refuse(graph::describe({dim, std::string(message), {a, b}}));
}

void Node::require_at_most(const Dim& a, const Dim& b, std::string_view message) const {
  require_nonnegative(b - a, a, b, message);
}

Dim Node::require_equal(const Dim& a, const Dim& b, std::string_view message) const {
  if (a == b) return a;
  require_nonnegative(a - b, a, b, message);
  require_nonnegative(b - a, a, b, message);
  return b.complexity() < a.complexity() ? b : a;
}

Dim Node::divide(const Dim& whole, const Dim& parts, std::string_view what) const {
  require_at_most(1, parts, fmt::format("divides {} into {{1}} parts", what));
  Dim part = facts().simplify(floor_div(whole, parts));
  const std::string message = fmt::format("cannot divide {{0}} {} into {{1}} equal parts", what);
  require_nonnegative(part * parts - whole, whole, parts, message);
  return part;
}

Expr Node::conform(Expr x, const Shape& shape) const {
  if (x.shape() == shape) return x;
  const std::string message =
      fmt::format("has {} where it needs the shape {}", type_name(x), to_string(shape));
  if (x.rank() != shape.size()) refuse(message);
  for (int a = 0; a < x.rank(); ++a)
    require_equal(x.size(a), shape[a], message + ": the sizes {0} and {1} differ");
  return crop(x, shape);
}

Shape Node::common_shape(const Shape& a, const Shape& b) const {
  if (a.size() < b.size()) return common_shape(join(Shape(b.size() - a.size(), 1), a), b);
  Shape common = a;
  auto size = common.end() - std::ssize(b);
  for (const Dim& other : b) {
    if (*size == 1) {
      *size = other;
    } else if (other != 1 && other != *size) {
      *size =
          require_equal(*size, other,
                        fmt::format("cannot broadcast {} with {}: the sizes {{0}} and {{1}} differ",
                                    to_string(a), to_string(b)));
    }
    ++size;
  }
  return common;
}

Expr Node::broadcastable(Expr x, const Shape& shape) const {
  const auto rank = std::ssize(shape);
  require(x.rank() <= rank, "cannot broadcast {} to {}", type_name(x), to_string(shape));
  for (int a = 0; a < x.rank(); ++a) {
    const Dim& wanted = shape[rank - x.rank() + a];
    if (x.size(a) == 1 || x.size(a) == wanted) continue;
    require_equal(x.size(a), wanted,
                  fmt::format("cannot broadcast {} to {}: the sizes {{0}} and {{1}} differ",
                              type_name(x), to_string(shape)));
  }
  return x;
}

Expr Node::broadcast(Expr x, const Shape& shape) const {
  return broadcast_to(broadcastable(x, shape), shape);
}

Exprs Node::broadcast(Exprs tensors) const {
  Shape shape;
  for (const Expr& x : tensors) shape = common_shape(shape, x.shape());
  for (Expr& x : tensors) x = broadcast(x, shape);
  return tensors;
}

Expr Node::vector_along(Expr x, const Shape& shape, int axis) const {
  return importing::broadcast(conform(x, {shape.at(axis)}), shape, {axis});
}

Expr Node::along(Expr x, const Shape& shape, int axis) const {
  if (element_count(x.shape()) == 1) return broadcast_to(reshape(x, {}), shape);
  return vector_along(x, shape, axis);
}

}  // namespace tenon::onnx
