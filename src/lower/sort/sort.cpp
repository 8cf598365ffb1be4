// The phases of a sort.
#include "lower/generators.h"
#include "lower/nest.h"
#include "lower/sort/positions.h"
#include "lower/sort/sorters.h"

namespace tenon::lower::sorting {
namespace {

using plan::SortPlan;

// Gives the levels that it has merged.
Expr sort_chunk(Kernel& k, MergeSorter& sorter, const SortPlan::LongRows& rows,
                const Index& chunk) {
  sorter.make_runs(chunk);
  const Expr runs = number(k, min(rows.runs, rows.runs_per_chunk));
  const Cursor level(number(k, 0));
  k.loop_while([&] { return (power_of_two(level.get()) < runs).value(); },
               [&] {
                 sorter.merge_within(chunk, level.get());
                 level.set(level.get() + 1);
               });
  return level.get();
}

// Without an encoding, the comparator decides the order.
void write_phase(Kernel& k, const graph::Op& sort, const Encoding* encoding, const SortPlan& plan) {
  const SortPlan::Phase phase = plan.order[k.phase];
  if (!plan.long_rows) return sort_short_rows(k, *encoding, plan);

  const SortPlan::LongRows& rows = *plan.long_rows;
  const int along = sort.as<graph::Sort>()->axis;
  // Each chunk counts its own levels, so that every round is the same launch.
  const loops::BufferId levels =
      rows.is_split ? k.temporary("levels", kI64, rows.chunks.domain) : loops::BufferId();
  const std::unique_ptr<MergeSorter> sorter =
      encoding ? sorter_by_keys(k, *encoding, plan) : sorter_by_comparator(k, sort, plan);
  if (phase == SortPlan::SortShortRows) return sort_short_rows(k, *encoding, plan);

  const auto take_step = [&](const Index& chunk) {
    if (phase == SortPlan::SortChunks) {
      const Expr level = sort_chunk(k, *sorter, rows, chunk);
      rows.is_split ? k.store(levels, chunk, level.value()) : sorter->write_results(chunk, level);
    } else if (phase == SortPlan::MergeChunks) {
      const Expr level(k, k.load(levels, chunk));
      sorter->merge_across(chunk, level);
      k.store(levels, chunk, (level + 1).value());
    } else if (phase == SortPlan::WriteResults) {
      sorter->write_results(chunk, {k, k.load(levels, chunk)});
    } else {
      k.guard({-chunk[along]}, [&] { encoding->restore_ties(chunk); });
    }
  };
  const int64_t shortest = plan.short_rows ? plan.short_rows->longest + 1 : 1;
  run_in_parallel(k, rows.chunks, [&](Index chunk) {
    // Quotients by symbolic sizes would make every access slow to prove.
    for (size_t a = 0; a < chunk.size(); ++a)
      chunk[a] = within(k, chunk[a], 0, rows.chunks.domain[a] - 1);
    k.guard({k.fusion.domain[along] - shortest}, [&] { take_step(chunk); });
  });
}

}  // namespace

DoubleBuffer::DoubleBuffer(Kernel& k, const SortPlan& plan, int along, std::string name,
                           ElementType element, const Shape& shape) {
  const Shape& domain = k.fusion.domain;
  if (plan.long_rows->is_split) {
    row_axes_ = other_axes(domain.size(), {along});
    const Shape sides = join(pick(domain, row_axes_), {2 * plan.is_long(domain[along])});
    id_ = k.temporary(std::move(name), element, join(sides, shape));
  } else {
    id_ = k.scratch(std::move(name), element, join({2}, shape));
  }
}

Index DoubleBuffer::origin(const Index& chunk, Expr level) const {
  return join(pick(chunk, row_axes_), {within(level & 1, 0, 1)});
}

}  // namespace tenon::lower::sorting

namespace tenon::lower {

plan::Plan generate_sort(Kernel& k, const graph::Op& sort) {
  const std::optional<sorting::Keys> keys = sorting::find_keys(k, sort);
  const plan::SortWork work = sorting::describe_sort(k, sort, keys);
  plan::SortPlan plan = plan::plan_sort(work, k.target, sort.location);
  std::optional<sorting::Encoding> encoding;
  if (plan.records.words > 0) encoding.emplace(k, sort, *keys, work, plan.records);
  sorting::write_phase(k, sort, encoding ? &*encoding : nullptr, plan);
  return plan;
}

}  // namespace tenon::lower
