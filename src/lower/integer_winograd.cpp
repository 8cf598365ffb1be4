// Patches and kernels are transformed into i16, which holds them whole. Their products are summed,
// and transformed back, modulo 2^32. That gives 576 times each sum, so the result is the plain
// product's to the last bit, and the weight is stored just as it would be for that.
#include "lower/integer_winograd.h"

#include <algorithm>

#include "lower/math/expr.h"
#include "lower/nest.h"
#include "lower/word_blocks.h"
#include "lower/word_microkernel.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;
using graph::kWordBytes;
using math::Expr;
using plan::kIntegerPatch;
using plan::kIntegerTile;
using Exprs = std::vector<Expr>;

constexpr uint32_t kInverseOfNine = 0x38E38E39;
static_assert(kInverseOfNine * 9 == 1);

// The points are 0, 1, -1, 2, -2 and infinity. All divisors are moved to the last transform, which
// is multiplied by 24 to be rid of them.

Exprs transform_inputs(const Exprs& d) {
  const Expr even = d[4] - (d[2] << 2), odd = d[3] - (d[1] << 2);
  const Expr far_even = d[4] - d[2], far_odd = (d[3] - d[1]) << 1;
  return {((d[0] - d[2]) << 2) + far_even,
          even + odd,
          even - odd,
          far_even + far_odd,
          far_even - far_odd,
          d[5] - d[3] - (far_odd << 1)};
}

Exprs transform_taps(const Exprs& g) {
  const Expr even = g[0] + g[2], far_even = g[0] + (g[2] << 2), far_odd = g[1] << 1;
  return {g[0], even + g[1], even - g[1], far_even + far_odd, far_even - far_odd, g[2]};
}

Exprs transform_sums(const Exprs& m) {
  const Expr even = (m[1] + m[2]) << 2, odd = (m[1] - m[2]) << 2;
  const Expr far_even = m[3] + m[4], far_odd = (m[3] - m[4]) << 1;
  return {m[0] * 6 + far_even - even, far_odd - odd, (far_even << 2) - even,
          m[5] * 24 + (far_odd << 2) - odd};
}

// Along the rows of a square, and then down its columns.
void transform_both_ways(Exprs (*transform)(const Exprs&), int side,
                         const std::function<Expr(int row, int column)>& source,
                         const std::function<void(int row, int column, Expr)>& sink) {
  std::vector<Exprs> columns;
  for (int row = 0; row < side; ++row) {
    Exprs line;
    for (int column = 0; column < side; ++column) line.push_back(source(row, column));
    line = transform(line);
    columns.resize(line.size());
    for (size_t column = 0; column < line.size(); ++column) columns[column].push_back(line[column]);
  }
  for (int column = 0; column < std::ssize(columns); ++column) {
    const Exprs line = transform(columns[column]);
    for (int row = 0; row < std::ssize(line); ++row) sink(row, column, line[row]);
  }
}

// Whether the rows end with an image's two axes, and the depth is a 3x3 window that moves along
// them one element at a time, and then dense channels.
bool has_small_windows(const Kernel& k, const MatmulOperands& operands) {
  const graph::DotGeometry& axes = operands.axes;
  const int rank = static_cast<int>(axes.rows.size());
  if (!axes.batch.empty() || rank < 2 || axes.depth.size() != 3 || axes.depth[0] != 3 ||
      axes.depth[1] != 3 || !axes.depth[2].is_constant())
    return false;
  const IndexMap point = identity_map(rank + 3);
  const std::optional<Kernel::Origin> image =
      k.probe(operands.dot.operands[0], axes.lhs_index({}, {point.begin(), point.begin() + rank},
                                                       {point.begin() + rank, point.end()}));
  if (!image || image->type.layout != graph::Layout{}) return false;
  const auto moves_alike = [&](const Dim& at) {
    return at.stride(axis(rank)) && at.stride(axis(rank)) == at.stride(axis(rank - 2)) &&
           at.stride(axis(rank + 1)) && at.stride(axis(rank + 1)) == at.stride(axis(rank - 1));
  };
  return std::ranges::all_of(image->index, moves_alike) &&
         image->index.back().stride(axis(rank + 2)) == 1;
}

Shape grid_of_tiles(Shape rows) {
  for (Dim& side : std::span(rows).last(2)) side = ceil_div(side, kIntegerTile);
  return rows;
}

class IntegerWinograd {
 public:
  IntegerWinograd(Kernel& k, const MatmulOperands& operands, const plan::IntegerWinogradPlan& plan)
      : k_(k),
        operands_(operands),
        plan_(plan),
        image_(operands.axes.rows),
        grid_(grid_of_tiles(image_)),
        channels_(operands.axes.depth[2]),
        words_(k.target.integer_vector_bytes() / kWordBytes),
        // An odd count of rows keeps the planes out of each other's sets of the cache.
        inputs_(k.scratch("inputs", kI16, {kPlanes, plan.block_tiles | 1, plan.block_channels})),
        taps_(k.scratch("taps", kI32, {kPlanes, plan.block_channels / 2 | 1, kPanelWidth})),
        sums_(k.scratch("sums", kI32, {kPlanes, plan.block_tiles | 1, kPanelWidth})),
        totals_(k.scratch(
            "totals", kI32,
            {plan.block_tiles, kIntegerTile, kIntegerTile, plan.block_panels * kPanelWidth})) {}

  void make_block(const Dim& first_panel, const Dim& first_tile) {
    const Dim tiles =
        k_.facts().simplify(min(plan_.block_tiles, element_count(grid_) - first_tile));
    const Dim panels = k_.facts().simplify(
        min(plan_.block_panels, ceil_div(operands_.columns, kPanelWidth) - first_panel));
    k_.loop(0, ceil_div(channels_, plan_.block_channels), [&](const Dim& number) {
      const Dim first = number * plan_.block_channels;
      // Counted in sixteens, so that it is seen to be whole vectors and words.
      const Dim count =
          kPanelWidth * k_.facts().simplify(min(plan_.block_channels / kPanelWidth,
                                                floor_div(channels_ - first, kPanelWidth)));
      k_.loop(0, tiles, [&](const Dim& tile) {
        transform_patch(corner(first_tile + tile), tile, first, count);
      });
      k_.loop(0, panels, [&](const Dim& panel) {
        transform_kernel((first_panel + panel) * kPanelWidth, first, count);
        k_.loop(0, kPlanes, [&](const Dim& plane) { multiply_plane(plane, tiles, count); });
        k_.loop(0, tiles, [&](const Dim& tile) { add_to_totals(tile, panel, number); });
      });
    });
    k_.loop(0, tiles,
            [&](const Dim& tile) { finish(corner(first_tile + tile), tile, first_panel); });
  }

 private:
  static constexpr int64_t kPlanes = kIntegerPatch * kIntegerPatch;

  Index corner(const Dim& tile) const {
    Index at = delinearize(tile, grid_);
    for (Dim& side : std::span(at).last(2)) side = side * kIntegerTile;
    return at;
  }

  // A patch that hangs over the image repeats its edge, which no result that exists depends on.
  void transform_patch(const Index& corner, const Dim& tile, const Dim& first, const Dim& count) {
    const int lanes = plan_.block_channels % (2 * words_) == 0 && mod(channels_, 2 * words_) == 0
                          ? 2 * words_
                          : kPanelWidth;
    for_each_vector(k_, count, lanes, [&](const Dim& channel) {
      const auto element = [&](int row, int column) {
        Index at = corner;
        for (const auto [side, offset] : {std::pair(2, row), {1, column}})
          at.end()[-side] = min(at.end()[-side] + offset, image_.end()[-side] + 1);
        const Index index = operands_.axes.lhs_index({}, at, {0, 0, first + channel});
        return Expr(k_, k_.element(operands_.dot.operands[0], index)).to(kI16);
      };
      transform_both_ways(
          transform_inputs, kIntegerPatch, element, [&](int row, int column, Expr x) {
            k_.store(inputs_, {row * kIntegerPatch + column, tile, channel}, x.value());
          });
    });
  }

  void transform_kernel(const Dim& first_column, const Dim& first, const Dim& count) {
    const ElementType byte = k_.type_of(operands_.dot.operands[1]).element;
    k_.loop(0, floor_div(count, kWordBytes), [&](const Dim& word) {
      k_.loop(0, kPanelWidth / words_, [&](const Dim& part) {
        for (int half = 0; half < 2; ++half) {
          const auto tap = [&](int row, int column) {
            const MatmulOperands::Place place =
                operands_.right(0, (3 * row + column) * channels_ + first + word * kWordBytes,
                                first_column + part * words_);
            const Address address = k_.address(place.tensor, place.index);
            if (half == 0) prefetch_next(address);
            return Expr(k_, widen_pairs(k_, load_words(k_, address, words_), byte, half));
          };
          transform_both_ways(transform_taps, 3, tap, [&](int row, int column, Expr x) {
            k_.vectorized(words_, words_, [&](const Dim& lane) {
              k_.store(taps_, {row * kIntegerPatch + column, 2 * word + half, part * words_ + lane},
                       k_.reinterpret(x.value(), kI32));
            });
          });
        }
      });
    });
  }

  // The same place in the next panel.
  void prefetch_next(Address tap) {
    tap.index[1] = tap.index[1] + 1;
    k_.prefetch(tap.buffer, tap.index);
  }

  void multiply_plane(const Dim& plane, const Dim& tiles, const Dim& channels) {
    const Product product = {
        .left = [&](const Dim& row,
                    const Dim& step) { return Address{inputs_, {plane, row, step}}; },
        .right =
            [&](const Dim& step, const Dim& column) {
              return Address{taps_, {plane, floor_div(step, 2), column}};
            },
        .sums = [&](const Dim& row,
                    const Dim& column) { return Address{sums_, {plane, row, column}}; },
        .depth = channels,
        .make_tile =
            [&](const Product& whole, const auto&... tile) {
              multiply_word_tile(k_, whole, plan_.factors, nullptr, tile...);
            }};
    multiply_down_panels(k_, product, plan_.tiles, tiles);
  }

  void add_to_totals(const Dim& tile, const Dim& panel, const Dim& earlier_blocks) {
    for_each_vector(k_, kPanelWidth, words_, [&](const Dim& column) {
      transform_both_ways(
          transform_sums, kIntegerPatch,
          [&](int row, int across) {
            return Expr(k_, k_.load(sums_, {row * kIntegerPatch + across, tile, column}));
          },
          [&](int row, int across, Expr scaled) {
            const Index place = {tile, row, across, panel * kPanelWidth + column};
            const Expr sum = (scaled * kInverseOfNine) >> plan::kBitsLostToScale;
            const Expr is_later(k_, k_.index_value(-min(earlier_blocks, 1), kI32));
            const bool is_only = k_.facts().proves_at_most(earlier_blocks, 0);
            k_.store(
                totals_, place,
                (is_only ? sum : sum + (Expr(k_, k_.load(totals_, place)) & is_later)).value());
          });
    });
  }

  void finish(const Index& corner, const Dim& tile, const Dim& first_panel) {
    const auto for_each_place = [&](int side, const Kernel::IndexedBody& body) {
      k_.loop(0, min(kIntegerTile, image_.end()[-side] - corner.end()[-side]), body);
    };
    const graph::Value result = operands_.dot.results[0];
    const int lanes = plan_.block_panels % 2 == 0 ? 2 * kPanelWidth : kPanelWidth;
    const int64_t vectors = plan_.block_panels * kPanelWidth / lanes;
    for_each_place(2, [&](const Dim& row) {
      for_each_place(1, [&](const Dim& across) {
        Index at = corner;
        at.end()[-2] = at.end()[-2] + row;
        at.back() = at.back() + across;
        for_each_vector(k_, operands_.columns, lanes,
                        [&](const Dim& column) {
                          const Value total = k_.load(
                              totals_, {tile, row, across, column - first_panel * kPanelWidth});
                          k_.bind(result, k_.convert(total, k_.type_of(result).element));
                          k_.store_results(join(at, delinearize(column, operands_.axes.columns)));
                        },
                        {{floor_div(first_panel, plan_.block_panels) * vectors, vectors}});
      });
    });
  }

  Kernel& k_;
  const MatmulOperands& operands_;
  const plan::IntegerWinogradPlan& plan_;
  Shape image_, grid_;
  Dim channels_;
  int words_;  // in a register
  loops::BufferId inputs_, taps_, sums_, totals_;
};

}  // namespace

std::optional<plan::Plan> try_to_generate_integer_winograd(Kernel& k,
                                                           const MatmulOperands& operands,
                                                           const plan::ProductProblem& problem) {
  if (problem.right.source != plan::ProductProblem::Operand::Interleaved ||
      (problem.left.element != kU8 && problem.left.element != kI8) ||
      !has_small_windows(k, operands))
    return std::nullopt;
  const std::optional<plan::IntegerWinogradPlan> plan =
      plan::plan_integer_winograd(problem, element_count(grid_of_tiles(operands.axes.rows)),
                                  operands.axes.depth[2].offset(), k.target);
  if (!plan) return std::nullopt;
  IntegerWinograd convolution(k, operands, *plan);
  run_in_parallel(k, plan->tasks, [&](const Index& task) {
    convolution.make_block(task[0] * plan->block_panels, task[1] * plan->block_tiles);
  });
  return *plan;
}

}  // namespace tenon::lower
