#include "kernel/schedule/dependences.h"

#include <algorithm>

#include "kernel/reduction.h"
#include "kernel/schedule/band.h"
#include "kernel/text.h"
#include "loops/integer_sets.h"

namespace tenon::kernel {
namespace {

bool runs_at_once(const PlannedLoop& loop) {
  return loop.style == LoopStyle::Parallel || loop.style == LoopStyle::Vector;
}

class BandChecker {
 public:
  BandChecker(const StagePlan& stage, const Plan& plan, int band, bool may_reorder)
      : stage_(stage), plan_(plan), axes_(stage.bands[band]), may_reorder_(may_reorder) {
    const Substitution values = derive_loops(stage.relations, axes_);
    for (const PlannedLoop& loop : stage.loops) {
      if (loop.band != band) continue;
      loops_.push_back(&loop);
      times_.push_back(values.at(loop.axis));
    }
  }

  void check(const Block& body) {
    const bool is_as_written = std::ranges::equal(loops_, axes_, {}, &PlannedLoop::axis);
    may_reorder_ |= is_as_written;
    if (may_reorder_ &&
        std::ranges::none_of(loops_, [](const PlannedLoop* loop) { return runs_at_once(*loop); }))
      return;
    std::set<uint64_t> locals;
    for_each(body, [&](const Statement& each) {
      if (each.as<Allocate>()) locals.insert(each.as<Allocate>()->array->id);
    });
    const std::vector<Access> accesses = find_accesses(body);
    for (const Access& a : accesses) {
      for (const Access& b : accesses) {
        if (a.array().id == b.array().id && (a.writes || b.writes) &&
            !locals.contains(a.array().id))
          check(a, b);
      }
    }
  }

 private:
  void check(const Access& first, const Access& second) const {
    std::vector<Access::Binder> binders;
    for (const Symbol axis : axes_) binders.push_back({axis});
    Substitution later = second_visit(join(binders, second.binders), 0);
    const Index written(axes_.begin(), axes_.end());
    const auto meeting = [&] {
      const std::vector<Dim> ranges =
          declared_ranges(join(written, join(first.node->dims, second.node->dims)));
      const size_t rank = std::min(first.node->dims.size(), second.node->dims.size());
      return join(
          join(join(ranges, first.domain()), substitute(join(ranges, second.domain()), later)),
          equalities(std::span(first.node->dims).first(rank),
                     substitute(second.node->dims, later)));
    };
    if (loops::isl_proves_empty(meeting())) return;
    // What is made of equal axes is then equal by its form, even if it is not affine.
    for (const Symbol axis : axes_) {
      const Dim apart = later.at(axis) - axis;
      if (loops::isl_proves_empty(join(meeting(), {max(apart, -apart) - 1}))) later[axis] = axis;
    }

    const std::vector<Dim> meets = meeting();
    const Index later_times = substitute(times_, later);
    for (size_t depth = 0; depth < loops_.size(); ++depth) {
      if (times_[depth] == later_times[depth]) continue;
      const std::vector<Dim> overtakes = join(meets, precedes_at(later_times, times_, depth));
      if (runs_at_once(*loops_[depth]) && !loops::isl_proves_empty(overtakes)) {
        refuse(first, later, overtakes,
               fmt::format("{} would run them at once", loops_[depth]->name));
      }
      for (size_t position = 0; !may_reorder_ && position < axes_.size(); ++position) {
        const std::vector<Dim> reversed =
            join(overtakes, precedes_at(written, substitute(written, later), position));
        if (!loops::isl_proves_empty(reversed))
          refuse(first, later, reversed,
                 fmt::format("{} would run them in the other order", loops_[depth]->name));
      }
    }
  }

  [[noreturn]] void refuse(const Access& access, const Substitution& later,
                           const std::vector<Dim>& points, const std::string& harm) const {
    std::string who = "two iterations may";
    std::string element = "one element of " + plan_.names.at(access.array().id);
    if (const std::optional<loops::Point> point = loops::isl_find_point(points)) {
      const Substitution values(point->begin(), point->end());
      const auto describe = [&](const Substitution& visit) {
        std::string text;
        for (const Symbol axis : axes_) {
          text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", info(axis).name,
                              spell(substitute(substitute(axis, visit), values)));
        }
        return text;
      };
      who = fmt::format("iterations ({}) and ({}) both", describe({}), describe(later));
      element = plan_.names.at(access.array().id) + spell(substitute(access.node->dims, values));
    }
    const char* advice = stage_.kind == Definition::Program ? ""
                         : may_reorder_ ? "; rfactor gives each a total of its own"
                                        : "; the reduction is not commutative";
    fail({}, "there is a dependence: {} {} {}, and {}{}", who,
         stage_.kind == Definition::Program ? "use, and one writes," : "update the total of",
         element, harm, advice);
  }

  const StagePlan& stage_;
  const Plan& plan_;
  const std::vector<Symbol>& axes_;
  bool may_reorder_;
  std::vector<const PlannedLoop*> loops_;
  Index times_;
};

}  // namespace

Substitution second_visit(const std::vector<Access::Binder>& binders, uint32_t first) {
  // Above the symbols of any nest.
  constexpr uint32_t kFirstSpare = 1 << 14;
  Substitution renamed;
  for (const Access::Binder& binder : binders)
    renamed[binder.symbol] = Symbol{Symbol::Loop, kFirstSpare + first++};
  return renamed;
}

std::vector<Dim> equalities(std::span<const Dim> a, std::span<const Dim> b) {
  std::vector<Dim> all;
  for (size_t k = 0; k < a.size(); ++k) all.insert(all.end(), {a[k] - b[k], b[k] - a[k]});
  return all;
}

std::vector<Dim> precedes_at(std::span<const Dim> a, std::span<const Dim> b, size_t position) {
  return join(equalities(a.first(position), b), {b[position] - a[position] - 1});
}

void check_dependences(const StagePlan& stage, const Plan& plan) {
  if (const std::optional<Expr> reduce = stage.reduction()) {
    const Expr total = load(stage.results[0], {stage.axes.begin(), stage.axes.end()});
    BandChecker(stage, plan, 0, (*reduce)->reduction->is_commutative)
        .check({make_store({total}, {0})});
  }
  for_each(stage.body, [&](const Statement& statement) {
    for (int band = 0; statement.as<Loop>() && band < std::ssize(stage.bands); ++band) {
      if (stage.bands[band][0] == statement.as<Loop>()->symbol)
        BandChecker(stage, plan, band, false).check(band_at(statement).back()->body);
    }
  });
}

}  // namespace tenon::kernel
