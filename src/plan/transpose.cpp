#include "plan/transpose.h"

#include <algorithm>

#include "support/remarks.h"

namespace tenon::plan {
namespace {

// A shorter run would leave most of each vector idle.
constexpr int64_t kShortestTransposedRun = 4;
constexpr double kFewestTransposedElements = 1024;

// It takes none of the axes that are `taken`, and stops once it is whole vectors.
DenseRun find_dense_run(const Dim& position, const Shape& domain, const Axes& taken) {
  DenseRun run;
  while (run.length.constant().value_or(INT64_MAX) < kPanelWidth * kPanelWidth &&
         mod(run.length, kPanelWidth) != 0) {
    const Axes candidates = other_axes(domain.size(), join(taken, run.axes));
    const auto next = std::ranges::find_if(candidates, [&](int a) {
      const Dim stride = position.stride(axis(a)).value_or(0);
      return domain[a] != 1 && (stride == run.length || stride == -run.length);
    });
    if (next == candidates.end()) break;
    if (position.stride(axis(*next)) != run.length) run.falling.push_back(*next);
    run.axes.insert(run.axes.begin(), *next);
    run.length = run.length * domain[*next];
  }
  return run;
}

}  // namespace

std::optional<TransposePlan> plan_transpose(const Shape& domain, const Dim& from, const Dim& to,
                                            ElementType element, const Target& target,
                                            const Location& location) {
  if (element.bits != 32 || target.architecture == Target::Portable ||
      estimate_count(domain) < kFewestTransposedElements)
    return std::nullopt;
  const Axes densest = find_dense_run(from, domain, {}).axes;
  if (densest.empty()) return std::nullopt;
  const DenseRun written = find_dense_run(to, domain, {densest.back()});
  const DenseRun read = find_dense_run(from, domain, written.axes);
  const auto suits = [](const DenseRun& run) {
    return estimate(run.length) >= kShortestTransposedRun;
  };
  if (!suits(read) || !suits(written) || !from.depends_on(axis(written.axes.back())))
    return std::nullopt;
  // The last vector's accesses would need checks.
  if (!read.length.is_constant() || !written.length.is_constant()) {
    remark(location, "this transpose gathers its elements one by one, since an axis is symbolic",
           "fix the symbolic sizes, with --dim or dims=");
    return std::nullopt;
  }

  Shape squares = domain;
  for (const DenseRun* run : {&read, &written}) {
    place(squares, run->axes, Shape(run->axes.size(), 1));
    squares[run->axes[0]] = ceil_div(run->length, kPanelWidth);
  }
  return TransposePlan{read, written, Nest(squares, 4 * kPanelWidth * kPanelWidth)};
}

}  // namespace tenon::plan
