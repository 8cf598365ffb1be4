#include "import/onnx/translator.h"

#include <algorithm>
#include <ranges>

#include "import/common/quantization.h"
#include "import/onnx/tensors.h"
#include "import/onnx/wire.h"
#include "support/checked.h"
#include "support/override.h"

namespace tenon::onnx {
namespace {

// Functions that call functions let a small file stand for any number of ops.
constexpr size_t kMaxValues = size_t{1} << 21;

}  // namespace

Translator::Translator(const syntax::Model& model, const OpTable& ops, SourceFile& file,
                       graph::Module& module, graph::Function& function, Sizes& sizes, Guide& guide)
    : model_(model),
      ops_(ops),
      file_(file),
      module_(module),
      function_(function),
      sizes_(sizes),
      builder_(function, function.body),
      knowledge_(function, sizes.facts()),
      assumptions_(sizes, stages_, guide, {&file}) {
  builder_.location = {&file};
}

void Translator::declare_main(const std::vector<graph::Port>& inputs) {
  define_initializers(model_.graph, outermost_);
  for (const graph::Port& port : inputs) {
    const Value parameter = function_.new_value({port.element, port.shape});
    function_.body.parameters.push_back(parameter);
    outermost_.values[port.name] = parameter;
  }
}

Exprs Translator::inline_main() {
  return exprs_of(builder_, inline_scope(model_.graph, {}, std::move(outermost_)));
}

void Translator::define_initializers(const syntax::Graph& graph, Scope& scope) {
  for (const syntax::Tensor& tensor : graph.initializers)
    scope.values[tensor.name] = constant(tensor).value();
}

Exprs Translator::inline_graph(const syntax::Graph& graph, const Exprs& arguments) {
  if (graph.inputs.size() != arguments.size())
    fail({}, "its graph takes {} inputs; expected {}", graph.inputs.size(), arguments.size());
  const Values values = values_of(arguments);
  Scope scope = {{}, scope_, scope_->opsets, scope_->arguments, graph.outputs};
  define_initializers(graph, scope);
  return exprs_of(builder_, inline_scope(graph, {values.begin(), values.end()}, std::move(scope)));
}

Values Translator::nested(Scope scope, const std::function<Values()>& build) {
  const Override deeper(depth_, depth_ + 1);
  if (depth_ > wire::kMaxNesting)
    fail({}, "graphs and functions are nested more than {} deep", wire::kMaxNesting);
  const Override inside(scope_, &scope);
  const Override located(builder_.location, builder_.location);
  return build();
}

Values Translator::inline_scope(const syntax::Graph& graph, const Node::Inputs& arguments,
                                Scope scope) {
  for (size_t i = 0; i < arguments.size(); ++i) scope.values[graph.inputs[i].name] = arguments[i];
  return nested(std::move(scope), [&] { return inline_nodes(graph, 0); });
}

Values Translator::inline_nodes(const syntax::Graph& graph, size_t first) {
  for (size_t i = first; i < graph.nodes.size(); ++i) {
    try {
      translate(graph.nodes[i]);
    } catch (const RestOfGraph& wish) {
      const auto rest = [&] {
        return exprs_of(builder_,
                        nested({{}, scope_, scope_->opsets, scope_->arguments, scope_->stored},
                               [&] { return inline_nodes(graph, i); }));
      };
      if (const std::optional<Exprs> results = wish.build(rest)) return values_of(*results);
      const Override once(offers_rest_of_graph, false);
      translate(graph.nodes[i]);
    }
  }
  Values results;
  for (const syntax::Declaration& output : graph.outputs) {
    const std::optional<Value> result = look_up(output.name, "the graph's list of outputs");
    if (!result) fail({}, "the output '{}' is an input that was left out", output.name);
    results.push_back(*result);
  }
  return results;
}

std::optional<Value> Translator::look_up(std::string_view name, const std::string& user) {
  for (const Scope* scope = scope_; scope != nullptr; scope = scope->outer) {
    const auto found = scope->values.find(name);
    if (found == scope->values.end()) continue;
    assumptions_.guide().unread_inputs.erase(name);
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
    results = callee ? call(node, *callee) : apply_once(node, *definition->second);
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

bool Translator::is_stored(const Node& node) const {
  return std::ranges::any_of(scope_->stored, [&](const auto& output) {
    return std::ranges::count(node.syntax.outputs, output.name) > 0;
  });
}

// Exporters repeat themselves. Two counts of one mask would be two stages, and two unequal symbols.
Values Translator::apply_once(Node& node, const OpDefinition& definition) {
  const std::optional<std::string> identity = is_stored(node) ? std::nullopt : node.identity();
  for (const Scope* scope = scope_; identity && scope != nullptr; scope = scope->outer) {
    if (scope->results.contains(*identity)) return scope->results.at(*identity);
  }
  const size_t draws = random_.draw_count();
  Values results = apply(node, definition);
  if (identity && random_.draw_count() == draws) scope_->results[*identity] = results;
  return results;
}

Values Translator::apply(Node& node, const OpDefinition& definition) {
  node.require(node.given.size() <= definition.most_inputs, "has {} inputs; expected at most {}",
               node.given.size(), definition.most_inputs);
  if ((definition.elements & OpDefinition::Floats) != 0) {
    const ElementType first = node.input(0).element();
    node.require(first.is_float(), "takes elements of type {}; expected floats", to_string(first));
  }
  const std::optional<ElementType> narrow =
      precision_.widen_inputs(node, definition.elements, is_stored(node));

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
  // A float is measured by its bits.
  const bool is_real = x.element().is_float();
  const Dims elements = sizes_of(node, (is_real ? x.to(kF32).bits() : x).to(kI64));
  Tensor tensor(is_real ? kF32 : x.element(), {std::ssize(elements)});
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int64_t number = node.pin(elements[i], "a constant");
    tensor.set(i, is_real ? Scalar{kF32, static_cast<uint32_t>(number)}
                          : Scalar::from_int(x.element(), number));
  }
  return tensor;
}

Dims Translator::sizes_of(const Node& node, Expr x, std::string_view role) {
  if (std::optional<Dims> known = known_sizes(node, x)) return std::move(*known);
  if (const std::optional<Tensor> tensor = known_constant(node, x)) {
    Dims numbers(tensor->size());
    for (int64_t i = 0; i < tensor->size(); ++i) numbers[i] = tensor->at(i).to_int();
    return numbers;
  }
  const Expr flat = reshape(x, {node.pin(element_count(x.shape()), "a list of a fixed length")});
  node.require(known_elements(node, flat), "needs a short list of sizes");
  Dims elements = *knowledge_.elements(flat.value());
  std::vector<size_t> positions;
  Exprs scalars;
  std::vector<std::string> names;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (!depends_on_data(elements[i])) continue;
    positions.push_back(i);
    scalars.push_back(index_along(flat, 0, i).to(kI64));
    names.push_back(fmt::format("{}.{}{}", node.name(), role, i));
  }
  const Dims symbols = measure(node, scalars, names);
  for (size_t i = 0; i < symbols.size(); ++i) elements[positions[i]] = symbols[i];
  if (const Dims* data = knowledge_.elements(x.value())) {
    undo_.emplace_back([this, x, data = *data] { knowledge_.set_elements(x.value(), data); });
    knowledge_.set_elements(x.value(), elements);
  }
  return elements;
}

Dims Translator::as_symbols(const Node& node, Dims sizes) {
  Dims unnamed;
  Exprs scalars;
  for (const Dim& size : sizes) {
    if (named_sizes_.contains(size) || std::ranges::count(unnamed, size) > 0) continue;
    unnamed.push_back(size);
    scalars.push_back(iota(builder_, {}, size));
  }
  const Dims symbols = measure(node, scalars, std::vector(scalars.size(), node.name() + ".count"));
  for (size_t i = 0; i < symbols.size(); ++i) {
    node.require_at_most(0, symbols[i], "makes {1} elements");
    named_sizes_[unnamed[i]] = symbols[i];
    undo_.emplace_back([this, size = unnamed[i]] { named_sizes_.erase(size); });
  }
  for (Dim& size : sizes) size = named_sizes_.at(size);
  return sizes;
}

Dims Translator::measure(const Node& node, const Exprs& scalars,
                         const std::vector<std::string>& names) {
  if (scalars.empty()) return {};
  node.require(can_measure(), "has a size that depends on data, where no stage can end");
  catch_up(node);
  return stages_.measure(scalars, names);
}

bool Translator::is_made_of_little(Expr x) {
  return std::ranges::all_of(knowledge_.ancestors(x.value()),
                             [&](Value value) { return knowledge_.elements(value) != nullptr; });
}

void Translator::undo_since(size_t count) {
  for (; undo_.size() > count; undo_.pop_back()) undo_.back()();
}

void Translator::transact(const std::function<void()>& build) {
  const size_t count = undo_.size();
  try {
    stages_.transact([&] { assumptions_.transact(build); });
  } catch (...) {
    undo_since(count);
    throw;
  }
}

Exprs Translator::locally(const std::function<Exprs()>& build) {
  const size_t count = undo_.size();
  Exprs results = build();
  undo_since(count);
  return results;
}

Expr Translator::make_sequence(Sequence sequence) {
  const Value token = function_.new_value({});
  sequences_.emplace(token, std::move(sequence));
  return {builder_, token};
}

const Sequence* Translator::sequence(Value value) const {
  return sequences_.contains(value) ? &sequences_.at(value) : nullptr;
}

}  // namespace tenon::onnx
