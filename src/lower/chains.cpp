// Kernels with a product for a producer. A task makes a band of it in scratch, as rows of a matrix,
// and then runs the consumer on that band.
#include <algorithm>

#include "lower/generators.h"
#include "lower/matmul.h"
#include "lower/windows.h"

namespace tenon::lower {
namespace {

// A number below `most` as one symbol, so that the proofs of what follows need not take it apart.
Dim named(Kernel& k, const Dim& number, const Dim& most) {
  const Dim simple = k.facts().simplify(number);
  return simple.is_constant() ? simple : k.bind_index(k.index_value(simple), 0, most);
}

plan::Plan chain_products(Kernel& k, const graph::Op& first_dot, const graph::Op& second_dot) {
  const MatmulOperands first(k, first_dot), second(k, second_dot);
  const graph::Value hidden = second_dot.operands[0];
  plan::ChainedProductsPlan plan = plan::plan_chained_products(
      describe_product(k, first, hidden), describe_product(k, second), k.target);
  const loops::BufferId band =
      k.scratch("band", k.type_of(hidden).element, {plan.band_rows, plan.row_length});
  const Axes& summed = second_dot.as<graph::Dot>()->lhs_contracting;

  run_in_parallel(k, plan.bands, [&](const Index& task) {
    const Dim top = task[0] * plan.band_rows;
    const Dim rows = named(k, min(plan.band_rows, first.rows - top), plan.band_rows);
    k.guard({first.rows - top - rows}, [&] {
      multiply_band(k, first.with_rows(top, rows), plan.first, 0,
                    [&](const Dim&, const Dim& row, const Dim& column) {
                      k.store(band, {row, column},
                              k.element(hidden, second.left(0, top + row, column).index));
                    });
      k.hold(hidden, band, [&](const Index& index) -> Index {
        return {linearize(pick(index, other_axes(index.size(), summed)), second.axes.rows) - top,
                linearize(pick(index, summed), second.axes.depth)};
      });
      const MatmulOperands part = second.with_rows(top, rows);
      k.loop(0, ceil_div(second.columns, plan.second.block_columns()), [&](const Dim& block) {
        multiply_band(k, part, plan.second, block,
                      [&](const Dim&, const Dim& row, const Dim& column) {
                        k.store_results(part.result_index(0, row, column));
                      });
      });
    });
  });
  return plan;
}

class ChainedWindows {
 public:
  ChainedWindows(Kernel& k, const graph::Op& dot, const FusedWindows& windows)
      : k_(k),
        product_(k, dot),
        windows_(windows),
        lines_(*graph::find_window_lines(k.source, windows.total)),
        image_(k.type_of(lines_.image).shape),
        width_(image_.end()[-2]),
        plan_(plan::plan_chained_windows(describe_product(k, product_, lines_.image),
                                         windows.problem, image_, lines_, k.target)),
        band_height_(lines_.lines_for(plan_.band_lines)),
        band_(k.scratch("band", k.type_of(lines_.image).element,
                        {band_height_, width_, plan_.product.block_columns()})) {}

  plan::Plan generate() {
    run_in_parallel(k_, plan_.bands, [&](const Index& task) {
      Index corner(task.begin(), task.end() - 1);
      corner.back() = corner.back() * plan_.band_lines;
      corner.resize(k_.type_of(windows_.total.windows->results[0]).shape.size());
      // Where the band starts in the image, which may be in the padding above it.
      Index start = apply_map(windows_.total.windows->as<graph::View>()->source, corner);
      start.resize(image_.size() - 2);
      start.back() = lines_.first + corner[lines_.down] * lines_.stride;
      produce(start, task.back());
      consume(corner, start, task.back());
    });
    return plan_;
  }

 private:
  // The band's lines that are in the image are some rows of the product, or some of its batches.
  void produce(const Index& start, const Dim& block) {
    const Shape lines(image_.begin(), image_.end() - 2);
    const Dim skipped = max(0, -start.back());
    const Dim unit = plan_.product.by_lines ? 1 : width_;
    const Dim all = element_count(lines) * unit, room = band_height_ * unit;
    const Dim offset = named(k_, skipped * unit, room);
    const Dim first = named(k_, (linearize(start, lines) + skipped) * unit, all);
    const Dim count =
        named(k_, (min(band_height_, lines.back() - start.back()) - skipped) * unit, room);
    const MatmulOperands part = plan_.product.by_lines
                                    ? product_.by_lines().with_batches(first, count)
                                    : product_.with_rows(first, count);
    const auto store = [&](const Dim& batch, const Dim& row, const Dim& column) {
      const auto place = [&](const Dim& base, const Shape& outer) {
        return plan_.product.by_lines ? join(delinearize(base + batch, outer), {row})
                                      : delinearize(base + row, join(outer, {width_}));
      };
      k_.store(band_, join(place(offset, {band_height_}), {column - first_channel(block)}),
               k_.element(lines_.image, join(place(first, lines), {column})));
    };
    k_.guard({count - 1, all - first - count, room - offset - count, width_ - 1},
             [&] { multiply_band(k_, part, plan_.product, block, store); });
  }

  Dim first_channel(const Dim& block) const { return block * plan_.product.block_columns(); }

  void consume(const Index& corner, const Index& start, const Dim& block) {
    k_.hold(lines_.image, band_, [&](const Index& index) -> Index {
      return {index.end()[-3] - start.back(), index.end()[-2], index.back() - first_channel(block)};
    });
    const Shape& shape = windows_.problem.shape;
    const int across = windows_.total.across, down = lines_.down;
    const int64_t vectors = plan_.product.block_columns() / plan_.windows.lanes;
    Index group(corner.begin(), corner.begin() + std::ssize(shape));
    k_.loop(0, min(plan_.band_lines, shape[down] - corner[down]), [&](const Dim& line) {
      group[down] = corner[down] + line;
      k_.loop(0, ceil_div(shape[across], plan_.windows.side_by_side), [&](const Dim& number) {
        group[across] = number;
        total_windows(k_, windows_, plan_.windows, group, {{block * vectors, vectors}});
      });
    });
  }

  Kernel& k_;
  const MatmulOperands product_;
  const FusedWindows& windows_;
  const graph::WindowLines lines_;
  const Shape image_;
  const Dim width_;
  const plan::ChainedWindowsPlan plan_;
  const int64_t band_height_;
  const loops::BufferId band_;
};

}  // namespace

std::optional<plan::Plan> try_to_generate_chain(Kernel& k) {
  std::vector<const graph::Op*> dots;
  for (const graph::Op& op : k.members.ops) {
    if (op.is<graph::Dot>()) dots.push_back(&op);
  }
  if (dots.size() == 2) return chain_products(k, *dots[0], *dots[1]);
  const std::optional<FusedWindows> windows = dots.empty() ? std::nullopt : find_fused_windows(k);
  if (!windows) return std::nullopt;
  return ChainedWindows(k, *dots[0], *windows).generate();
}

}  // namespace tenon::lower
