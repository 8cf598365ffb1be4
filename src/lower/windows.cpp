#include "lower/windows.h"

#include <algorithm>
#include <ranges>

#include "graph/analysis.h"
#include "graph/indexing.h"
#include "lower/accesses.h"
#include "lower/generators.h"
#include "lower/piecewise.h"
#include "lower/prefetch.h"

namespace tenon::lower {
namespace {

// Of the elements of a spaced input, along the last axis that the windows slide along.
int64_t spacing_of(const graph::WindowTotal& found) {
  const IndexMap& source = found.windows->as<graph::View>()->source;
  for (size_t a = 0; found.pad && a < source.size(); ++a) {
    if (source[a].depends_on(axis(found.across)))
      return found.pad->as<graph::Pad>()->step[a].constant().value_or(1);
  }
  return 1;
}

class Windows {
 public:
  Windows(Kernel& k, const graph::Op& reduce, const graph::WindowTotal& found,
          const plan::WindowsPlan& plan, const std::optional<VectorRange>& channels)
      : k_(k),
        channels_(channels),
        plan_(plan),
        reduce_(reduce),
        found_(found),
        shape_(k.type_of(reduce.results[0]).shape),
        rows_(graph::reduced_shape(k.source, reduce)),
        row_length_(rows_.back()),
        element_(k.type_of(reduce.results[0]).element),
        combiner_(*graph::sole_operation(reduce.regions[0])) {
    rows_.pop_back();
    if (plan.finishing_lanes > 1) {
      waiting_ = k.scratch("totals", accumulator_type(element_),
                           {plan.side_by_side, plan.finishing_lanes});
    }
  }

  void total_group(Index point) {
    const Dim width = shape_[found_.across];
    const int64_t count = plan_.side_by_side;
    const Dim first = point[found_.across] * count;
    // The last group may start within the one before it, and then leaves those windows unfinished.
    const Dim start = plan_.overlaps_last_group ? min(first, width - count) : first;
    const auto from = [&](const Dim& column, int64_t windows, const Dim& skipped) {
      point[found_.across] = column;
      total(point, windows, skipped);
    };
    k_.guard(
        {start, width - start - count}, [&] { from(start, count, first - start); },
        [&] { k_.loop(first, width, [&](const Dim& column) { from(column, 1, 0); }); });
  }

 private:
  Index shifted(Index point, const Dim& by) const {
    point[found_.across] = point[found_.across] + by;
    return point;
  }

  Index tap(const Index& point, const Dim& row, const Dim& column) const {
    return graph::reduced_index(k_.source, reduce_, point, join(delinearize(row, rows_), {column}));
  }

  void total(const Index& point, int64_t windows, const Dim& skipped) {
    const auto finish = [&](const Index& at, Value total) {
      k_.bind(reduce_.results[0], k_.convert(total, element_));
      k_.store_results(join(at, Index(k_.fusion.inner.size())));
    };
    if (!waiting_) {
      return total(point, windows, channels_, [&](const Index& first, int64_t i, Value total) {
        finish(shifted(first, i), total);
      });
    }
    const Dim& channels = shape_[found_.channels];
    const int lanes = plan_.finishing_lanes, vectors = lanes / plan_.lanes;
    const Dim all = ceil_div(channels, lanes);
    const Dim begin = channels_ ? floor_div(channels_->first, vectors) : 0;
    const Dim end = channels_ ? min(begin + channels_->count / vectors, all) : all;
    k_.loop(begin, end, [&](const Dim& block) {
      total(point, windows, VectorRange{block * vectors, vectors},
            [&](const Index& first, int64_t i, Value total) {
              k_.store(*waiting_, {i, first[found_.channels] - block * lanes}, total);
            });
      const auto finish_vector = [&](const Dim& channel) {
        k_.loop(skipped, windows, [&](const Dim& i) {
          Index at = shifted(point, i);
          at[found_.channels] = channel;
          finish(at, k_.load(*waiting_, {i, channel - block * lanes}));
        });
      };
      for_each_vector(k_, channels, lanes, finish_vector, VectorRange{block, 1});
    });
  }

  // `take` gets the first window's place, and each window's number and total.
  void total(Index point, int64_t windows, const std::optional<VectorRange>& channels,
             const std::function<void(const Index&, int64_t, Value)>& take) {
    for_each_vector(
        k_, shape_[found_.channels], plan_.lanes,
        [&](const Dim& channel) {
          point[found_.channels] = channel;
          const Value initial =
              k_.convert(k_.element(reduce_.operands[1], {}), accumulator_type(element_));
          std::vector<loops::Variable> totals(windows);
          for (loops::Variable& each : totals) each = k_.variable(k_.splat(initial, k_.lanes()));
          ask_ahead(point, windows);
          const auto add_row = [&](const Dim& row) {
            const auto add_taps = [&] { add(totals, point, row); };
            k_.guard(row_is_inside(point, row), add_taps, add_taps);
          };
          const Dim rows = element_count(rows_);
          for (int64_t row = 0; plan_.unrolls_rows && row < rows.offset(); ++row) add_row(row);
          if (!plan_.unrolls_rows) k_.loop(0, rows, add_row);
          for (int64_t i = 0; i < windows; ++i) take(point, i, k_.read(totals[i]));
        },
        channels);
  }

  // Windows take a little of many cache lines at once, which the processor cannot foresee. This
  // asks for what the next group reads for the first time, and for where it writes.
  void ask_ahead(const Index& point, int64_t windows) {
    if (windows == 1 || !plan_.prefetches) return;
    const IndexMap& source = found_.windows->as<graph::View>()->source;
    const graph::Value stored = (found_.pad ? found_.pad : found_.windows)->operands[0];
    const auto stride_along = [&](const Dim& at) {
      return at.stride(axis(found_.across)).value_or(0).constant().value_or(0);
    };
    const int64_t stride = std::ranges::max(source | std::views::transform(stride_along));
    const int64_t rows = element_count(rows_).offset();
    for (int64_t i = 0; i < windows; ++i) {
      const Index next = shifted(point, windows + i);
      prefetch_vector(k_, {k_.result(0), apply_map(k_.fusion.outputs[0],
                                                   join(next, Index(k_.fusion.inner.size())))});
      for (int64_t row = std::max<int64_t>(0, rows - stride); row < rows && !k_.definition(stored);
           ++row) {
        for (int64_t column = std::max<int64_t>(0, row_length_.offset() - stride);
             column < row_length_.offset(); ++column) {
          Index at = apply_map(source, tap(next, row, column));
          for (size_t a = 0; found_.pad && a < at.size(); ++a)
            at[a] = at[a] - found_.pad->as<graph::Pad>()->low[a];
          prefetch_vector(k_, k_.address(stored, at));
        }
      }
    }
  }

  // The conditions that a whole row of taps shares. One branch on them spares each load its own.
  std::vector<Dim> row_is_inside(const Index& point, const Dim& row) const {
    if (!found_.pad) return {};
    const auto conditions = [&](const Index& at) {
      return inside_conditions(
          k_, *found_.pad, apply_map(found_.windows->as<graph::View>()->source, tap(at, row, 0)));
    };
    const std::vector<Dim> of_next = conditions(shifted(point, 1));
    std::vector<Dim> shared = conditions(point);
    std::erase_if(shared, [&](const Dim& each) {
      return k_.varies_by_lane(each) || std::ranges::count(of_next, each) == 0;
    });
    return shared;
  }

  void add(const std::vector<loops::Variable>& totals, const Index& point, const Dim& row) {
    const int64_t piece = plan_.unrolled_taps;
    const Dim whole = floor_div(row_length_, piece);
    k_.loop(0, whole, [&](const Dim& number) { add(totals, point, row, number * piece, piece); });
    k_.loop(whole * piece, row_length_,
            [&](const Dim& column) { add(totals, point, row, column, 1); });
  }

  void add(const std::vector<loops::Variable>& totals, const Index& point, const Dim& row,
           const Dim& first, int64_t count) {
    const graph::Op* term = k_.definition(reduce_.operands[0]);
    const bool is_product =
        combiner_ == ScalarOp::Add && term->is(ScalarOp::Multiply) && !element_.is_narrow_float();
    for (int64_t i = 0; i < std::ssize(totals); ++i) {
      Value sum = k_.read(totals[i]);
      for (int64_t column = 0; column < count; ++column) {
        const Index at = tap(shifted(point, i), row, first + column);
        sum = is_product
                  ? k_.compute(ScalarOp::MultiplyAdd, join(k_.elements(term->operands, at), {sum}))
                  : k_.compute(combiner_, {sum, k_.convert(k_.element(reduce_.operands[0], at),
                                                           accumulator_type(element_))});
      }
      k_.write(totals[i], sum);
    }
  }

  Kernel& k_;
  std::optional<VectorRange> channels_;
  const plan::WindowsPlan& plan_;
  const graph::Op& reduce_;
  graph::WindowTotal found_;
  Shape shape_;
  Shape rows_;  // of taps in a window
  Dim row_length_;
  ElementType element_;
  ScalarOp combiner_;
  std::optional<loops::BufferId> waiting_;
};

}  // namespace

std::optional<FusedWindows> find_fused_windows(const Kernel& k) {
  const auto is_reduce = [](const graph::Op& op) { return op.is<graph::Reduce>(); };
  if (std::ranges::count_if(k.members.ops, is_reduce) != 1) return std::nullopt;
  const graph::Op& reduce = *std::ranges::find_if(k.members.ops, is_reduce);
  const auto found =
      graph::find_window_total(k.source, reduce, [&](graph::Value x) { return k.definition(x); });
  const Shape& shape = k.type_of(reduce.results[0]).shape;
  if (!found || k.fusion.domain != join(shape, graph::reduced_shape(k.source, reduce)))
    return std::nullopt;

  // Each result has to come from the total of its own window.
  for (const IndexMap& output : k.fusion.outputs) {
    if (graph::depends_on_any(output, k.fusion.inner)) return std::nullopt;
  }
  AccessTracer reads(k, k.fusion.domain, k.fusion.inner);
  reads.read_results();
  if (reads.indices_of(reduce.results[0]) != std::vector<Index>{graph::own_index(shape)})
    return std::nullopt;
  return FusedWindows{reduce,
                      *found,
                      {shape, found->across, found->channels,
                       graph::reduced_shape(k.source, reduce), k.type_of(reduce.results[0]).element,
                       spacing_of(*found), k.type_of(k.members.results[0]).element.bits == 8}};
}

void total_windows(Kernel& k, const FusedWindows& windows, const plan::WindowsPlan& plan,
                   const Index& group, const std::optional<VectorRange>& channels) {
  Windows(k, windows.reduce, windows.total, plan, channels).total_group(group);
}

std::optional<plan::Plan> try_to_generate_windows(Kernel& k) {
  const std::optional<FusedWindows> windows = find_fused_windows(k);
  if (!windows) return std::nullopt;
  plan::WindowsPlan plan = plan::plan_windows(windows->problem, k.target);
  run_in_parallel(k, plan.groups,
                  [&](const Index& group) { total_windows(k, *windows, plan, group); });
  return plan;
}

}  // namespace tenon::lower
