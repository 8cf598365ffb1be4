#include "import/aten/node.h"

#include <algorithm>

#include "import/aten/translator.h"

namespace tenon::aten {

using syntax::Argument;

ElementType part_type(ElementType element) {
  if (!element.is_complex()) return element;
  return element == kComplex64 ? kF32 : kF64;
}

ElementType number_type(Argument::Kind kind) {
  return kind == Argument::SymInt ? kI64 : kind == Argument::SymBool ? kBool : kF64;
}

Node::Node(Translator& translator, const syntax::Node& syntax)
    : CheckedNode(translator.builder(), translator.sizes(), translator.file(),
                  syntax::describe(syntax)),
      translator(translator),
      syntax(syntax) {}

bool Node::wants(size_t output) const {
  return output < syntax.outputs.size() && syntax.outputs[output].kind == Argument::Tensor;
}

Declared Node::result(size_t output) const {
  require(wants(output), "has no tensor as its output {}", output);
  return translator.declared(syntax.outputs[output].text);
}

Node::Name Node::name_of_input(size_t position) const {
  require(position < syntax.inputs.size(), "lacks its input {}", position);
  return syntax.inputs[position].first;
}

bool Node::has(Name name) const {
  return std::ranges::any_of(syntax.inputs, [&](const auto& input) {
    return input.first == name && input.second.kind != Argument::None;
  });
}

const Argument& Node::argument(Name name) const {
  require(has(name), "lacks its argument {}", name);
  return std::ranges::find(syntax.inputs, name, &std::pair<std::string, Argument>::first)->second;
}

std::span<const Argument> Node::items(Name name) const {
  if (!has(name)) return {};
  const Argument& given = argument(name);
  return given.kind == Argument::List ? std::span(given.items) : std::span(&given, 1);
}

bool Node::is_complex(Name name) const {
  return has(name) && translator.is_complex(argument(name));
}

Declared Node::declared(Name name) const {
  require(is_tensor(name), "has to have a tensor as its {}", name);
  return translator.declared(argument(name).text);
}

// Only floats have an imaginary part. Other tensors are positions or masks, which both parts share.
Expr Node::tensor(const Argument& argument) const {
  const Exprs parts = translator.parts_of(argument);
  require(parts.size() == 1 || part, "does not take complex numbers");
  if (parts.size() == 2) return parts[*part];
  const Expr x = parts[0];
  const bool is_summand = x.element().is_float() || argument.kind != Argument::Tensor;
  return part == 1 && is_summand ? full(builder, x.shape(), 0, x.element()) : x;
}

Expr Node::tensor(Name name, int rank) const {
  const Expr x = tensor(name);
  require(x.rank() == rank, "has {} as its {}; expected rank {}", type_name(x), name, rank);
  return x;
}

Exprs Node::tensors(Name name) const {
  Exprs all;
  for (const Argument& item : items(name)) all.push_back(tensor(item));
  return all;
}

Complex Node::complex(Name name) const {
  const Exprs parts = translator.parts_of(argument(name));
  if (parts.size() == 2) return Complex(parts);
  return {parts[0], full(builder, parts[0].shape(), 0, parts[0].element())};
}

Expr Node::scalar(Name name, ElementType element, std::optional<double> otherwise) const {
  if (!has(name) && otherwise) return full(builder, {}, *otherwise, element);
  require(!is_complex(name), "does not take a complex number as its {}", name);
  return translator.parts_of(argument(name), element)[0].to(element);
}

Expr Node::converted(const Argument& argument) const {
  if (translator.is_complex(argument)) return tensor(argument).to(element());
  const Expr x = translator.parts_of(argument, element())[0];
  return part == 1 ? full(builder, x.shape(), 0, element()) : x.to(element());
}

// Eager rounds a tensor to the result's type on the way, but not a number.
Expr Node::operand(Name name) const {
  if (!is_tensor(name) && !part) return broadcast(scalar(name, math_type()), shape());
  const Expr x = tensor(name);
  return broadcast((x.rank() > 0 ? x.to(element()) : x).to(math_type()), shape());
}

Complex Node::complex_operand(Name name) const {
  return complex(name).map([&](Expr x) { return broadcast(x.to(math_type()), shape()); });
}

Dim Node::size(const Argument& argument) const {
  if (argument.kind == Argument::SymInt) return translator.size_of(argument.text);
  require(argument.kind == Argument::Integer || argument.kind == Argument::Bool,
          "has another argument where it needs an integer");
  return argument.integer;
}

Dim Node::size(Name name, std::optional<Dim> otherwise) const {
  return !has(name) && otherwise ? *otherwise : size(argument(name));
}

Dims Node::sizes(Name name) const {
  Dims all;
  for (const Argument& item : items(name)) all.push_back(size(item));
  return all;
}

int64_t Node::integer(Name name, std::optional<int64_t> otherwise) const {
  const Dim number = size(name, otherwise);
  require(number.is_constant(), "needs a constant as its {}", name);
  return number.offset();
}

std::vector<int64_t> Node::integers(Name name) const {
  const std::optional<std::vector<int64_t>> numbers = static_shape(sizes(name));
  require(numbers.has_value(), "needs constants as its {}", name);
  return *numbers;
}

double Node::real(Name name, std::optional<double> otherwise) const {
  if (!has(name) && otherwise) return *otherwise;
  const Argument& given = argument(name);
  require(given.kind != Argument::SymFloat, "needs a constant as its {}", name);
  return given.kind == Argument::Real ? given.real : static_cast<double>(integer(name));
}

std::string_view Node::text(Name name, std::string_view otherwise) const {
  return has(name) ? argument(name).text : otherwise;
}

int Node::dim(Name name, int rank, std::optional<int64_t> otherwise) const {
  return axis(integer(name, otherwise), std::max(rank, 1));
}

}  // namespace tenon::aten
