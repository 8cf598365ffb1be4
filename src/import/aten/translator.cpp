#include "import/aten/translator.h"

#include <algorithm>
#include <set>

namespace tenon::aten {
namespace {

using syntax::Argument;

// These only run their graph, in a mode whose effects tracing has recorded.
bool is_wrapper(const std::string& op) {
  return op == "higher_order::wrap_with_set_grad_enabled" ||
         op == "higher_order::wrap_with_autocast" || op == "higher_order::invoke_subgraph";
}

// Autocast converts their operands to the type of the result, and records no node for that.
bool is_autocast(std::string_view op) {
  static const std::set<std::string_view> names = {
      "addbmm", "addmm",  "baddbmm", "bmm",   "einsum",
      "linear", "matmul", "mm",      "prelu", "scaled_dot_product_attention"};
  return names.contains(op) || op.starts_with("conv");
}

}  // namespace

Declared declared_in(const syntax::Graph& graph, const std::string& tensor, Symbols& symbols) {
  const auto found = graph.tensors.find(tensor);
  if (found == graph.tensors.end()) fail({}, "the tensor '{}' has no type", tensor);
  const syntax::TensorType& type = found->second;
  if (!type.element || !type.is_strided)
    fail({}, "the tensor '{}' is sparse, or has a type of element that Tenon lacks", tensor);
  if (type.sizes.size() > kMaxRank)
    fail({}, "the tensor '{}' has a rank above {}", tensor, kMaxRank);
  Declared declared = {.element = *type.element};
  for (const syntax::Size& size : type.sizes) declared.shape.push_back(symbols.evaluate(size));
  const auto is_known = [&](const syntax::Size& size) { return symbols.known(size).has_value(); };
  if (is_known(type.offset) && std::ranges::all_of(type.strides, is_known)) {
    declared.offset = symbols.evaluate(type.offset);
    for (const syntax::Size& stride : type.strides)
      declared.strides.push_back(symbols.evaluate(stride));
  }
  if (std::ranges::any_of(declared.shape,
                          [](const Dim& n) { return n.constant().value_or(0) < 0; }))
    fail({}, "the tensor '{}' has the shape {}", tensor, to_string(declared.shape));
  static_cast<void>(element_count(declared.shape) * sizeof(int64_t));  // throws if it overflows
  return declared;
}

Translator::Variables Translator::inline_graph(const syntax::Graph& graph,
                                               const Variables& arguments) {
  if (graph.inputs.size() != arguments.size())
    fail({}, "its graph takes {} inputs; expected {}", graph.inputs.size(), arguments.size());
  Scope scope = {graph};
  const std::unique_ptr<Translator, std::function<void(Translator*)>> leave(
      this, [enclosing = std::exchange(scope_, &scope)](auto* self) { self->scope_ = enclosing; });
  for (size_t i = 0; i < arguments.size(); ++i) define(graph.inputs[i], arguments[i]);
  for (const syntax::Node& node : graph.nodes) {
    try {
      if (!computes_known_sizes(node)) translate(node);
    } catch (const Error& error) {
      lacks_.push_back({node.name, node.op, error.message()});
      stand_in_for(node);
    }
    autocast_.reset();
  }
  Variables results;
  for (const Argument& output : graph.outputs) {
    const bool is_lost = !lacks_.empty() && !scope.variables.contains(output.text);
    results.push_back(is_lost && output.is_named() ? Memory::Variable() : variable_of(output));
  }
  return results;
}

std::vector<Exprs> Translator::inline_pure_graph(const syntax::Graph& graph,
                                                 const std::vector<Exprs>& arguments) {
  Variables copies;
  for (const Exprs& parts : arguments) copies.push_back(memory_.add(parts));
  std::vector<Exprs> results;
  for (const Memory::Variable& result : inline_graph(graph, copies))
    results.push_back(memory_.read(result));
  if (std::ranges::any_of(copies, [&](const auto& copy) { return memory_.is_written(copy); }))
    fail({}, "its graph updates an input in place");
  return results;
}

// Only tensors and numbers have one.
Memory::Variable Translator::variable_of(const Argument& argument) {
  if (!argument.is_named()) {
    const bool is_number = argument.kind >= Argument::Integer && argument.kind <= Argument::Complex;
    return is_number ? memory_.add(parts_of(argument)) : Memory::Variable();
  }
  if (const auto found = scope_->variables.find(argument.text); found != scope_->variables.end())
    return found->second;
  if (argument.kind != Argument::SymInt)
    fail({}, "'{}' is no input or earlier output", argument.text);
  return memory_.add(parts_of(argument));
}

void Translator::define(const Argument& name, const Memory::Variable& variable) {
  if (variable.empty() || !name.is_named()) return;
  const Exprs parts = memory_.read(variable);
  if ((name.kind != Argument::Tensor && parts[0].rank() > 0) ||
      parts.size() != (is_complex(name) ? 2 : 1))
    fail({}, "'{}' is declared as another type than {}", name.text, type_name(parts[0]));
  scope_->variables[name.text] = variable;
  const auto formula = graph().formulas.find(name.text);
  if (name.kind != Argument::SymInt || formula == graph().formulas.end()) return;
  if (const std::optional<std::string> symbol = symbols_.undefined(formula->second))
    symbols_.define_as_data(*symbol, parts[0].to(kI64));
}

// PyTorch has recorded the formula of each size, so the nodes that compute them need no ops.
bool Translator::computes_known_sizes(const syntax::Node& syntax) const {
  const bool is_arithmetic = syntax.op.starts_with("python::") || syntax.op.starts_with("sym_");
  return is_arithmetic && std::ranges::all_of(syntax.outputs, [&](const Argument& output) {
           if (output.kind != Argument::SymInt) return !output.is_named();
           const auto formula = graph().formulas.find(output.text);
           return formula != graph().formulas.end() && symbols_.known(formula->second);
         });
}

void Translator::translate(const syntax::Node& syntax) {
  const std::optional<Spelling> spelling = find_op(ops_, syntax.op);
  std::optional<syntax::Node> respelled;
  if (spelling && spelling->op != syntax.op) respelled.emplace(syntax).op = spelling->op;
  Node node(*this, respelled ? *respelled : syntax);
  if (respelled) node.description = syntax::describe(syntax);
  builder_.location.origin = static_cast<uint32_t>(file_.origins.size());
  file_.origins.push_back(node.description);
  node.require(spelling || is_wrapper(syntax.op), "is an op that Tenon lacks");
  try {
    // Views that a write has outdated are made again here, and not in some region of the op's.
    for (const Argument* each : syntax::operands(syntax)) {
      if (each->kind == Argument::Tensor) memory_.read(variable_of(*each));
    }
    spelling ? apply_and_store(node, *spelling) : inline_wrapped(node);
  } catch (const Error& error) {
    if (error.has_location()) throw;
    node.fail("is refused: {}", error.message());
  }
}

// The last arguments are the graph's.
void Translator::inline_wrapped(const Node& node) {
  const std::vector<const Argument*> given = syntax::operands(node.syntax);
  const auto wrapped = std::ranges::find(given, Argument::Subgraph, &Argument::kind);
  node.require(wrapped != given.end(), "has no graph");
  const syntax::Graph& graph = *(*wrapped)->graph;
  Variables arguments;
  for (const Argument* each : std::span(given).last(std::min(given.size(), graph.inputs.size())))
    arguments.push_back(variable_of(*each));
  const Variables results = inline_graph(graph, arguments);
  for (size_t i = 0; i < std::min(results.size(), node.syntax.outputs.size()); ++i)
    define(node.syntax.outputs[i], results[i]);
}

void Translator::apply_and_store(Node& node, const Spelling& spelling) {
  const syntax::Node& syntax = node.syntax;
  if (is_autocast(syntax.op) && node.wants(0) && node.element().is_narrow_float())
    autocast_ = node.element();
  const size_t first = builder_.block().ops.size();
  const std::vector<Exprs> results = apply(node, *spelling.definition);
  for (const graph::Op& op : std::span(builder_.block().ops).subspan(first)) {
    node.check(op);
    for (const graph::Block& region : op.regions)
      graph::for_each_op(region, [&](const graph::Op& inner) { node.check(inner); });
  }

  const int traits = spelling.definition->traits;
  // In place, a view such as `unsqueeze_` changes no element.
  if (spelling.writes != Spelling::Nothing && (traits & OpDefinition::Aliases) == 0) {
    node.require(results.size() == 1 && node.wants(0), "updates other than one tensor in place");
    const Node::Name name = spelling.writes == Spelling::Out ? "out" : node.name_of_input(0);
    const Memory::Variable target = variable_of(node.argument(name));
    node.require(node.is_tensor(name), "updates a number in place");
    Exprs parts = results[0];
    for (Expr& x : parts) x = node.conform(x, memory_.read(target)[0].shape());
    if (values_of(parts) != values_of(memory_.read(target))) memory_.write(target, parts);
    return define(syntax.outputs[0], target);
  }
  const auto shares_memory = [&](const Argument& output) {
    if ((traits & OpDefinition::MayAlias) == 0) return (traits & OpDefinition::Aliases) != 0;
    return !node.flag("copy") && !node.flag("train") &&
           syntax::lie_alike(graph(), node.argument(node.name_of_input(0)).text, output.text);
  };
  const auto store = [&](size_t i) {
    if (shares_memory(syntax.outputs[i]))
      return memory_.add_view(variable_of(node.argument(node.name_of_input(0))), results[i], first);
    if ((traits & OpDefinition::AliasesItems) == 0 || i >= node.items("tensors").size())
      return memory_.add(results[i]);
    return memory_.add_view(variable_of(node.items("tensors")[i]), results[i], first, Memory::Copy);
  };
  for (size_t i = 0; i < results.size(); ++i) define(syntax.outputs[i], store(i));
}

// Gives the parts of each output, with the type and the shape that are declared.
std::vector<Exprs> Translator::apply(Node& node, const OpDefinition& definition) {
  const std::vector<Argument>& outputs = node.syntax.outputs;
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
      if (!outputs[i].is_named()) {
        next += next != made.end();
        continue;
      }
      for (int parts = is_complex(outputs[i]) && !runs_twice ? 2 : 1; parts > 0; --parts) {
        node.require(next != made.end(), "asks for output {}, which Tenon does not make", i);
        const Expr x = *next++;
        if (run == 0 || is_complex(outputs[i])) results[i].push_back(as_declared(node, i, x));
      }
    }
  }
  return results;
}

// A size that depends on data is a new symbol, which stands for whatever the op has made.
Expr Translator::as_declared(const Node& node, size_t output, Expr x) {
  const auto& name = node.syntax.outputs[output];
  if (name.kind != Argument::Tensor) return node.conform(x, {}).to(number_type(name.kind));
  const auto type = graph().tensors.find(name.text);
  for (int a = 0;
       type != graph().tensors.end() && type->second.sizes.size() == x.rank() && a < x.rank();
       ++a) {
    if (const std::optional<std::string> symbol = symbols_.undefined(type->second.sizes[a]))
      symbols_.define(*symbol, x.size(a));
  }
  const Declared result = node.result(output);
  return node.conform(x.to(part_type(result.element)), result.shape);
}

// So that the nodes after it are not refused too, as they are if even its type is beyond Tenon.
void Translator::stand_in_for(const syntax::Node& syntax) {
  for (const Argument& output : syntax.outputs) {
    try {
      if (const auto found = graph().tensors.find(output.text); found != graph().tensors.end()) {
        for (const syntax::Size& size : found->second.sizes) {
          if (const std::optional<std::string> symbol = symbols_.undefined(size))
            symbols_.define_as_data(*symbol, full(builder_, {}, 0, kI64));
        }
      }
      const Declared type = output.kind == Argument::Tensor ? declared(output.text)
                                                            : Declared{number_type(output.kind)};
      const Expr zeros = full(builder_, type.shape, 0, part_type(type.element));
      define(output, memory_.add(Exprs(is_complex(output) ? 2 : 1, zeros)));
    } catch (const Error&) {
      scope_->variables.erase(output.text);
    }
  }
}

Declared Translator::declared(const std::string& tensor) const {
  return declared_in(scope_->graph, tensor, symbols_);
}

Dim Translator::size_of(const std::string& sym_int) const {
  const auto found = scope_->graph.formulas.find(sym_int);
  if (found == scope_->graph.formulas.end()) fail({}, "the integer '{}' has no formula", sym_int);
  return symbols_.evaluate(found->second);
}

bool Translator::is_complex(const Argument& argument) const {
  if (argument.kind != Argument::Tensor) return argument.kind == Argument::Complex;
  const auto found = scope_->graph.tensors.find(argument.text);
  return found != scope_->graph.tensors.end() && found->second.element.value_or(kF32).is_complex();
}

Exprs Translator::parts_of(const Argument& argument, std::optional<ElementType> wanted) {
  using enum Argument::Kind;
  const auto real = [&](double x) { return full(builder_, {}, x, wanted.value_or(kF64)); };
  const auto integer = [&](ElementType natural) {
    const ElementType type = argument.kind == Unsigned ? kU64 : wanted.value_or(natural);
    return Expr(builder_, builder_.splat(Scalar::from_int(type, argument.integer)));
  };
  switch (argument.kind) {
    case Integer: return {integer(kI64)};
    case Unsigned: return {integer(kU64)};
    case Bool: return {integer(kBool)};
    case Real: return {real(argument.real)};
    case Complex: return {real(argument.real), real(argument.imaginary)};
    case SymInt:
      if (!scope_->variables.contains(argument.text))
        return {iota(builder_, {}, size_of(argument.text))};
      [[fallthrough]];
    case SymFloat:
    case SymBool: return memory_.read(variable_of(argument));
    case Tensor: {
      Exprs parts = memory_.read(variable_of(argument));
      if (autocast_ && parts[0].element().is_float()) parts[0] = parts[0].to(*autocast_);
      return parts;
    }
    default: fail({}, "found another argument where a tensor or a number is needed");
  }
}

Argument Translator::argument_for(Expr x) {
  const Argument name = {Argument::Tensor, fmt::format("%{}", scope_->variables.size())};
  define(name, memory_.add({x}));
  return name;
}

void Translator::update(const Argument& tensor, const Exprs& parts) {
  memory_.write(variable_of(tensor), parts);
}

Expr& Translator::random_counter() {
  if (!is_outermost(builder_)) fail({}, "random numbers are drawn inside a loop or a branch");
  if (random_counter_) return *random_counter_;
  graph::Function& function = builder_.function();
  return random_counter_.emplace(builder_,
                                 function.body.parameters.emplace_back(function.new_value({kU64})));
}

}  // namespace tenon::aten
