#include "import/aten/translator.h"

#include <algorithm>

namespace tenon::aten {
namespace {

// PyTorch has recorded the formula of each size, so the nodes that compute them need no ops.
bool computes_only_sizes(const syntax::Node& node) {
  const bool is_arithmetic = node.op.starts_with("python::") || node.op.starts_with("sym_");
  return is_arithmetic && std::ranges::all_of(node.outputs, [](const syntax::Argument& output) {
           return output.kind == syntax::Argument::SymInt;
         });
}

}  // namespace

Declared declared_in(const syntax::Graph& graph, const std::string& tensor,
                     const Symbols& symbols) {
  const auto found = graph.tensors.find(tensor);
  if (found == graph.tensors.end()) fail({}, "the tensor '{}' has no type", tensor);
  const syntax::TensorType& type = found->second;
  if (!type.element || !type.is_strided)
    fail({}, "the tensor '{}' is sparse, or has a type of element that Tenon lacks", tensor);
  if (type.sizes.size() > kMaxRank)
    fail({}, "the tensor '{}' has a rank above {}", tensor, kMaxRank);
  Declared declared = {.element = *type.element, .offset = symbols.evaluate(type.offset)};
  for (const syntax::Size& size : type.sizes) declared.shape.push_back(symbols.evaluate(size));
  for (const syntax::Size& stride : type.strides)
    declared.strides.push_back(symbols.evaluate(stride));
  if (std::ranges::any_of(declared.shape,
                          [](const Dim& n) { return n.constant().value_or(0) < 0; }))
    fail({}, "the tensor '{}' has the shape {}", tensor, to_string(declared.shape));
  static_cast<void>(element_count(declared.shape) * sizeof(int64_t));  // throws if it overflows
  return declared;
}

Translator::Translator(const OpTable& ops, SourceFile& file, graph::Function& function,
                       Sizes& sizes, const Symbols& symbols)
    : ops_(ops), file_(file), sizes_(sizes), symbols_(symbols), builder_(function, function.body) {
  builder_.location = {&file};
}

std::vector<Exprs> Translator::inline_graph(const syntax::Graph& graph,
                                            const std::vector<Exprs>& arguments) {
  if (graph.inputs.size() != arguments.size())
    fail({}, "its graph takes {} inputs; expected {}", graph.inputs.size(), arguments.size());
  Scope scope = {graph};
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].empty()) scope.values[graph.inputs[i].text] = arguments[i];
  }
  const std::unique_ptr<Translator, std::function<void(Translator*)>> leave(
      this, [enclosing = std::exchange(scope_, &scope)](auto* self) { self->scope_ = enclosing; });
  for (const syntax::Node& node : graph.nodes) {
    try {
      if (!computes_only_sizes(node)) translate(node);
    } catch (const Error& error) {
      lacks_.push_back({node.name, node.op, error.message()});
      stand_in_for(node);
    }
  }
  std::vector<Exprs> results;
  for (const syntax::Argument& output : graph.outputs)
    results.push_back(output.kind == syntax::Argument::None ? Exprs() : parts_of(output));
  return results;
}

void Translator::translate(const syntax::Node& syntax) {
  Node node(*this, syntax);
  builder_.location.origin = static_cast<uint32_t>(file_.origins.size());
  file_.origins.push_back(node.description);
  const auto definition = ops_.find(syntax.op);
  node.require(definition != ops_.end(), "is an op that Tenon lacks");
  const size_t first = builder_.block().ops.size();
  std::vector<Exprs> results;
  try {
    results = apply(node, *definition->second);
  } catch (const Error& error) {
    if (error.has_location()) throw;
    node.fail("is refused: {}", error.message());
  }
  for (const graph::Op& op : std::span(builder_.block().ops).subspan(first)) {
    node.check(op);
    for (const graph::Block& region : op.regions)
      graph::for_each_op(region, [&](const graph::Op& inner) { node.check(inner); });
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].empty()) scope_->values[syntax.outputs[i].text] = results[i];
  }
}

// Gives the parts of each output, with the type and the shape that are declared.
std::vector<Exprs> Translator::apply(Node& node, const OpDefinition& definition) {
  const std::vector<syntax::Argument>& outputs = node.syntax.outputs;
  const bool gives_complex =
      std::ranges::any_of(outputs, [&](const auto& output) { return is_complex(output); });
  const bool runs_twice = gives_complex && (definition.traits & OpDefinition::ByParts) != 0;
  node.require(!gives_complex || runs_twice || (definition.traits & OpDefinition::WithComplex) != 0,
               "does not make complex numbers");

  std::vector<Exprs> results(outputs.size());
  for (int run = 0; run < (runs_twice ? 2 : 1); ++run) {
    if (runs_twice) node.part = run;
    const Exprs made = definition.translate(node);
    auto next = made.begin();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].kind == syntax::Argument::None) {
        next += next != made.end();
        continue;
      }
      for (int parts = is_complex(outputs[i]) && !runs_twice ? 2 : 1; parts > 0; --parts) {
        node.require(next != made.end(), "asks for output {}, which Tenon does not make", i);
        const Expr x = *next++;
        if (run == 1 && !is_complex(outputs[i])) continue;
        results[i].push_back(node.wants(i) ? node.conform(x.to(node.element(i)), node.shape(i))
                                           : x);
      }
    }
  }
  return results;
}

// Where even the type is beyond Tenon there is no value, and the nodes that read it are refused
// too.
void Translator::stand_in_for(const syntax::Node& syntax) {
  for (const syntax::Argument& output : syntax.outputs) {
    try {
      const Declared type = declared(output.text);
      scope_->values[output.text] =
          Exprs(is_complex(output) ? 2 : 1, full(builder_, type.shape, 0, part_type(type.element)));
    } catch (const Error&) {
      scope_->values.erase(output.text);
    }
  }
}

Declared Translator::declared(const std::string& tensor) const {
  return declared_in(scope_->graph, tensor, symbols_);
}

Dim Translator::size_of(const std::string& sym_int) const {
  const auto found = scope_->graph.integers.find(sym_int);
  if (found == scope_->graph.integers.end()) fail({}, "the integer '{}' has no formula", sym_int);
  return symbols_.evaluate(found->second);
}

bool Translator::is_complex(const syntax::Argument& argument) const {
  if (argument.kind != syntax::Argument::Tensor) return argument.kind == syntax::Argument::Complex;
  const auto found = scope_->graph.tensors.find(argument.text);
  return found != scope_->graph.tensors.end() && found->second.element.value_or(kF32).is_complex();
}

Exprs Translator::parts_of(const syntax::Argument& argument, std::optional<ElementType> wanted) {
  using enum syntax::Argument::Kind;
  const auto real = [&](double x) { return full(builder_, {}, x, wanted.value_or(kF64)); };
  const auto integer = [&](ElementType natural) {
    return Expr(builder_,
                builder_.splat(Scalar::from_int(wanted.value_or(natural), argument.integer)));
  };
  switch (argument.kind) {
    case Integer: return {integer(kI64)};
    case Bool: return {integer(kBool)};
    case Real: return {real(argument.real)};
    case Complex: return {real(argument.real), real(argument.imaginary)};
    case SymInt:
      if (!scope_->values.contains(argument.text))
        return {iota(builder_, {}, size_of(argument.text))};
      [[fallthrough]];
    case Tensor:
    case SymFloat:
    case SymBool:
      if (const auto found = scope_->values.find(argument.text); found != scope_->values.end())
        return found->second;
      fail({}, "'{}' is no input or earlier output", argument.text);
    default: fail({}, "found another argument where a tensor or a number is needed");
  }
}

}  // namespace tenon::aten
