#include "kernel/definition.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "graph/entry_check.h"
#include "kernel/access.h"
#include "kernel/arithmetic.h"
#include "kernel/constants.h"
#include "kernel/places.h"
#include "kernel/recorder.h"
#include "kernel/reduction.h"
#include "kernel/text.h"
#include "support/large_stack.h"

namespace tenon::kernel {
namespace {

constexpr size_t kMostAxes = 32;

Shape shape_of(const Exprs& sizes) {
  if (sizes.size() > kMostAxes)
    fail({}, "a tensor has {} axes; the limit is {}", sizes.size(), kMostAxes);
  Shape shape;
  for (const Expr& size : sizes) shape.push_back(as_size(size));
  return shape;
}

struct Visible {
  std::set<Symbol> symbols;
  std::set<uint64_t> arrays;
};

void require_visible(const std::vector<Symbol>& symbols, const Visible& visible,
                     const std::string& stage) {
  for (const Symbol symbol : symbols) {
    if (symbol.kind == Symbol::Size || visible.symbols.contains(symbol)) continue;
    fail({}, "{} uses {} outside {}", stage, info(symbol).name,
         info(symbol).role == SymbolInfo::Reduction ? "any reduction over it" : "its loop");
  }
}

void check_scopes(const Block& block, const Visible& visible, const std::string& stage) {
  for (const Statement& statement : block) {
    for (const Expr& x : statement.operands) require_visible(x->free, visible, stage);
    for (const Expr& x : in_order(statement.operands)) {
      if (!x->array || x->source || visible.arrays.contains(x->array->id)) continue;
      fail(x->location, "{} uses {} outside the scope or the schedule that made it", stage,
           x->array->name);
    }
    Visible inner = visible;
    if (const Loop* loop = statement.as<Loop>()) {
      require_visible(join(loop->begin.symbols(), loop->end.symbols()), visible, stage);
      inner.symbols.insert(loop->symbol);
    }
    if (statement.as<Bind>()) inner.symbols.insert(statement.operands[0]->bound[0]);
    if (const Allocate* memory = statement.as<Allocate>()) inner.arrays.insert(memory->array->id);
    check_scopes(statement.body, inner, stage);
    check_scopes(statement.otherwise, inner, stage);
  }
}

void settle(Definition& definition) {
  const bool is_program = definition.kind == Definition::Program;
  Block block = is_program ? std::move(definition.body) : Block{{Evaluate{}, definition.values}};
  Visible visible = {{definition.axes.begin(), definition.axes.end()}};
  for (const ArrayRef& result : definition.results) visible.arrays.insert(result->id);
  check_scopes(block, visible, definition.name);
  settle_accesses(block, definition.requirements);
  if (is_program) {
    definition.body = std::move(block);
  } else {
    definition.values = block[0].operands;
  }
}

Exprs exprs_of(const std::vector<Symbol>& symbols) {
  Exprs all;
  for (const Symbol symbol : symbols) all.push_back(symbol_expr(symbol));
  return all;
}

std::vector<Axis> axes_of(const std::vector<Symbol>& symbols) {
  std::vector<Axis> all;
  for (const Symbol symbol : symbols) all.push_back(axis_of(symbol));
  return all;
}

Block within_loops(const std::vector<Symbol>& axes, Block body) {
  for (size_t k = axes.size(); k-- > 0;) {
    body = {{Loop{axes[k], info(axes[k]).begin, info(axes[k]).end}, {}, std::move(body)}};
  }
  return body;
}

}  // namespace

DefinitionRef finish(Definition definition) {
  static std::atomic<uint64_t> count = 0;
  if (definition.kind >= Definition::Compute) run_on_large_stack([&] { settle(definition); });
  for (const Requirement& requirement : definition.requirements) {
    if (requirement.nonnegative.constant().value_or(0) < 0)
      fail({}, "{}", graph::describe(requirement));
  }
  definition.order = ++count;
  return std::make_shared<const Definition>(std::move(definition));
}

Tensor make_tensor(const std::string& name, const Type& type, const Shape& shape) {
  require_storable(type, name);
  const auto state = std::make_shared<TensorState>();
  state->array = state->first_array = make_array(name, type, shape, state);
  return Tensor(state);
}

void set_source(const Tensor& tensor, const DefinitionRef& source) {
  tensor.state().source = tensor.state().first_source = source;
}

Expr whole(const ArrayRef& array, const DefinitionRef& source, bool is_filled) {
  return make_node({.op = Op::Whole, .number = is_filled, .array = array, .source = source});
}

std::vector<Symbol> declare_axes(const Shape& shape, const std::vector<std::string>& names) {
  std::vector<Symbol> axes;
  for (size_t k = 0; k < shape.size(); ++k) {
    const std::string usual = shape.size() <= 2 ? std::string(1, "ij"[k]) : fmt::format("i{}", k);
    axes.push_back(
        declare_counter(k < names.size() ? names[k] : usual, SymbolInfo::Counter, 0, shape[k]));
  }
  return axes;
}

Definition copy_definition(const ArrayRef& copy, const ArrayRef& array,
                           const DefinitionRef& source) {
  const std::vector<Symbol> axes = declare_axes(array->shape);
  return {.kind = Definition::Compute,
          .name = copy->name,
          .results = {copy},
          .axes = axes,
          .values = {load(array, {axes.begin(), axes.end()}, source)},
          .has_declared_types = false};
}

// If the function makes statements, or is itself within a scope, the stage is a Program.
std::vector<Tensor> define_compute(const Exprs& sizes,
                                   const std::function<Exprs(const Exprs&)>& element,
                                   const ComputeOptions& options,
                                   std::vector<Requirement> requirements, const Where& where) {
  const Shape shape = shape_of(sizes);
  const std::vector<Symbol> axes = declare_axes(shape, options.axis_names);
  const bool is_local = is_recording();
  Recording recording(options.name, where);
  Exprs values = element(exprs_of(axes));
  if (values.empty() || (!options.dtypes.empty() && options.dtypes.size() != values.size())) {
    fail({}, "{} has {} values for each element, and {} types", options.name, values.size(),
         options.dtypes.size());
  }
  std::vector<Tensor> tensors;
  std::vector<ArrayRef> results;
  Exprs places;
  for (Expr& value : values) {
    value = options.dtypes.empty() ? settled(value) : cast(options.dtypes[tensors.size()], value);
    const std::string suffix = values.size() > 1 ? fmt::format("_{}", tensors.size()) : "";
    tensors.push_back(make_tensor(options.name + suffix, value->type, shape));
    tensors.back().state().axes = axes;
    results.push_back(tensors.back().state().array);
    places.push_back(load(results.back(), {axes.begin(), axes.end()}));
  }

  DefinitionRef source;
  if (is_local || recording.has_statements()) {
    record(make_store(places, values));
    source = recording.finish(results, std::move(requirements),
                              [&](Block body) { return within_loops(axes, std::move(body)); });
  } else {
    source = finish({.kind = Definition::Compute,
                     .name = options.name,
                     .results = results,
                     .axes = axes,
                     .values = values,
                     .location = locate(where),
                     .has_declared_types = !options.dtypes.empty(),
                     .requirements = std::move(requirements)});
  }
  const std::optional<Expr> reduction = source ? main_reduction(source->values) : std::nullopt;
  for (const Tensor& tensor : tensors) {
    set_source(tensor, source);
    if (reduction) tensor.state().reduce_axes = (*reduction)->bound;
  }
  return tensors;
}

std::vector<Tensor> compute_several(const Exprs& shape,
                                    const std::function<Exprs(const Exprs&)>& element,
                                    const ComputeOptions& options, const Where& where) {
  return located(where, [&] { return define_compute(shape, element, options, {}, where); });
}

Exprs detail::require_rank(const Exprs& index, size_t rank) {
  if (index.size() == rank) return index;
  fail({}, "the shape has {} axes, and the function takes {}", index.size(), rank);
}

Tensor placeholder(const Exprs& shape, const Type& dtype, const std::string& name,
                   const Where& where) {
  return located(where, [&] {
    Tensor tensor = make_tensor(name, dtype, shape_of(shape));
    tensor.state().axes = declare_axes(tensor.state().array->shape);
    set_source(tensor, finish({.kind = Definition::Input,
                               .name = name,
                               .results = {tensor.state().array},
                               .location = locate(where)}));
    return tensor;
  });
}

Tensor constant(const std::vector<int64_t>& sizes, const Exprs& elements, const Type& dtype,
                const std::string& name, const Where& where) {
  return located(where, [&] {
    const Shape shape = shape_of({sizes.begin(), sizes.end()});
    if (element_count(shape) != elements.size())
      fail({}, "{} has {} elements for the shape {}", name, elements.size(), spell(shape));
    for (const Expr& x : elements) {
      if (!stored_bits(x, dtype))
        fail({}, "{} cannot hold {} as {}: a table has literals of at most 64 bits", name,
             to_string(x), dtype);
    }
    Tensor tensor = make_tensor(name, dtype, shape);
    set_source(tensor, finish({.kind = Definition::Table,
                               .name = name,
                               .results = {tensor.state().array},
                               .values = elements,
                               .location = locate(where)}));
    return tensor;
  });
}

const std::string& Tensor::name() const { return state_->array->name; }
const Type& Tensor::dtype() const { return state_->array->type; }
std::vector<Axis> Tensor::axes() const { return axes_of(state_->axes); }
std::vector<Axis> Tensor::reduce_axes() const { return axes_of(state_->reduce_axes); }

Exprs Tensor::shape() const {
  Exprs sizes;
  for (const Dim& size : state_->array->shape) sizes.push_back(expr_of(size));
  return sizes;
}

Expr Tensor::at(const Exprs& index, const Where& where) const {
  return located(where,
                 [&] { return element_of(state_->array, state_->source, index, locate(where)); });
}

}  // namespace tenon::kernel
