#include "kernel/schedule/stage_work.h"

#include <algorithm>

#include "kernel/reduction.h"
#include "kernel/schedule/nest.h"

namespace tenon::kernel {
namespace {

// What a var is taken to be: the side of an image or a matrix, or else the length of a signal.
constexpr int64_t kUnknownSide = 1 << 10, kUnknownLength = 1 << 20;

std::optional<int64_t> stride_along(const Dim& offset, int a) {
  const std::optional<Dim> stride = offset.stride(axis(a));
  return stride ? stride->constant() : std::nullopt;
}

}  // namespace

bool StageWork::Read::depends_on(Symbol axis) const {
  return std::ranges::any_of(index, [&](const Dim& dim) { return dim.depends_on(axis); });
}

StageWork::StageWork(const Plan& schedule, const StagePlan& stage, const Target& target,
                     const Substitution& sizes)
    : stage_(stage) {
  const std::vector<Symbol> axes = join(stage.axes, stage.reduce_axes);
  const Facts facts = schedule.facts();
  const auto likely = [&](const Dim& size) -> Dim {
    const Dim known = substitute(size, sizes);
    const int64_t unknown = axes.size() == 1 ? kUnknownLength : kUnknownSide;
    return std::max<int64_t>(
        1, known.constant().value_or(std::min(unknown, facts.interval(known).high)));
  };
  for (const Symbol each : axes)
    accesses.domain.push_back(likely(info(each).end - info(each).begin));
  accesses.inner = axis_range(std::ssize(stage.axes), std::ssize(axes));
  accesses.vector_bytes = target.vector_bytes;

  const auto offset_of = [&](const Index& index, Shape shape) {
    std::ranges::transform(shape, shape.begin(), likely);
    return linearize(index, shape).substitute([&](Symbol symbol) -> std::optional<Dim> {
      const auto found = std::ranges::find(axes, symbol);
      if (found != axes.end()) return Dim(axis(found - axes.begin()));
      return symbol.kind == Symbol::Size ? likely(symbol) : 0;
    });
  };
  const Exprs values = narrow_sums(stage.values);
  const std::optional<Expr> reduce =
      stage.reduce_axes.empty() ? std::nullopt : main_reduction(values, stage.reduce_axes);
  for (const Expr& x : in_order(reduce ? (*reduce)->operands : values)) {
    if (x->op > Op::Load) accesses.arithmetic += 1;
    if (x->op != Op::Load) continue;
    const Dim offset = offset_of(x->dims, x->array->shape);
    reads.push_back(
        {schedule.names.at(x->array->id), x->dims, offset, !schedule.is_input(x->array->id)});
    const auto is_plain = [](const Dim& at) { return at.is_constant() || at.symbol(); };
    accesses.positions.push_back({offset, false, !std::ranges::all_of(x->dims, is_plain)});
  }
  const Shape result(accesses.domain.begin(), accesses.domain.begin() + std::ssize(stage.axes));
  accesses.positions.push_back({linearize(identity_map(result.size()), result), true});

  const Type& total = reduce ? (*reduce)->reduction->totals[0] : stage.results[0]->type;
  accesses.widest_bytes =
      std::min(static_cast<int>(storage_of(total).bytes()), target.vector_bytes);
  accumulator_ = accesses.widest_bytes > 4 ? kF64 : kF32;
  const Exprs folds = expand_reductions(values);
  can_vectorize = std::ranges::none_of(
      stage.axes, [&](Symbol axis) { return obstacle_to_vectors(folds, axis) != nullptr; });
}

int64_t StageWork::extent(Symbol axis) const {
  const std::vector<Symbol> axes = join(stage_.axes, stage_.reduce_axes);
  return accesses.domain[std::ranges::find(axes, axis) - axes.begin()].offset();
}

double StageWork::points(const std::vector<Symbol>& axes) const {
  double count = 1;
  for (const Symbol axis : axes) count *= static_cast<double>(extent(axis));
  return count;
}

plan::RowsProblem StageWork::as_rows() const {
  plan::RowsProblem problem = {.accesses = accesses,
                               .passes = stage_.reduce_axes.empty() ? 0U : 1U};
  // A schedule names each axis, so none is joined to another.
  problem.accesses.counters = identity_map(accesses.domain.size());
  if (problem.passes == 0) return problem;
  const Expr reduce = *stage_.reduction();
  problem.most_totals = reduce->reduction->totals.size();
  problem.can_share_lanes =
      can_vectorize && reduce->reduction->is_commutative &&
      !obstacle_to_vectors(expand_reductions(reduce->operands), stage_.reduce_axes.back());
  return problem;
}

plan::ProductProblem StageWork::as_product(plan::TileAxes axes, const Read* right) const {
  using Operand = plan::ProductProblem::Operand;
  const Shape& domain = accesses.domain;
  const Axes batch = other_axes(stage_.axes.size(), {axes.across, axes.down});
  // A schedule reads the left operand where it lies, and the right one too unless it packs it.
  Operand in_place = {Operand::Stored, accumulator_, 1, 1}, packable = in_place;
  if (right) {
    packable.depth_stride = stride_along(right->offset, accesses.inner.back());
    packable.free_stride = stride_along(right->offset, axes.across);
  }
  return {.batches = element_count(pick(domain, batch)),
          .rows = domain[axes.down],
          .columns = domain[axes.across],
          .depth = element_count(pick(domain, accesses.inner)),
          .accumulator = accumulator_,
          .left = in_place,
          .right = packable,
          .right_fills_panels = mod(domain[axes.across], accesses.lanes()) == 0,
          .most_rows = domain[axes.down].offset(),
          .sums_in_result = true};
}

}  // namespace tenon::kernel
