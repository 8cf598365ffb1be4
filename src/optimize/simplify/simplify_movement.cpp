// Rules for the ops that make or move elements without computing on them.

#include <algorithm>

#include "graph/indexing.h"
#include "graph/windows.h"
#include "optimize/simplify/simplify_rules.h"
#include "support/overloaded.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Alternating reshapes and transposes double a map's size with each step.
constexpr int64_t kMaxMapComplexity = 64;
// A kernel has a loop nest for each piece.
constexpr size_t kMaxPieces = 64;

Replacement simplify_constant(Rewriter& r, const Op& op, const Tensor& tensor) {
  if (tensor.shape().empty()) return std::nullopt;
  const auto bytes = tensor.bytes();
  if (!std::equal(bytes.begin() + tensor.element().bytes(), bytes.end(), bytes.begin())) {
    return std::nullopt;
  }
  return Values{r.splat(tensor.at(0), r.shape(op.results[0]))};
}

Replacement simplify_iota(Rewriter& r, const Op& op, const Iota& iota, Facts& facts) {
  const Type type = r.type(op.results[0]);
  const Dim value = normalize({iota.value}, type.shape, facts)[0];
  if (!value.is_constant()) return std::nullopt;
  return Values{r.splat(Scalar::from_int(type.element, value.offset()), type.shape)};
}

// A map that keeps each element's row-major position is a reshape, however it was arrived at.
IndexMap tidy(const IndexMap& map, const Shape& from, const Shape& to, Facts& facts) {
  IndexMap plain = normalize(map, to, facts);
  if (std::ranges::all_of(plain, &Dim::is_polynomial)) return plain;
  const bool is_reshape = element_count(from) == element_count(to) &&
                          linearize(plain, from) == linearize(own_index(to), to);
  return is_reshape ? normalize(reshape_map(from, to), to, facts) : plain;
}

// The f16 weight, or View of one, that x is the f32 form of. Widened after its Views, as it is
// read, a bias needs no kernel of its own.
std::optional<Value> widened_weight(Rewriter& r, Value x) {
  const Op* convert = r.definition(x);
  if (!convert || !convert->is(ScalarOp::Convert) || r.element(x) != kF32) return std::nullopt;
  const Value half = convert->operands[0];
  const Op* view = r.definition_as<View>(half);
  const Value stored = view ? view->operands[0] : half;
  if (r.element(half) != kF16 || !r.definition_as<Weight>(stored) || r.shape(stored).empty())
    return std::nullopt;
  return half;
}

// A View of a Concatenate that lies within one piece reads that piece.
std::optional<Value> view_of_piece(Rewriter& r, const Op& joined, const Shape& shape,
                                   IndexMap source, Facts& facts) {
  const Facts::Scope scope(facts);
  facts.assume_axes_within(shape);
  const int along = joined.as<Concatenate>()->axis;
  for (const Value piece : joined.operands) {
    const Dim size = r.shape(piece)[along];
    if (facts.proves_at_most(source[along] + 1, size)) return r.view(piece, shape, source);
    source[along] = source[along] - size;
    if (!facts.proves_nonnegative(source[along])) break;
  }
  return std::nullopt;
}

Replacement simplify_view(Rewriter& r, const Op& op, const View& view, Facts& facts) {
  const Value x = op.operands[0];
  const Type type = r.type(op.results[0]);
  if (type.shape == r.shape(x) &&
      normalize(view.source, type.shape, facts) == own_index(type.shape)) {
    return Values{x};
  }
  if (const Op* iota = r.definition_as<Iota>(x)) {
    const Dim value =
        normalize({apply_map(iota->as<Iota>()->value, view.source)}, type.shape, facts)[0];
    if (value.complexity() > kMaxMapComplexity) return std::nullopt;
    return Values{r.iota(type.element, type.shape, value)};
  }
  if (const std::optional<Value> half = widened_weight(r, x))
    return Values{r.convert(r.view(*half, type.shape, view.source), type.element)};
  if (const Op* joined = r.definition_as<Concatenate>(x)) {
    const std::optional<Value> piece = view_of_piece(r, *joined, type.shape, view.source, facts);
    return piece ? Replacement(Values{*piece}) : std::nullopt;
  }
  const Op* inner = r.definition_as<View>(x);
  if (!inner || slides_unevenly(r.function(), op, *inner)) return std::nullopt;
  const Value origin = inner->operands[0];
  IndexMap source =
      tidy(apply_map(inner->as<View>()->source, view.source), r.shape(origin), type.shape, facts);
  if (complexity(source) > kMaxMapComplexity) return std::nullopt;
  return Values{r.view(origin, type.shape, std::move(source))};
}

// The number that an integer tensor holds at each position, if the compiler knows it.
std::optional<Dim> known_integer(Rewriter& r, Value value, Facts& facts) {
  if (const std::optional<Scalar> scalar = r.splat_constant(value)) {
    const bool too_large = scalar->type.is_unsigned() && scalar->to_int() < 0;
    return std::clamp<int64_t>(too_large ? Interval::kNoHigh : scalar->to_int(), -1,
                               int64_t{1} << 60);
  }
  const Op* iota = r.definition_as<Iota>(value);
  if (!iota || !never_wraps(r.type(value), *iota->as<Iota>(), facts)) return std::nullopt;
  return iota->as<Iota>()->value;
}

Replacement simplify_gather(Rewriter& r, const Op& op, const Gather& gather, Facts& facts) {
  const Type type = r.type(op.results[0]);
  Gather rest = {gather.source};
  Values operands = {op.operands[0]};
  for (size_t i = 0; i < gather.starts.size(); ++i) {
    const Start& start = gather.starts[i];
    const Value amount = op.operands[i + 1];
    if (const auto known = start.limit == 0 ? Dim(0) : known_integer(r, amount, facts)) {
      rest.source[start.axis] = rest.source[start.axis] + max(0, min(*known, start.limit));
    } else {
      rest.starts.push_back(start);
      operands.push_back(r.splat_source(amount).value_or(amount));
    }
  }
  rest.source = normalize(rest.source, type.shape, facts);
  if (rest.starts.empty()) return Values{r.view(operands[0], type.shape, rest.source)};
  if (operands == op.operands) return std::nullopt;
  return Values{r.append_one(std::move(rest), std::move(operands), type)};
}

// Two are one if they have one fill, and the first drops nothing.
std::optional<Value> merge_pads(Rewriter& r, const Op& op, Facts& facts) {
  const Op* first = r.definition_as<Pad>(op.operands[0]);
  if (!first || first->operands[1] != op.operands[1]) return std::nullopt;
  Pad both = *op.as<Pad>();
  const auto& [low, step] = *first->as<Pad>();
  const Shape inside = r.shape(first->operands[0]), between = r.shape(op.operands[0]);
  for (size_t a = 0; a < low.size(); ++a) {
    if (step[a] != 1 || both.step[a] != 1 || !facts.proves_nonnegative(low[a]) ||
        !facts.proves_at_most(low[a] + inside[a], between[a]))
      return std::nullopt;
    both.low[a] = both.low[a] + low[a];
  }
  return r.append_one(std::move(both), first->operands, r.type(op.results[0]));
}

Replacement simplify_pad(Rewriter& r, const Op& op, const Pad& pad, Facts& facts) {
  const Shape from = r.shape(op.operands[0]);
  const Shape to = r.shape(op.results[0]);
  if (element_count(from) == 0) return Values{r.broadcast(op.operands[1], to)};
  if (const std::optional<Value> merged = merge_pads(r, op, facts)) return Values{*merged};
  Index start;
  for (size_t a = 0; a < to.size(); ++a) {
    const bool only_crops = pad.step[a] == 1 && facts.proves_at_most(pad.low[a], 0) &&
                            facts.proves_at_most(to[a] - pad.low[a], from[a]);
    if (!only_crops) return std::nullopt;
    start.push_back(-pad.low[a]);
  }
  return Values{r.slice(op.operands[0], start, to)};
}

// Stacking neighbouring layers of a tensor's last axis, as the parts of a complex one are, views
// it.
std::optional<Value> restacked(Rewriter& r, const Op& op, int along) {
  const Op* first = r.definition_as<View>(op.operands[0]);
  if (!first || along + 1 != r.type(op.results[0]).rank()) return std::nullopt;
  IndexMap source = first->as<View>()->source;
  if (source.empty() || source.back() != 0) return std::nullopt;
  for (const Value piece : op.operands) {
    const Op* layer = r.definition_as<View>(piece);
    if (!layer || layer->operands != first->operands || r.shape(piece)[along] != 1 ||
        layer->as<View>()->source != source)
      return std::nullopt;
    source.back() = source.back() + 1;
  }
  source.back() = axis(along);
  return r.view(first->operands[0], r.shape(op.results[0]), source);
}

// A slice across a Concatenate's axis, as a Concatenate of slices. Within another Concatenate, that
// rolls or pads two axes in one pass.
std::optional<Value> slice_each_piece(Rewriter& r, Value slice) {
  // Each piece is code of its own, which only a large tensor repays.
  constexpr size_t kMostPieces = 3;
  constexpr double kFewestElements = 1 << 16;
  const Op* view = r.definition_as<View>(slice);
  const Op* joined = view ? r.definition_as<Concatenate>(view->operands[0]) : nullptr;
  if (!joined || joined->operands.size() > kMostPieces) return std::nullopt;
  const Shape whole = r.shape(joined->results[0]);
  const int along = joined->as<Concatenate>()->axis;
  const IndexMap source = view->as<View>()->source;
  Shape shape = r.shape(slice);
  const auto is_nested = [&](Value piece) {
    return r.definition_as<Concatenate>(piece) != nullptr;
  };
  if (shape.size() != whole.size() || shape[along] != whole[along] ||
      source[along] != axis(along) ||
      depends_on_any(pick(source, other_axes(source.size(), {along})), {along}) ||
      estimate_count(whole) < kFewestElements || std::ranges::any_of(joined->operands, is_nested))
    return std::nullopt;
  Values pieces = joined->operands;
  for (Value& piece : pieces) {
    shape[along] = r.shape(piece)[along];
    piece = r.view(piece, shape, source);
  }
  return r.concatenate(pieces, along);
}

Replacement simplify_concatenate(Rewriter& r, const Op& op, int along) {
  if (const std::optional<Value> whole = restacked(r, op, along)) return Values{*whole};
  Values pieces = op.operands;
  std::erase_if(pieces, [&](Value piece) { return r.shape(piece)[along] == 0; });
  for (Value& piece : pieces) piece = slice_each_piece(r, piece).value_or(piece);
  Values flat;
  for (const Value piece : pieces) {
    const Op* inner = r.definition_as<Concatenate>(piece);
    const bool is_alike = inner && inner->as<Concatenate>()->axis == along;
    flat = join(std::move(flat), is_alike ? inner->operands : Values{piece});
  }
  if (flat.size() <= kMaxPieces) pieces = std::move(flat);
  if (pieces.size() > kMaxPieces) {
    Values groups;
    for (size_t i = 0; i < pieces.size(); i += kMaxPieces) {
      const size_t end = std::min(i + kMaxPieces, pieces.size());
      groups.push_back(r.concatenate({pieces.begin() + i, pieces.begin() + end}, along));
    }
    pieces = std::move(groups);
  }
  if (pieces.size() == 1) return pieces;
  if (pieces == op.operands) return std::nullopt;
  return Values{r.append_one(op.kind, std::move(pieces), r.type(op.results[0]))};
}

Replacement simplify_scatter(Rewriter& r, const Op& op, const Scatter& scatter, Facts& facts) {
  const auto count = static_cast<ptrdiff_t>(op.results.size());
  const auto updates = op.operands.begin() + count;
  const Shape shape = r.shape(*updates);
  if (element_count(shape) == 0) return Values(op.operands.begin(), updates);
  const bool stays_put =
      scatter.out_of_range == Scatter::Clamp &&
      std::ranges::all_of(scatter.starts, [](const Start& s) { return s.limit == 0; });
  if (stays_put && op.regions.empty() && shape == r.shape(op.operands[0]) &&
      normalize(scatter.target, shape, facts) == own_index(shape)) {
    return Values(updates, updates + count);
  }
  return std::nullopt;
}

}  // namespace

Replacement simplify_movement(Rewriter& r, const Op& op, Facts& facts) {
  return std::visit(
      Overloaded{
          [&](const Constant& constant) { return simplify_constant(r, op, *constant.tensor); },
          [&](const Iota& iota) { return simplify_iota(r, op, iota, facts); },
          [&](const View& view) { return simplify_view(r, op, view, facts); },
          [&](const Gather& gather) { return simplify_gather(r, op, gather, facts); },
          [&](const Pad& pad) { return simplify_pad(r, op, pad, facts); },
          [&](const Concatenate& joined) { return simplify_concatenate(r, op, joined.axis); },
          [&](const Scatter& scatter) { return simplify_scatter(r, op, scatter, facts); },
          [](const auto&) { return Replacement(); },
      },
      op.kind);
}

}  // namespace tenon::optimize
