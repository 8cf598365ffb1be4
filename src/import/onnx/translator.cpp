#include "import/onnx/translator.h"

#include <algorithm>
#include <ranges>

#include "import/common/quantization.h"
#include "import/onnx/tensors.h"
#include "import/onnx/wire.h"
#include "support/checked.h"

namespace tenon::onnx {
namespace {

// Functions that call functions let a small file stand for any number of ops.
constexpr size_t kMaxValues = size_t{1} << 21;

}  // namespace

Translator::Translator(const syntax::Model& model, const OpTable& ops, SourceFile& file,
                       graph::Module& module, graph::Function& function, Sizes& sizes)
    : model_(model),
      ops_(ops),
      file_(file),
      module_(module),
      function_(function),
      sizes_(sizes),
      builder_(function, function.body),
      knowledge_(function, sizes.facts()) {
  builder_.location = {&file};
}

Exprs Translator::inline_main(const std::vector<graph::Port>& inputs) {
  Scope outermost = {.opsets = &model_.opsets, .stored = model_.graph.outputs};
  for (const graph::Port& port : inputs) {
    const Value parameter = function_.new_value({port.element, port.shape});
    function_.body.parameters.push_back(parameter);
    input_names_[parameter] = port.name;
    outermost.values[port.name] = parameter;
  }
  return exprs_of(builder_, inline_scope(model_.graph, {}, std::move(outermost)));
}

Exprs Translator::inline_graph(const syntax::Graph& graph, const Exprs& arguments) {
  if (graph.inputs.size() != arguments.size())
    fail({}, "its graph takes {} inputs; expected {}", graph.inputs.size(), arguments.size());
  const Values values = values_of(arguments);
  return exprs_of(builder_,
                  inline_scope(graph, {values.begin(), values.end()},
                               {{}, scope_, scope_->opsets, scope_->arguments, graph.outputs}));
}

Values Translator::inline_scope(const syntax::Graph& graph, const Node::Inputs& arguments,
                                Scope scope) {
  if (++depth_ > wire::kMaxNesting)
    fail({}, "graphs and functions are nested more than {} deep", wire::kMaxNesting);
  Scope* const enclosing = std::exchange(scope_, &scope);
  const Location location = builder_.location;
  for (const syntax::Tensor& tensor : graph.initializers)
    scope.values[tensor.name] = constant(tensor).value();
  for (size_t i = 0; i < arguments.size(); ++i) scope.values[graph.inputs[i].name] = arguments[i];
  for (const syntax::Node& node : graph.nodes) translate(node);
  Values results;
  for (const syntax::Declaration& output : graph.outputs) {
    const std::optional<Value> result = look_up(output.name, "the graph's list of outputs");
    if (!result) fail({}, "the output '{}' is an input that was left out", output.name);
    results.push_back(*result);
  }
  builder_.location = location;
  scope_ = enclosing;
  --depth_;
  return results;
}

std::optional<Value> Translator::look_up(std::string_view name, const std::string& user) const {
  for (const Scope* scope = scope_; scope != nullptr; scope = scope->outer) {
    if (const auto found = scope->values.find(name); found != scope->values.end())
      return found->second;
  }
  fail(file(), "{} names '{}', which is no input, initializer or earlier output", user, name);
}

Node Translator::prepare(const syntax::Node& syntax) {
  const auto opset = scope_->opsets->find(syntax.domain);
  Node node(*this, syntax, opset == scope_->opsets->end() ? 1 : opset->second);
  for (const std::string_view name : syntax.inputs)
    node.given.push_back(name.empty() ? std::nullopt : look_up(name, node.description));
  for (const syntax::Attribute& attribute : syntax.attributes) {
    if (attribute.reference.empty()) {
      node.attributes[attribute.name] = &attribute;
    } else if (scope_->arguments && scope_->arguments->contains(attribute.reference)) {
      node.attributes[attribute.name] = scope_->arguments->at(attribute.reference);
    }
  }
  builder_.location.origin = static_cast<uint32_t>(file_.origins.size());
  file_.origins.push_back(node.description);
  return node;
}

void Translator::translate(const syntax::Node& syntax) {
  Node node = prepare(syntax);
  node.require(function_.types.size() + file_.origins.size() <= kMaxValues,
               "takes the model past {} ops, once its functions and loops are written out",
               kMaxValues);
  Values results;
  try {
    catch_up(node);
    const auto definition = ops_.find(syntax::qualified_op(syntax));
    const syntax::Function* callee = model_.callee(syntax);
    results = callee ? call(node, *callee) : apply(node, *definition->second);
  } catch (const Error& error) {
    if (error.has_location()) throw;
    node.fail("is refused: {}", error.message());
  }
  for (size_t i = 0; i < syntax.outputs.size(); ++i) {
    if (!node.wants(i)) continue;
    node.require(i < results.size(), "asks for output {} ('{}'), and Tenon makes {}", i,
                 syntax.outputs[i], results.size());
    node.require(scope_->values.emplace(syntax.outputs[i], results[i]).second,
                 "makes '{}', which already exists", syntax.outputs[i]);
  }
}

Values Translator::call(const Node& node, const syntax::Function& callee) {
  node.require(node.given.size() <= callee.body.inputs.size(),
               "has {} inputs; its function takes {}", node.given.size(),
               callee.body.inputs.size());
  Node::Inputs arguments = node.given;
  arguments.resize(callee.body.inputs.size());
  Node::Attributes attributes = node.attributes;
  for (const syntax::Attribute& fallback : callee.defaults)
    attributes.emplace(fallback.name, &fallback);
  const auto within = random_.within_call(node.syntax);
  return inline_scope(callee.body, arguments,
                      {.opsets = callee.opsets.empty() ? scope_->opsets : &callee.opsets,
                       .arguments = &attributes});
}

Values Translator::apply(Node& node, const OpDefinition& definition) {
  node.require(node.given.size() <= definition.most_inputs, "has {} inputs; expected at most {}",
               node.given.size(), definition.most_inputs);
  if ((definition.elements & OpDefinition::Floats) != 0) {
    const ElementType first = node.input(0).element();
    node.require(first.is_float(), "takes elements of type {}; expected floats", to_string(first));
  }
  const bool is_stored = std::ranges::any_of(scope_->stored, [&](const auto& output) {
    return std::ranges::count(node.syntax.outputs, output.name) > 0;
  });
  const std::optional<ElementType> narrow =
      precision_.widen_inputs(node, definition.elements, is_stored);

  Exprs results = definition.translate(node);
  for (Expr& result : results) {
    if (narrow && result.element() == kF32) result = result.to(*narrow);
    // Shape arithmetic is folded here, and what is left of it is dropped as unused.
    const std::optional<Dims> known = known_sizes(node, result);
    const graph::Op* maker = knowledge_.maker(result.value());
    if (known && maker && !maker->is<graph::Constant>())
      result = tensor_of(*known, result.shape(), result.element());
  }
  catch_up(node);
  return values_of(results);
}

void Translator::catch_up(const Node& node) {
  const std::vector<graph::Op>& ops = builder_.block().ops;
  size_t first = ops.size();
  while (first > 0 && !knowledge_.has_seen(ops[first - 1])) --first;
  for (const graph::Op& op : std::span(ops).subspan(first)) {
    for (const graph::Block& region : op.regions)
      graph::for_each_op(region, [&](const graph::Op& inner) {
        if (!knowledge_.has_seen(inner)) node.check(inner);
      });
    node.check(op);
    knowledge_.see(op);
  }
}

Expr Translator::constant(const syntax::Tensor& tensor) {
  if (tensor.external.contains(kWeightKey)) return weight(tensor);
  file_.names_other_files |= !tensor.external.empty();
  return {builder_, builder_.constant(decode(tensor, file_.name))};
}

Expr Translator::weight(const syntax::Tensor& tensor) {
  const std::string name(tensor.external.at(kWeightKey));
  const StoredForm form = stored_form(tensor);
  const graph::Type type = {form.element, {form.shape.begin(), form.shape.end()}};
  const Expr stored = weight_named(builder_, module_, name, type);
  const ElementType element = element_type(tensor.type, name);
  if (element == form.element) return stored;
  const Shape shape(tensor.dims.begin(), tensor.dims.end());
  return reshape(unpack(stored, element, element_count(shape)), shape);
}

Expr Translator::tensor_of(const Dims& elements, const Shape& shape, ElementType element) {
  if (std::ranges::all_of(elements, &Dim::is_constant)) {
    Tensor tensor(element, static_shape(shape).value());
    for (int64_t i = 0; i < tensor.size(); ++i)
      tensor.set(i, Scalar::from_int(element, elements[i].offset()));
    return {builder_, builder_.constant(std::move(tensor))};
  }
  Exprs pieces;
  for (const Dim& each : elements) pieces.push_back(iota(builder_, {1}, each));
  return reshape(concatenate(pieces, 0), shape).to(element);
}

std::optional<Dims> Translator::known_sizes(const Node& node, Expr x) {
  catch_up(node);
  return knowledge_.sizes(x.value());
}

const Dims* Translator::known_elements(const Node& node, Expr x) {
  catch_up(node);
  return knowledge_.elements(x.value());
}

std::optional<Tensor> Translator::known_constant(const Node& node, Expr x) {
  catch_up(node);
  return knowledge_.evaluate(x.value());
}

Tensor Translator::constant_of(const Node& node, Expr x) {
  if (element_count(x.shape()) == 0) return {x.element(), {0}};
  if (std::optional<Tensor> tensor = known_constant(node, x)) return std::move(*tensor);
  needs_value(node, x, "needs a constant");
}

Dims Translator::sizes_of(const Node& node, Expr x) {
  if (std::optional<Dims> known = known_sizes(node, x)) return std::move(*known);
  if (const std::optional<Tensor> tensor = known_constant(node, x)) {
    Dims numbers(tensor->size());
    for (int64_t i = 0; i < tensor->size(); ++i) numbers[i] = tensor->at(i).to_int();
    return numbers;
  }
  const Expr flat = ravel(x);
  if (!known_elements(node, flat)) needs_value(node, x, "needs a short list of sizes");
  if (!can_measure())
    needs_value(node, x, "is inside a loop or a branch, where sizes must be known");
  node.require(measurements_.size() < kMaxMeasurements,
               "is past the limit of {} nodes whose sizes depend on data", kMaxMeasurements);
  Dims elements = *knowledge_.elements(flat.value());
  Measurement& measurement = measurements_.emplace_back();
  for (size_t i = 0; i < elements.size(); ++i) {
    if (!depends_on_data(elements[i])) continue;
    const std::string name =
        fmt::format("{}.size{}", node.wants(0) ? node.syntax.outputs[0] : "", i);
    measurement.push_back(measured_size(index_along(flat, 0, i), name, module_, sizes_));
    elements[i] = measurement.back().symbol;
  }
  if (measurement.empty()) measurements_.pop_back();
  knowledge_.set_elements(x.value(), elements);
  return elements;
}

Dim Translator::as_symbol(const Node& node, const Dim& size) {
  const auto [named, is_new] = named_sizes_.try_emplace(size);
  if (is_new) {
    const Expr value = iota(builder_, {}, size);
    catch_up(node);
    knowledge_.forget(value.value());
    named->second = sizes_of(node, value)[0];
  }
  return named->second;
}

bool Translator::is_measured(const Dim& dim) const {
  if (measurements_.empty() || dim.is_constant()) return false;
  return dim.last_atom()->symbol >= measurements_[0][0].symbol;
}

void Translator::needs_value(const Node& node, Expr x, std::string_view why) {
  std::vector<std::string> inputs;
  for (const Value value : knowledge_.ancestors(x.value())) {
    if (input_names_.contains(value)) inputs.push_back(input_names_.at(value));
  }
  const std::string source =
      inputs.empty() ? "is computed when the model runs"
                     : fmt::format("depends on the model's input '{}'", fmt::join(inputs, "', '"));
  throw NeedsValues(
      fmt::format("{} {}, and what it is given {}", syntax::describe(node.syntax), why, source),
      file(), std::move(inputs));
}

Expr Translator::make_sequence(Exprs members) {
  const Value token = function_.new_value({});
  sequences_[token] = std::move(members);
  return {builder_, token};
}

const Exprs* Translator::sequence(Value value) const {
  return sequences_.contains(value) ? &sequences_.at(value) : nullptr;
}

}  // namespace tenon::onnx
