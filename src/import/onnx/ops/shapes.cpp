// Ops that make tensors from sizes, or give the same elements another shape.
#include <algorithm>
#include <cmath>
#include <utility>

#include "import/onnx/data_checks.h"
#include "import/onnx/ops/branches.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

Exprs constant(Node& node) {
  node.require(node.attributes.size() == 1, "has to have one value");
  const auto& [name, value] = *node.attributes.begin();
  if (value->tensor) return {node.translator.constant(*value->tensor)};
  const bool is_real = name.starts_with("value_float");
  const int64_t count = is_real ? std::ssize(value->reals) : std::ssize(value->integers);
  node.require(name.ends_with('s') || count == 1, "has to have one number as its {}", name);
  Tensor tensor(is_real ? kF32 : kI64, std::vector<int64_t>(name.ends_with('s') ? 1 : 0, count));
  for (int64_t i = 0; i < count; ++i) {
    tensor.set(i, is_real ? Scalar::from_double(kF32, value->reals[i])
                          : Scalar::from_int(kI64, value->integers[i]));
  }
  return {{node.builder, node.builder.constant(std::move(tensor))}};
}

Shape shape_input(const Node& node, size_t number) {
  Shape shape = node.sizes(number);
  for (const Dim& size : shape) node.require_at_most(0, size, "is given the size {1}");
  return shape;
}

Exprs constant_of_shape(Node& node) {
  const Shape shape = shape_input(node, 0);
  if (!node.has("value")) return {full(node.builder, shape, 0, kF32)};
  node.require(node.attribute("value").tensor.has_value(), "has to have a tensor as its value");
  const Expr value = node.translator.constant(*node.attribute("value").tensor);
  node.require(element_count(value.shape()) == 1, "has to have one element as its value");
  return {broadcast(reshape(value, {}), shape, {})};
}

Exprs shape_of(Node& node) {
  const Shape shape = node.input(0).shape();
  const auto bound = [&](std::string_view name, int64_t otherwise) {
    const int64_t number = node.integer(name, otherwise);
    return std::clamp<int64_t>(number < 0 ? number + std::ssize(shape) : number, 0,
                               std::ssize(shape));
  };
  const Dims part = pick(shape, axis_range(bound("start", 0), bound("end", std::ssize(shape))));
  return {node.translator.tensor_of(part, {part.size()})};
}

// What `total` leaves for one more size. Equal sizes cancel, since Dims do not factor.
Dim remaining_size(const Node& node, Shape total, const Shape& others) {
  Dim divisor = 1;
  for (const Dim& size : others) {
    const auto same = std::ranges::find(total, size);
    if (same != total.end() && size != 0) {
      total.erase(same);
    } else {
      divisor = divisor * size;
    }
  }
  node.require(divisor != 0, "cannot infer a size when another is 0");
  if (divisor.terms().size() + (divisor.offset() != 0) == 1) {
    const auto [quotient, rest] = element_count(total).split_multiples(divisor);
    if (rest == 0) return quotient;
  }
  Facts facts = node.facts();
  facts.assume_nonnegative(divisor - 1);  // beside a size of 0, any will do
  return facts.simplify(floor_div(element_count(total), divisor));
}

// Works out 0 and -1 in a shape that is data, so that what is measured are plain sizes.
Shape reshaped_by_data(const Node& node, Expr wanted, const Shape& from) {
  const Dims given = *node.translator.known_elements(node, wanted);
  Shape copied = from;
  copied.resize(wanted.size(0).offset());
  if (!node.flag("allowzero")) {
    if (copied.size() > from.size()) {
      require_all(node, slice(wanted, 0, from.size(), copied.size() - from.size()) != 0,
                  "copies a size that its input does not have");
    }
    wanted = select(wanted == 0, node.translator.tensor_of(copied, wanted.shape()), wanted);
  }
  require_all(node, reduce(ScalarOp::Add, (wanted == -1).to(kI64), {0}) <= 1,
              "has -1 as more than one size");
  const Expr others = reduce(ScalarOp::Multiply, select(wanted == -1, 1, wanted), {0});
  wanted = select(wanted == -1, number(wanted, element_count(from)) / others, wanted);

  // A size that was plain all along stays known.
  Exprs pieces;
  for (size_t i = 0; i < given.size(); ++i) {
    const bool is_plain = !depends_on_data(given[i]) && (node.facts().proves_at_most(1, given[i]) ||
                                                         (i < from.size() && given[i] == from[i]));
    pieces.push_back(is_plain ? iota(node.builder, {1}, given[i]) : slice(wanted, 0, i, 1));
  }
  return node.translator.sizes_of(node, concatenate(pieces, 0));
}

// A symbolic size may turn out to be 0, which asks for the input's own, or -1.
Dim meaning_of_size(const Node& node, const Dim& size, const std::optional<Dim>& copied) {
  if (size.is_constant() || size == copied) return size;
  const Dims plain = {size, copied ? max(size - 1, -*copied) : size};
  const std::array meanings = {size, Dim(0), Dim(-1)};
  return meanings[node.choose({plain, equal_sizes(size, 0), equal_sizes(size, -1)}, size, 0,
                              "is given the computed size {0}")];
}

Shape reshaped(const Node& node, const Shape& from) {
  const Expr given = node.input(1, 1);
  const Expr wanted = crop(given, {node.pin(given.size(0), "a shape of a fixed length")});
  const std::optional<Dims> known = node.translator.known_sizes(node, wanted);
  const auto may_waver = [&](const Dim& size) {
    return std::ranges::count(from, size) == 0 && node.translator.assumptions().may_waver(size) &&
           !node.facts().proves_at_most(1, size);
  };
  const bool is_data = known ? std::ranges::any_of(*known, may_waver)
                             : !node.translator.known_constant(node, wanted);
  if (is_data && node.translator.known_elements(node, wanted) && wanted.size(0) != 0)
    return reshaped_by_data(node, wanted.to(kI64), from);
  Shape shape = node.translator.sizes_of(node, wanted.to(kI64));
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool copies = !node.flag("allowzero");
    shape[i] = meaning_of_size(node, shape[i],
                               copies && i < from.size() ? std::optional(from[i]) : std::nullopt);
    if (!copies || shape[i] != 0) continue;
    node.require(i < from.size(), "copies size {} of a tensor of rank {}", i, from.size());
    shape[i] = from[i];
  }
  node.require(std::ranges::count(shape, Dim(-1)) <= 1, "has -1 as more than one size");
  if (const auto open = std::ranges::find(shape, Dim(-1)); open != shape.end()) {
    *open = 1;
    for (const Dim& size : shape) node.require_at_most(0, size, "is given the size {1}");
    *open = remaining_size(node, from, shape);
  }
  return shape;
}

Exprs reshape_op(Node& node) {
  const Expr x = node.input(0);
  if (const std::optional<Dims> old = node.has("shape") ? node.sizes("shape", 1) : std::nullopt)
    node.given = {x.value(), node.translator.tensor_of(*old, {old->size()}).value()};
  const Shape shape = reshaped(node, x.shape());
  for (const Dim& size : shape) node.require_at_most(0, size, "is given the size {1}");
  node.require_equal(element_count(x.shape()), element_count(shape),
                     "gives {0} elements a shape that holds {1}");
  return {reshape(x, shape)};
}

Exprs flatten(Node& node) {
  const Expr x = node.input(0);
  const int64_t given = node.integer("axis", 1);
  const int split = given == x.rank() ? x.rank() : node.axis(given, x.rank());
  return {reshape(x, {element_count(pick(x.shape(), axis_range(0, split))),
                      element_count(pick(x.shape(), axis_range(split, x.rank())))})};
}

Exprs squeeze(Node& node) {
  const Expr x = node.input(0);
  std::vector<int64_t> named = node.constant_integers("axes", 1).value_or(std::vector<int64_t>());
  for (int64_t& number : named) number = node.axis(number, x.rank());
  Axes dropped(named.begin(), named.end());
  for (int a = 0; named.empty() && a < x.rank(); ++a) {
    const Dim size = x.size(a);
    const Dim is_not_one = max(size - 2, -size);
    branch_if_wavering(node, is_not_one);
    Assumptions& assumptions = node.translator.assumptions();
    assumptions.guide().has_guessed_structure |= !assumptions.in_example(size);
    if (node.choose({{is_not_one}, equal_sizes(size, 1)}, size, 0,
                    "names no axes, so a size of {0} changes its rank") == 1)
      dropped.push_back(a);
  }
  for (const int a : dropped) node.require_equal(x.size(a), 1, "removes an axis of size {0}");
  const Axes kept = other_axes(x.rank(), dropped);
  IndexMap source(x.rank());
  place(source, kept, identity_map(kept.size()));
  return {view(x, pick(x.shape(), kept), source)};
}

Exprs unsqueeze(Node& node) {
  const Expr x = node.input(0);
  const auto named = node.has("axes") ? node.attribute("axes").integers : node.constant_integers(1);
  const int rank = x.rank() + static_cast<int>(named.size());
  const Axes kept = other_axes(rank, node.axes(named, rank));
  Shape shape(rank, 1);
  place(shape, kept, x.shape());
  return {broadcast(x, shape, kept)};
}

Exprs transpose_op(Node& node) {
  const Expr x = node.input(0);
  Axes order = axis_range(0, x.rank());
  std::ranges::reverse(order);
  if (node.has("perm")) order = node.axes(node.attribute("perm").integers, x.rank());
  node.require(order.size() == x.rank(), "permutes {} axes of a tensor of rank {}", order.size(),
               x.rank());
  return {transpose(x, order)};
}

Exprs expand(Node& node) {
  const Expr x = node.input(0);
  Shape wanted = shape_input(node, 1);
  // A measured size of 1 leaves the tensor's own.
  for (int a = 1; a <= std::min<int>(x.rank(), std::ssize(wanted)); ++a) {
    Dim& size = wanted[wanted.size() - a];
    const Dim own = x.size(x.rank() - a);
    if (own == 1 || !node.translator.is_measured(size) ||
        node.translator.assumptions().may_waver(size - own))
      continue;
    const Dims keeps = {max(zero_if_equal(size, own), zero_if_equal(size, 1))};
    if (node.choose({keeps, equal_sizes(own, 1)}, own, size,
                    "cannot broadcast {0} elements to {1}") == 0)
      size = own;
  }
  return {node.broadcast(x, node.common_shape(x.shape(), wanted))};
}

Exprs tile(Node& node) {
  const Expr x = node.input(0);
  Shape shape = shape_input(node, 1);
  node.require(shape.size() == x.rank(), "has {} repeats for a tensor of rank {}", shape.size(),
               x.rank());
  IndexMap source = identity_map(x.rank());
  for (int a = 0; a < x.rank(); ++a) {
    if (shape[a] != 1) source[a] = mod(source[a], max(x.size(a), 1));
    shape[a] = shape[a] * x.size(a);
  }
  return {view(x, shape, node.facts().simplify(source))};
}

// A known integer, unless it is so large that arithmetic on it may overflow.
std::optional<Dim> as_size(const Node& node, Expr x) {
  const std::optional<Dims> known = node.translator.known_sizes(node, x);
  if (!known || !std::in_range<int32_t>(known->at(0).offset())) return std::nullopt;
  return known->at(0);
}

// The distance between two i64s always fits an unsigned one.
Expr integer_steps(Expr start, Expr limit, Expr step) {
  const Expr from = select(step < 0, limit, start), to = select(step < 0, start, limit);
  const Expr steps = ((to - from).bits() - 1) / abs(step).bits() + 1;
  return select(from < to, minimum(steps, INT64_MAX).to(kI64), 0);
}

Expr range_length(const Node& node, Expr start, Expr limit, Expr step) {
  require_all(node, step != 0, "has a step of 0");
  if (start.element().is_float()) {
    const Expr steps = ceil((limit.to(kF64) - start.to(kF64)) / step.to(kF64));
    require_all(node, is_finite(steps), "has no finite number of elements");
    return maximum(steps.to(kI64), 0);
  }
  start = start.to(kI64), limit = limit.to(kI64), step = step.to(kI64);
  const Expr span = limit - start;
  const bool are_sizes = as_size(node, span) && as_size(node, step) &&
                         !node.translator.known_constant(node, span / step);
  if (!are_sizes) return integer_steps(start, limit, step);
  return maximum((span + step - select(step < 0, -1, step.like(1))) / step, 0);
}

Exprs range(Node& node) {
  const ElementType element = node.input(0).element();
  node.require(node.input(1).element() == element && node.input(2).element() == element,
               "has to have inputs of one type");
  const Expr start = widen(node.scalar(0)), step = widen(node.scalar(2));
  const Dim count =
      node.translator.sizes_of(node, range_length(node, start, widen(node.scalar(1)), step))[0];
  node.require_at_most(0, count, "would have {1} elements");
  const std::optional<Dim> first = as_size(node, start), stride = as_size(node, step);
  if (first && stride) return {iota(node.builder, {count}, *first + *stride * axis(0), element)};
  return {(start + step * iota(node.builder, {count}, axis(0), start.element())).to(element)};
}

Exprs eye_like(Node& node) {
  const Expr x = node.input(0, 2);
  const Expr diagonal = iota(node.builder, x.shape(), Dim(axis(1)) - axis(0));
  return {(diagonal == node.integer("k", 0)).to(node.element_type("dtype", x.element()))};
}

Exprs depth_to_space(Node& node) {
  const Expr x = node.input(0, 4);
  const int64_t block = node.positive("blocksize");
  const Dim n = x.size(0), c = node.divide(x.size(1), block * block, "channels"), h = x.size(2),
            w = x.size(3);
  const Expr blocks = node.choice("mode", {"DCR", "CRD"}) == "DCR"
                          ? transpose(reshape(x, {n, block, block, c, h, w}), {0, 3, 4, 1, 5, 2})
                          : transpose(reshape(x, {n, c, block, block, h, w}), {0, 1, 4, 2, 5, 3});
  return {reshape(blocks, {n, c, h * block, w * block})};
}

Exprs space_to_depth(Node& node) {
  const Expr x = node.input(0, 4);
  const int64_t block = node.positive("blocksize");
  const Dim n = x.size(0), c = x.size(1);
  const Dim h = node.divide(x.size(2), block, "rows"), w = node.divide(x.size(3), block, "columns");
  const Axes order = node.choice("mode", {"DCR", "CRD"}) == "DCR" ? Axes{0, 3, 5, 1, 2, 4}
                                                                  : Axes{0, 1, 3, 5, 2, 4};
  return {reshape(transpose(reshape(x, {n, c, h, block, w, block}), order),
                  {n, c * block * block, h, w})};
}

constexpr OpDefinition kShapeOps[] = {
    {"Constant", constant, 0,
     "sparse_value value value_float value_floats value_int value_ints value_string value_strings"},
    {"ConstantOfShape", constant_of_shape, 1, "value"},
    {"DepthToSpace", depth_to_space, 1, "blocksize mode", Moves},
    {"Expand", expand, 2, "", Moves},
    {"EyeLike", eye_like, 1, "dtype k"},
    {"Flatten", flatten, 1, "axis", Moves},
    {"Identity", [](Node& node) { return Exprs{{node.builder, node.value(0)}}; }, 1},
    {"Range", range, 3, "stash_type"},
    {"Reshape", reshape_op, 2, "allowzero consumed_inputs shape", Moves},
    {"Shape", shape_of, 1, "start end"},
    {"Size",
     [](Node& node) { return Exprs{iota(node.builder, {}, element_count(node.input(0).shape()))}; },
     1},
    {"SpaceToDepth", space_to_depth, 1, "blocksize mode", Moves},
    {"Squeeze", squeeze, 2, "axes", Moves},
    {"Tile", tile, 2, "", Moves},
    {"Transpose", transpose_op, 1, "perm", Moves},
    {"Unsqueeze", unsqueeze, 2, "axes", Moves},
};

}  // namespace

OpFamily shape_ops() { return kShapeOps; }

}  // namespace tenon::onnx
