#include "import/onnx/ops/slices.h"

#include <algorithm>

#include "import/onnx/data_checks.h"
#include "import/onnx/ops/recurrence.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

// Exporters write "to the end" as the largest i32 or i64.
constexpr int64_t kBeyondAnyEnd = INT32_MAX;

Axes chosen_axes(const Node& node, size_t input, int rank, size_t count) {
  const auto named = node.constant_integers("axes", input);
  Axes axes = named ? node.axes(*named, rank) : axis_range(0, std::min<int64_t>(count, rank));
  node.require(axes.size() == count, "has {} axes for {} entries", axes.size(), count);
  return axes;
}

// The first position that a Slice takes along an axis, and how many it takes.
struct Run {
  Dim first, count;
};

// Of bounds that count from the start, and may lie outside the axis. Each formula mentions the size
// as few times as it can, since a chain of slices nests them.
Run run_between(const Facts& facts, const Dim& start, const Dim& end, const Dim& size,
                int64_t step) {
  const Dim first = facts.simplify(step > 0 ? max(start, 0) : min(max(start, 0), size - 1));
  const Dim last = facts.simplify(step > 0 ? min(end, size) : max(end, -1));
  const Dim span = step > 0 ? min(last - start, last) : first - last;
  return {first, facts.simplify(max(ceil_div(facts.simplify(span), std::abs(step)), 0))};
}

Run find_run(const Node& node, const Dim& start, const Dim& end, const Dim& size, int64_t step) {
  const Facts& facts = node.facts();
  const int64_t beyond = std::max(kBeyondAnyEnd, size.constant().value_or(0) + 1);
  const auto from_start = [&](const Dim& position) {
    if (position.constant().value_or(0) >= beyond) return size;
    if (position.constant().value_or(0) <= -beyond) return Dim(-1);
    // Data may be so large that arithmetic on them overflows.
    const bool is_data = node.translator.is_measured(position) && position.symbol();
    const Dim near = is_data ? facts.simplify(max(-size - 1, min(position, size))) : position;
    return importing::from_start(facts, near, size);
  };
  // The end of x[k : size - k] is negative only if nothing is taken, wherever it counts from.
  const auto matters_if_negative = [&] {
    Facts negative = facts;
    negative.assume_nonnegative(-end - 1);
    return !negative.proves_at_most(end + size, max(from_start(start), 0));
  };
  const bool is_plain = step > 0 && !end.is_constant() && !matters_if_negative();
  const Dim begin = from_start(start), stop = is_plain ? end : from_start(end);
  // What holds of an axis that has elements is simpler, and most often holds of an empty one too.
  Facts filled = facts, empty = facts;
  filled.assume_nonnegative(size - 1);
  empty.assume_nonnegative(-size);
  const Run simple = run_between(filled, begin, stop, size, step);
  if (facts.proves_at_most(1, size) || empty.proves_at_most(simple.count, 0))
    return {simple.first, facts.simplify(max(simple.count, 0))};
  return run_between(facts, begin, stop, size, step);
}

// Some slices, such as x[: size - 3], mention the size several times. A chain of those goes on from
// a new symbol now and then, at the price of a stage.
Dim shortened(const Node& node, const Dim& count, const Dim& size) {
  constexpr int64_t kLongFormula = 16;
  if (size.complexity() < kLongFormula || count.complexity() < 2 * size.complexity() ||
      !node.translator.can_measure())
    return count;
  return node.translator.as_symbols(node, {count})[0];
}

// A window of known size at a start that is data, as in a loop over layers. One that is cut
// short at an end of the axis would make its loop need stages.
Expr moving_window(const Node& node, Expr x, int along, Expr start, const Dim& size) {
  node.require_at_most(0, size, "takes {1} elements");
  node.require_at_most(size, x.size(along), "takes {0} of {1} elements");
  Exprs corner(x.rank(), start.like(0));
  const Expr length = number(start, x.size(along)), count = number(start, size);
  const Expr is_whole =
      select(start < 0, (start >= -length) & (start + count < 0), start <= length - count);
  hope(node, is_whole | (iota(node.builder, {}, size) == 0));
  corner[along] = select(start < 0, start + length, start);
  return x.with(
      node.builder.dynamic_slice(x.value(), values_of(corner), replaced(x.shape(), along, size)));
}

// In a While, nothing can be measured, and so these may depend on data.
Dims slice_bounds(const Node& node, std::string_view name, size_t input) {
  if (node.translator.assumptions().place == Assumptions::InWhile && node.has(input) &&
      !node.translator.known_constant(node, node.input(input))) {
    if (const Dims* bounds = node.translator.known_elements(node, node.input(input)))
      return *bounds;
  }
  return node.sizes(name, input).value_or(Dims());
}

// The pieces of an axis have sizes such as min(n, 3) and max(n - 3, 0), which make n again.
Dim without_cuts(const Dim& total) {
  const Dim other = total.map_atoms([](const Atom* atom) {
    return atom->kind == Atom::Min ? atom->lhs - max(atom->lhs - atom->rhs, 0) : Dim(atom);
  });
  return other.complexity() < total.complexity() ? other : total;
}

bool has_extreme(const Dim& size) {
  return std::ranges::any_of(size.terms(), [](const Dim::Term& term) {
    return std::ranges::any_of(term.monomial->atoms, [](const Atom* atom) {
      return atom->kind == Atom::Min || atom->kind == Atom::Max;
    });
  });
}

// The best k of each class or level of a detector have sizes such as min(found, 1000). A proof
// about their sum would have to take every combination of cases, so they get symbols.
void name_intricate_sizes(const Node& node, Exprs& pieces, int along) {
  constexpr size_t kMostLeftAsTheyAre = 2;
  std::vector<Expr*> intricate;
  Dims sizes;
  for (Expr& piece : pieces) {
    const Dim size = piece.size(along);
    if (!node.translator.is_measured(size) || !has_extreme(size)) continue;
    intricate.push_back(&piece);
    sizes.push_back(size);
  }
  if (sizes.size() <= kMostLeftAsTheyAre || !node.translator.can_measure()) return;
  const Dims symbols = node.translator.as_symbols(node, sizes);
  for (size_t i = 0; i < sizes.size(); ++i) {
    node.require_at_most(symbols[i], sizes[i], "takes {0} of {1} elements");
    *intricate[i] = slice(*intricate[i], along, 0, symbols[i]);
  }
}

Exprs slice_op(Node& node) {
  Expr x = node.input(0);
  const size_t count = node.has("starts")
                           ? node.attribute("starts").integers.size()
                           : node.pin(node.input(1, 1).size(0), "a fixed number of starts");
  const Axes axes = chosen_axes(node, 3, x.rank(), count);
  const auto steps = node.has(4) ? node.constant_integers(4) : std::vector<int64_t>(count, 1);
  const Dims starts = slice_bounds(node, "starts", 1), ends = slice_bounds(node, "ends", 2);
  node.require(starts.size() == count && ends.size() == count && steps.size() == count,
               "has {} starts, {} ends and {} steps", starts.size(), ends.size(), steps.size());
  for (size_t i = 0; i < count; ++i) {
    node.require(steps[i] != 0, "has a step of 0");
    if (depends_on_data(starts[i]) || depends_on_data(ends[i])) {
      node.require(steps[i] == 1 && !depends_on_data(ends[i] - starts[i]), "has to be measured");
      const Expr start = index_along(ravel(node.input(1)), 0, i).to(kI64);
      x = moving_window(node, x, axes[i], start, ends[i] - starts[i]);
      continue;
    }
    const int64_t step = std::clamp(steps[i], -kBeyondAnyEnd, kBeyondAnyEnd);
    const Run run = find_run(node, starts[i], ends[i], x.size(axes[i]), step);
    x = slice(x, axes[i], run.first, shortened(node, run.count, x.size(axes[i])), step);
  }
  return {x};
}

Exprs split(Node& node) {
  const Expr x = node.input(0);
  const int along = node.axis(node.integer("axis", 0), x.rank());
  if (const std::optional<Dims> sizes = node.sizes("split", 1))
    return cut_into(node, x, along, *sizes);
  const int64_t count = std::ssize(node.syntax.outputs);
  node.require(node.positive("num_outputs", count) == count,
               "has {} outputs, which is not its num_outputs", count);
  const Dim each = node.has("num_outputs") ? node.facts().simplify(ceil_div(x.size(along), count))
                                           : node.divide(x.size(along), count, "elements");
  if (node.has("num_outputs")) {
    require_in_branch(node, x.size(along) - each * (count - 1) - 1,
                      "leaves no element for the last of its outputs");
  }
  return cut_into(node, x, along,
                  join(Dims(count - 1, each), {x.size(along) - each * (count - 1)}));
}

// The other sizes of a piece that adds nothing, such as a dummy cache, do not matter.
Exprs concat(Node& node) {
  const int along = node.axis(node.integer("axis"), node.input(0).rank());
  Exprs pieces;
  Dim length = 0;
  for (const Expr& piece : node.inputs()) {
    enum Kind : uint8_t { Joins, IsEmpty, FollowsNothing } kind = Joins;
    const bool may_differ = !pieces.empty() && piece.rank() == pieces[0].rank();
    for (int a = 0; may_differ && kind == Joins && a < piece.rank(); ++a) {
      const Dim wanted = pieces[0].size(a), own = piece.size(a);
      const bool surely_differ = wanted.is_constant() && own.is_constant();
      if (a == along || own == wanted || (surely_differ && length != 0 && piece.size(along) != 0))
        continue;
      kind = static_cast<Kind>(
          node.choose({equal_sizes(own, wanted), {-piece.size(along)}, {-length}}, wanted, own,
                      fmt::format("cannot join {} and {}: the sizes {{0}} and {{1}} differ",
                                  type_name(pieces[0]), type_name(piece))));
    }
    if (kind == FollowsNothing) pieces.clear();
    if (kind != IsEmpty) pieces.push_back(piece);
    if (piece.rank() > along) length = length + piece.size(along);
  }
  return {join_pieces(node, pieces, along)};
}

// Where a position of the result lies in an axis of `size`, which starts at position 0.
Dim mirrored(const Node& node, std::string_view mode, const Dim& position, const Dim& size,
             const Dim& reach) {
  node.require_at_most(1, size, "cannot extend an axis of size {1}");
  if (mode == "edge" || size == 1) return max(0, min(position, size - 1));
  if (mode == "wrap") return mod(position, size);
  if (size.is_constant() && !node.facts().proves_at_most(reach, size - 1)) {
    const Dim phase = mod(position, 2 * size - 2);
    return min(phase, 2 * size - 2 - phase);
  }
  node.require_at_most(reach, size - 1, "reflects {0} elements, and has only {1} to reflect");
  return reflected(position, size);
}

// A detector pads its picture by measured amounts. Every size of its network follows from those,
// and is much simpler in terms of the padded size.
void name_measured_sums(const Node& node, Shape& shape, const Shape& before) {
  Axes axes;
  for (int a = 0; a < std::ssize(shape) && node.translator.can_measure(); ++a) {
    if (node.translator.is_measured(shape[a] - before[a])) axes.push_back(a);
  }
  place(shape, axes, node.translator.as_symbols(node, pick(shape, axes)));
}

Exprs pad_op(Node& node) {
  Expr x = node.input(0);
  const Dims amounts = node.has("pads") ? *node.sizes("pads", 1) : node.sizes(1);
  const Axes axes = chosen_axes(node, 3, x.rank(), node.has(3) ? amounts.size() / 2 : x.rank());
  node.require(amounts.size() == 2 * axes.size(), "has {} pads for {} axes", amounts.size(),
               axes.size());
  Index low(x.rank()), high(x.rank());
  place(low, axes, Index(amounts.begin(), amounts.begin() + std::ssize(axes)));
  place(high, axes, Index(amounts.begin() + std::ssize(axes), amounts.end()));
  Shape shape = x.shape();
  for (const int a : axes) {
    shape[a] = low[a] + shape[a] + high[a];
    node.require_at_most(0, shape[a], "leaves an axis with the size {1}");
  }
  const std::string_view mode = node.choice("mode", {"constant", "edge", "reflect", "wrap"});
  if (mode == "constant") {
    name_measured_sums(node, shape, x.shape());
    return {pad(x, node.has(2) ? node.scalar(2) : node.real("value", 0), shape, low)};
  }

  // Negative amounts crop first.
  IndexMap source = identity_map(x.rank());
  for (const int a : axes) {
    if (low[a] == 0 && high[a] == 0) continue;
    const Dim first = node.facts().simplify(max(-low[a], 0));
    const Dim size = node.facts().simplify(x.size(a) - first - max(-high[a], 0));
    source[a] =
        first + mirrored(node, mode, source[a] - low[a] - first, size, max(low[a], high[a]));
  }
  return {view(x, shape, source)};
}

Exprs center_crop_pad(Node& node) {
  const Expr x = node.input(0);
  const Dims sizes = node.sizes(1);
  const Axes axes = chosen_axes(node, 2, x.rank(), sizes.size());
  Shape shape = x.shape();
  place(shape, axes, sizes);
  Index low(x.rank());
  for (const int a : axes) {
    node.require_at_most(0, shape[a], "is given the size {1}");
    const Dim growth = shape[a] - x.size(a);
    low[a] = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
  }
  return {pad(x, 0, shape, low)};
}

constexpr OpDefinition kSliceOps[] = {
    {"CenterCropPad", center_crop_pad, 2, "axes", Moves},
    {"Concat", concat, kAnyCount, "axis", Moves},
    {"DynamicSlice", slice_op, 4, "", Moves},
    {"Pad", pad_op, 4, "mode pads value", Moves},
    {"Slice", slice_op, 5, "axes ends starts", Moves},
    {"Split", split, 2, "axis num_outputs split", Moves},
};

}  // namespace

Expr join_pieces(const Node& node, Exprs pieces, int along) {
  Shape shape = pieces[0].shape();
  for (Expr& piece : pieces) {
    node.require(piece.rank() == shape.size(), "joins tensors of rank {} and {}", shape.size(),
                 piece.rank());
    shape[along] = piece.size(along);
    piece = node.conform(piece, shape);
  }
  name_intricate_sizes(node, pieces, along);
  const Expr joined = concatenate(pieces, along);
  shape[along] = without_cuts(joined.size(along));
  return crop(joined, shape);
}

Exprs cut_into(const Node& node, Expr x, int along, const Dims& sizes) {
  Exprs pieces;
  Dim start = 0;
  for (const Dim& size : sizes) {
    node.require_at_most(0, size, "makes a piece of size {1}");
    pieces.push_back(slice(x, along, start, size));
    start = start + size;
  }
  node.require_equal(start, x.size(along),
                     "cuts pieces of {0} elements in all from an axis of {1}");
  return pieces;
}

OpFamily slice_ops() { return kSliceOps; }

}  // namespace tenon::onnx
