#include "import/onnx/node.h"

#include <algorithm>

#include "import/onnx/tensors.h"
#include "import/onnx/translator.h"

namespace tenon::onnx {
namespace {

// Far beyond any real one, and small enough that sums and products of a few do not overflow.
constexpr int64_t kLargestCount = int64_t{1} << 31;

}  // namespace

Node::Node(Translator& translator, const syntax::Node& syntax, int64_t version)
    : CheckedNode(translator.builder(), translator.sizes(), translator.file(),
                  syntax::describe(syntax)),
      translator(translator),
      syntax(syntax),
      version(version) {}

std::optional<std::string> Node::identity() const {
  constexpr size_t kLongestList = 256;
  std::string text = fmt::format("{:?} {}", syntax::qualified_op(syntax), version);
  for (const std::optional<Value>& input : given)
    text += input ? fmt::format(" {}", fmt::underlying(*input)) : " -";
  for (size_t i = 0; i < syntax.outputs.size(); ++i) text += wants(i) ? '+' : '-';
  for (const auto& [key, value] : attributes) {
    if (value->graph ||
        value->integers.size() + value->reals.size() + value->texts.size() > kLongestList)
      return std::nullopt;
    text += fmt::format("{:?}{}{}{}", key, value->integers, value->reals, value->texts);
    if (const std::optional<syntax::Tensor>& x = value->tensor) {
      size_t size = x->integers.size();
      for (const std::string_view piece : x->bytes) size += piece.size();
      if (size > kLongestList || !x->sparse.empty()) return std::nullopt;
      text += fmt::format("{}{}{}{}{}", x->type, x->dims, x->integers, x->bytes, x->external);
    }
  }
  return text;
}

bool Node::wants(size_t output) const {
  return output < syntax.outputs.size() && !syntax.outputs[output].empty();
}

std::string Node::name() const { return std::string(wants(0) ? syntax.outputs[0] : syntax.op); }

Value Node::value(size_t number) const {
  if (!has(number)) fail("lacks its input {}", number);
  return *given[number];
}

const Sequence& Node::sequence(size_t number) const {
  const Sequence* found = translator.sequence(value(number));
  require(found != nullptr, "takes the tensor '{}'; expected a sequence", syntax.inputs[number]);
  require(!found->appended_to, "reads a sequence to which its loop appends");
  return *found;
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
  require(element_count(x.shape()).constant().value_or(1) == 1,
          "takes '{}', which is {}; expected one element", syntax.inputs[number], type_name(x));
  return reshape(conform(x, Shape(x.rank(), 1)), {});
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

void Node::require_nonnegative(const Dim& dim, const Dim& a, const Dim& b,
                               std::string_view message) const {
  translator.assumptions().require({dim, fmt::format("{} {}", description, message), {a, b}});
}

void Node::require_in_call(Expr holds, std::string_view message, const Exprs& numbers) const {
  for (const Expr& hope : translator.assumptions().hopes) holds = holds | ~hope;
  CheckedNode::require_in_call(holds, message, numbers);
}

size_t Node::choose(const std::vector<Dims>& cases, const Dim& a, const Dim& b,
                    std::string_view message) const {
  return translator.assumptions().choose(cases, fmt::format("{} {}", description, message), {a, b});
}

int64_t Node::pin(const Dim& size, std::string_view what) const {
  return translator.assumptions().pin(size, fmt::format("{} takes {}", description, what));
}

Dim Node::common_size(const Dim& a, const Dim& b, std::string_view message) const {
  if (translator.assumptions().may_waver(a - b) && !facts().proves_equal(a, b)) {
    const Expr x = iota(builder, {}, a), y = iota(builder, {}, b);
    require_in_call((x == y) | (x == 1) | (y == 1), "cannot broadcast the sizes {} and {}", {x, y});
    return translator.as_symbols(*this, {min(max(a, b), a * b)})[0];
  }
  const std::array sizes = {b.complexity() < a.complexity() ? b : a, b, a};
  return sizes[choose({equal_sizes(a, b), equal_sizes(a, 1), equal_sizes(b, 1)}, a, b, message)];
}

Expr Node::stretchable(Expr x, int along, const Dim& size, std::string_view message) const {
  const Dim own = x.size(along);
  if (translator.assumptions().may_waver(own - size) && !facts().proves_equal(own, size)) {
    const Expr from = iota(builder, {}, own), to = iota(builder, {}, size);
    require_in_call((from == to) | (from == 1), "cannot broadcast {} elements to {}", {from, to});
    require_nonnegative(own - min(size, 1), own, size, message);
    return view(x, replaced(x.shape(), along, size),
                replaced(identity_map(x.rank()), along, min(tenon::axis(along), own - 1)));
  }
  const bool is_one =
      choose({equal_sizes(own, size), equal_sizes(own, 1)}, own, size, message) == 1;
  return is_one ? slice(x, along, 0, 1) : x;
}

}  // namespace tenon::onnx
