#include "import/stablehlo/constraints/scalar_regions.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "import/stablehlo/constraints/signature.h"
#include "import/stablehlo/ops/conversions.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

// Rebuilds ops on single elements so that they work on whole tensors, or on plain scalars.
class Replay {
 public:
  // Ops that depend on no parameter, such as a lookup in a captured table, go to `outside`.
  Replay(const Op& op, graph::Block& outside) : op_(op), builder_(op.builder), outside_(outside) {}

  Values run(const graph::Block& block, const Values& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) images_[block.parameters[i]] = arguments[i];
    const Location location = builder_.location;
    for (const graph::Op& inner : block.ops) {
      builder_.location = inner.location;
      replay(inner);
    }
    builder_.location = location;
    return images(block.results);
  }

 private:
  void replay(const graph::Op& inner) {
    bool varies = false;
    graph::for_each_use(inner, [&](Value used) { varies |= images_.contains(used); });
    if (!varies && !(inner.is<graph::Constant>() && builder_.shape(inner.results[0]).empty())) {
      outside_.ops.push_back(inner);
      return;
    }
    const Values results = rebuild(inner);
    for (size_t i = 0; i < results.size(); ++i) images_[inner.results[i]] = results[i];
  }

  Values rebuild(const graph::Op& inner) {
    const auto is_single = [&](Value x) { return element_count(builder_.shape(x)) == 1; };
    if (!inner.is<graph::Constant, graph::View, graph::Elementwise, graph::Case>() ||
        !std::ranges::all_of(join(inner.operands, inner.results), is_single)) {
      op_.unsupported("has a region with more than arithmetic and branches on single elements");
    }
    Values operands = images(inner.operands);
    if (inner.is<graph::View>()) return operands;
    if (inner.is<graph::Case>()) return select_branch(inner, operands[0]);
    const ElementType element = builder_.element(inner.results[0]);
    if (inner.is<graph::Constant>()) return {builder_.append_one(inner.kind, {}, {element})};
    if (inner.is(ScalarOp::Convert)) return {builder_.convert(operands[0], element)};
    if (inner.is(ScalarOp::Bitcast)) return {builder_.bitcast(operands[0], element)};
    return {builder_.compute(inner.as<graph::Elementwise>()->op, operands)};
  }

  // Scalar ops are total and have no effects, so every branch can run.
  Values select_branch(const graph::Op& branches, Value index) {
    Values chosen = run(branches.regions.back(), {});
    for (size_t i = 0; i + 1 < branches.regions.size(); ++i) {
      const Value is_taken = (Expr(builder_, index) == i).value();
      const Values results = run(branches.regions[i], {});
      for (size_t k = 0; k < chosen.size(); ++k) {
        chosen[k] = builder_.compute(ScalarOp::Select, {is_taken, results[k], chosen[k]});
      }
    }
    return chosen;
  }

  Values images(Values values) {
    for (Value& value : values) {
      const auto found = images_.find(value);
      value = found != images_.end() ? found->second
                                     : Builder(builder_.function(), outside_).reshape(value, {});
    }
    return values;
  }

  const Op& op_;
  Builder& builder_;
  graph::Block& outside_;
  std::unordered_map<Value, Value> images_;
};

void require_scalars(const Op& op, const Types& types, const std::vector<Element>& expected,
                     std::string_view verb) {
  op.require(types.size() == expected.size(), "has a region that {} {} values; expected {}", verb,
             types.size(), expected.size());
  for (size_t i = 0; i < types.size(); ++i) {
    op.require(types[i]->kind == mlir::Type::Tensor && types[i]->shape.empty() &&
                   Element(*types[i]).is_like(expected[i]),
               "has a region that {} {}; expected tensor<{}>", verb, *types[i], expected[i]);
  }
}

// The specification's is_promotable.
bool is_promotable(const Element& from, const Element& to) {
  for (const unsigned family : {unsigned{kPredicate} | kInteger, unsigned{kFloat},
                                unsigned{kComplex}, unsigned{kQuantized}}) {
    if (from.is(family) != to.is(family)) return false;
  }
  return from.type.bits <= to.type.bits &&
         (!from.quantization || from.expressed() == to.expressed());
}

}  // namespace

const mlir::Region& computation(const Op& op, size_t number) {
  if (number < op.syntax.regions.size()) return op.syntax.regions[number];
  const mlir::Operation* function = op.translator.program().callee(op.syntax);
  op.require(function != nullptr, "names no function in called_computations");
  check_function_types(*function);
  return function->regions[0];
}

graph::Block scalar_region(const Op& op, const mlir::Region& region,
                           const std::vector<Element>& parameters,
                           const std::vector<Element>& results) {
  require_scalars(op, types_of(region.arguments), parameters, "takes");
  require_scalars(op, returned_types(region), results, "gives");
  if (op.translator.program().traits_within(region) & kWritesState) {
    op.unsupported("has a region that writes a global or draws random numbers");
  }
  Arrays scalars;
  for (const Element& element : parameters) scalars.push_back({element});

  Builder& builder = op.builder;
  const bool inlined_calls = std::exchange(op.translator.frame().inlines_calls, true);
  const graph::Block general = builder.region(part_types(scalars), [&](const Values& parts) {
    return all_values(
        op.translator.inline_region(region, regroup(scalars, exprs_of(builder, parts))));
  });
  op.translator.frame().inlines_calls = inlined_calls;

  Replay replay(op, builder.block());
  return builder.region(part_types(scalars),
                        [&](const Values& parts) { return replay.run(general, parts); });
}

Exprs apply_elementwise(const Op& op, const graph::Block& block, const Exprs& arguments) {
  Exprs results =
      exprs_of(op.builder, Replay(op, op.builder.block()).run(block, values_of(arguments)));
  for (Expr& x : results) {
    if (x.rank() == 0) x = broadcast_to(x, arguments[0].shape());
  }
  return results;
}

Combiner::Combiner(const Op& op, const mlir::Region& region, const Arrays& tensors) {
  op.require(region.arguments.size() == 2 * tensors.size(),
             "has a region that takes {} values; expected {}", region.arguments.size(),
             2 * tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const mlir::Type& type = *region.arguments[i]->type;
    op.require(type.kind == mlir::Type::Tensor && is_promotable(tensors[i].element, Element(type)),
               "combines the elements of {} as {}; expected their type or a wider one of its kind",
               tensors[i], type);
    elements.emplace_back(type);
  }
  block = scalar_region(op, region, join(elements, elements), elements);
}

Arrays Combiner::promote(const Op& op, Arrays arrays) const {
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = convert(op, arrays[i], elements[i]);
  return arrays;
}

Array Combiner::initial_value(const Op& op, const Array& given, const Array& tensor,
                              size_t number) const {
  op.require(is_promotable(given.element, elements[number]),
             "has {} as the initial value for {}; expected one element type", given, tensor);
  return convert(op, given, elements[number]);
}

bool Combiner::is(ScalarOp op) const {
  return block.ops.size() == 1 && block.ops[0].is(op) && block.results == block.ops[0].results &&
         std::ranges::is_permutation(block.ops[0].operands, block.parameters);
}

std::vector<Element> elements_of(const Arrays& arrays) {
  std::vector<Element> elements;
  for (const Array& x : arrays) elements.push_back(x.element);
  return elements;
}

}  // namespace tenon::stablehlo
