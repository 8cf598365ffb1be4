#include "graph/indexing.h"

#include <algorithm>

#include "support/checked.h"

namespace tenon::graph {
namespace {

// About a sequence length or a large batch.
constexpr int64_t kTypicalSize = 128;

// If `position` counts through the domain's axes in some order: each axis, given the position.
std::optional<IndexMap> solve_mixed_radix(Dim position, const Shape& domain, const Dim& known) {
  IndexMap solution(domain.size());
  Axes unsolved = long_axes(domain);
  for (Dim stride = 1, steps = known; !unsolved.empty();) {
    const auto next =
        std::ranges::find_if(unsolved, [&](int a) { return position.stride(axis(a)) == stride; });
    if (next == unsolved.end()) return std::nullopt;
    const int a = *next;
    unsolved.erase(next);
    solution[a] = unsolved.empty() ? steps : mod(steps, domain[a]);
    position = position - stride * axis(a);
    stride = stride * domain[a];
    steps = floor_div(steps, domain[a]);  // one size at a time, which linear facts can simplify
  }
  return position == 0 ? std::optional(solution) : std::nullopt;
}

// Undoes each division of an axis by splitting that axis in two, and then solves.
std::optional<IndexMap> solve(const Dim& position, Shape domain, const Dim& known, Facts& facts) {
  for (const Dim::Term& term : position.terms()) {
    for (const Atom* atom : term.monomial->atoms) {
      if (atom->kind != Atom::FloorDiv || atom->symbol.kind != Symbol::Axis) continue;
      // A quotient of a quotient is undone from the inside.
      while (atom->lhs.last_atom()->kind == Atom::FloorDiv &&
             atom->lhs == Dim(atom->lhs.last_atom()))
        atom = atom->lhs.last_atom();
      if (atom->lhs != atom->symbol || atom->rhs.terms().size() + (atom->rhs.offset() != 0) != 1) {
        continue;
      }
      const size_t whole = atom->symbol.index;
      const auto [outer_size, rest] = domain[whole].split_multiples(atom->rhs);
      if (rest != 0 || domain.size() > 64) return std::nullopt;
      const Dim joined = atom->rhs * atom->symbol + axis(domain.size());
      domain[whole] = outer_size;
      domain.push_back(atom->rhs);
      const Dim split = normalize({position.substitute(atom->symbol, joined)}, domain, facts)[0];
      std::optional<IndexMap> solution = solve(split, domain, known, facts);
      if (solution) {
        (*solution)[whole] = apply_map(joined, *solution);
        solution->pop_back();
      }
      return solution;
    }
  }
  return solve_mixed_radix(position, domain, known);
}

Axes long_reduced_axes(const Function& function, const Op& reduce) {
  Axes axes = reduce.as<Reduce>()->axes;
  std::erase_if(axes, [&](int a) { return function.type(reduce.operands[0]).shape[a] == 1; });
  return axes;
}

}  // namespace

double estimate(const Dim& size) { return estimate_at(size, kTypicalSize); }

double estimate_at(const Dim& size, int64_t value) {
  if (size.is_constant()) return static_cast<double>(size.offset());
  try {
    return std::max<double>(1, static_cast<double>(size.evaluate([=](Symbol) { return value; })));
  } catch (const Overflow&) {
    return static_cast<double>(Interval::kNoHigh);
  }
}

double estimate_count(const Shape& shape) {
  double count = 1;
  for (const Dim& size : shape) count *= estimate(size);
  return count;
}

Axes long_axes(const Shape& shape) {
  Axes axes;
  for (int a = 0; a < shape.size(); ++a) {
    if (shape[a] != 1) axes.push_back(a);
  }
  return axes;
}

IndexMap own_index(const Shape& shape) {
  IndexMap map(shape.size());
  for (const int a : long_axes(shape)) map[a] = axis(a);
  return map;
}

bool depends_on_any(const Index& index, const Axes& axes) {
  return std::ranges::any_of(axes, [&](int a) {
    return std::ranges::any_of(index, [&](const Dim& dim) { return dim.depends_on(axis(a)); });
  });
}

int64_t complexity(const Index& index) {
  int64_t most = 0;
  for (const Dim& dim : index) most = std::max(most, dim.complexity());
  return most;
}

IndexMap normalize(const IndexMap& map, const Shape& shape, Facts& facts) {
  IndexMap plain = std::ranges::count(shape, Dim(1)) > 0 ? apply_map(map, own_index(shape)) : map;
  if (std::ranges::all_of(plain, &Dim::is_polynomial)) return plain;
  const Facts::Scope scope(facts);
  // A map is only ever applied to a point, so no axis is empty.
  for (const Dim& size : shape) facts.assume_nonnegative(size - 1);
  facts.assume_axes_within(shape);
  return facts.simplify(std::move(plain));
}

std::optional<Index> operand_index(const Function& function, const Op& op, size_t operand,
                                   const Index& index) {
  if (const auto* view = op.as<View>()) return apply_map(view->source, index);
  if (op.is<Elementwise, Copy>()) return index;
  if (!op.is<Gather, Pad>() || operand == 0) return std::nullopt;
  return function.type(op.operands[operand]).rank() == 0 ? Index{} : index;
}

Shape reduced_shape(const Function& function, const Op& reduce) {
  return pick(function.type(reduce.operands[0]).shape, long_reduced_axes(function, reduce));
}

Index reduced_index(const Function& function, const Op& reduce, const Index& index,
                    const Index& step) {
  Index whole(function.type(reduce.operands[0]).rank());
  place(whole, other_axes(whole.size(), reduce.as<Reduce>()->axes), index);
  place(whole, long_reduced_axes(function, reduce), step);
  return whole;
}

std::optional<IndexMap> invert(const IndexMap& map, const Shape& domain, const Shape& shape,
                               Facts& facts) {
  if (domain == shape && map == own_index(shape)) return map;
  if (element_count(domain) != element_count(shape)) return std::nullopt;
  const Dim known = linearize(own_index(shape), shape);
  const std::optional<IndexMap> inverse = solve(linearize(map, shape), domain, known, facts);
  return inverse ? std::optional(normalize(*inverse, shape, facts)) : std::nullopt;
}

DotGeometry::DotGeometry(const Function& function, const Op& dot) {
  const Dot& axes = *dot.as<Dot>();
  const Shape& lhs = function.type(dot.operands[0]).shape;
  const Shape& rhs = function.type(dot.operands[1]).shape;
  const Axes lhs_free = other_axes(lhs.size(), join(axes.lhs_batch, axes.lhs_contracting));
  const Axes rhs_free = other_axes(rhs.size(), join(axes.rhs_batch, axes.rhs_contracting));
  batch = pick(lhs, axes.lhs_batch);
  rows = pick(lhs, lhs_free);
  columns = pick(rhs, rhs_free);
  depth = pick(lhs, axes.lhs_contracting);
  lhs_order_ = join(join(axes.lhs_batch, lhs_free), axes.lhs_contracting);
  rhs_order_ = join(join(axes.rhs_batch, axes.rhs_contracting), rhs_free);
}

Index DotGeometry::lhs_index(const Index& b, const Index& m, const Index& k) const {
  Index index(lhs_order_.size());
  place(index, lhs_order_, join(join(b, m), k));
  return index;
}

Index DotGeometry::rhs_index(const Index& b, const Index& k, const Index& n) const {
  Index index(rhs_order_.size());
  place(index, rhs_order_, join(join(b, k), n));
  return index;
}

}  // namespace tenon::graph
