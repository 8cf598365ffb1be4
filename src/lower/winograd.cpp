// A block of tiles is transformed into scratch, multiplied there a plane at a time, and transformed
// back into the fusion's other ops. Only the input, the weights and the results touch memory. A
// kernel that comes as it is gets transformed into scratch too, by each task for its own columns.
#include "graph/winograd.h"

#include <algorithm>

#include "graph/indexing.h"
#include "lower/generators.h"
#include "lower/microkernel.h"
#include "lower/nest.h"
#include "lower/winograd_transforms.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;

class WinogradGenerator {
 public:
  WinogradGenerator(Kernel& k, const graph::Op& op)
      : k_(k),
        op_(op),
        shape_(k.type_of(op.results[0]).shape),
        side_(std::max<int64_t>(k.type_of(op.operands[1]).shape[0].offset(), 4)),
        tile_(side_ - 2),
        channels_(k.type_of(op.operands[1]).shape[2].offset()),
        panels_(ceil_div(shape_[3], kPanelWidth).offset()),
        grid_({shape_[0], ceil_div(shape_[1], tile_), ceil_div(shape_[2], tile_)}),
        plan_(plan::plan_winograd({element_count(grid_), side_, channels_, panels_ * kPanelWidth,
                                   k.type_of(op.operands[1]).shape[0] == 3},
                                  k.target)),
        // An odd count of rows keeps the planes out of each other's sets of the cache.
        inputs_(k.scratch("inputs", kF32,
                          {side_, side_, plan_.block_tiles | 1, plan::spread(channels_)})),
        sums_(k.scratch("sums", kF32,
                        {side_, side_, plan_.block_tiles | 1,
                         plan::spread(plan_.block_panels * kPanelWidth)})) {
    if (k.type_of(op.operands[1]).shape[0] == 3) {
      weights_ = k.scratch(
          "weights", kF32,
          {side_ * side_, std::min(plan_.block_panels, panels_), channels_ | 1, kPanelWidth});
    }
  }

  plan::Plan generate() {
    const Dim blocks = ceil_div(element_count(grid_), plan_.block_tiles);
    const int64_t task_blocks = plan_.task_blocks;
    run_in_parallel(k_, plan_.tasks, [&](const Index& task) {
      const Dim first_panel = task[0] * plan_.block_panels, first = task[1] * task_blocks;
      const Dim panels = k_.facts().simplify(min(plan_.block_panels, panels_ - first_panel));
      if (weights_) transform_kernel(first_panel, panels);
      k_.loop(0, k_.facts().simplify(min(task_blocks, blocks - first)), [&](const Dim& block) {
        convolve_block((first + block) * plan_.block_tiles, first_panel, panels);
      });
    });
    return plan_;
  }

 private:
  using Line = std::function<Address(const Dim& position)>;

  void convolve_block(const Dim& first_tile, const Dim& first_panel, const Dim& panels) {
    const Dim count =
        k_.facts().simplify(min(plan_.block_tiles, element_count(grid_) - first_tile));
    const auto for_each_tile = [&](const std::function<void(const Dim&, const Index&)>& body) {
      k_.loop(0, count, [&](const Dim& number) {
        const Index at = delinearize(first_tile + number, grid_);
        body(number, {at[0], at[1] * tile_, at[2] * tile_});
      });
    };
    for_each_tile([&](const Dim& number, const Index& corner) {
      transform_patch(k_, graph::winograd_matrices(tile_).input, op_.operands[0], join(corner, {0}),
                      channels_, inputs_, number);
    });
    k_.loop(0, side_ * side_,
            [&](const Dim& plane) { multiply_plane(plane, count, first_panel, panels); });
    for_each_tile([&](const Dim& number, const Index& corner) {
      finish(number, corner, first_panel, panels);
    });
  }

  Values transform(const Matrix& matrix, const Line& line) {
    Values elements;
    for (int i = 0; i < side_; ++i) elements.push_back(k_.load(line(i)));
    return transform_line(k_, matrix, elements);
  }

  void store(const Line& line, const Values& values) {
    for (size_t i = 0; i < values.size(); ++i) k_.store(line(i), values[i]);
  }

  static Line column_of(loops::BufferId buffer, const Dim& column, const Dim& number,
                        const Dim& channel) {
    return [=](const Dim& row) { return Address{buffer, {row, column, number, channel}}; };
  }
  static Line row_of(loops::BufferId buffer, const Dim& row, const Dim& number,
                     const Dim& channel) {
    return [=](const Dim& column) { return Address{buffer, {row, column, number, channel}}; };
  }

  void for_each_line(const Dim& lines, const Dim& channels,
                     const std::function<void(const Dim&, const Dim&)>& body) {
    k_.loop(0, lines, [&](const Dim& line) {
      for_each_vector(k_, channels, k_.native_lanes(kF32),
                      [&](const Dim& channel) { body(line, channel); });
    });
  }

  void transform_kernel(const Dim& first_panel, const Dim& panels) {
    k_.loop(0, channels_, [&](const Dim& channel) {
      for_each_vector(k_, panels * kPanelWidth, std::min<int>(k_.native_lanes(kF32), kPanelWidth),
                      [&](const Dim& output) {
                        transform_square(
                            k_, graph::winograd_matrices(tile_).kernel,
                            [&](int row, int column) {
                              return k_.element(
                                  op_.operands[1],
                                  {row, column, channel, first_panel * kPanelWidth + output});
                            },
                            [&](int row, int column) {
                              return weight(row * side_ + column, channel, 0, output);
                            });
                      });
    });
  }

  Index in_plane(const Dim& plane, const Index& index) const {
    return join(delinearize(plane, {side_, side_}), index);
  }

  Address weight(const Dim& plane, const Dim& step, const Dim& first_panel, const Dim& column) {
    if (!weights_)
      return k_.address(op_.operands[1],
                        in_plane(plane, {step, first_panel * kPanelWidth + column}));
    return {*weights_, {plane, floor_div(column, kPanelWidth), step, mod(column, kPanelWidth)}};
  }

  void multiply_plane(const Dim& plane, const Dim& count, const Dim& first_panel,
                      const Dim& panels) {
    const Product product = {
        .left = [&](const Dim& row,
                    const Dim& step) { return Address{inputs_, in_plane(plane, {row, step})}; },
        .right = [&](const Dim& step,
                     const Dim& column) { return weight(plane, step, first_panel, column); },
        .sums = [&](const Dim& row,
                    const Dim& column) { return Address{sums_, in_plane(plane, {row, column})}; },
        .depth = channels_,
        .panels = panels,
        .rows = plan_.block_tiles,
        .following =
            [&](const Dim& panel) {
              const Dim next = panel + plan_.tiles[0].panels;
              const Dim wraps = floor_div(next, plan_.block_panels);
              return weight(plane + wraps, 0, first_panel,
                            (next - wraps * plan_.block_panels) * kPanelWidth);
            }};
    multiply_down_panels(k_, product, plan_.tiles, count);
  }

  void finish(const Dim& number, const Index& corner, const Dim& first_panel, const Dim& panels) {
    const Matrix& matrix = graph::winograd_matrices(tile_).output;
    for_each_line(side_, panels * kPanelWidth, [&](const Dim& column, const Dim& channel) {
      const Line line = column_of(sums_, column, number, channel);
      store(line, transform(matrix, line));
    });
    const Dim outputs =
        k_.facts().simplify(min(panels * kPanelWidth, shape_[3] - first_panel * kPanelWidth));
    for_each_line(min(tile_, shape_[1] - corner[1]),
                  shape_[3] == panels_ * kPanelWidth ? panels * kPanelWidth : outputs,
                  [&](const Dim& row, const Dim& channel) {
                    const Values made = transform(matrix, row_of(sums_, row, number, channel));
                    for (int column = 0; column < tile_; ++column) {
                      k_.guard({shape_[2] - 1 - corner[2] - column}, [&] {
                        k_.bind(op_.results[0], made[column]);
                        k_.store_results({corner[0], corner[1] + row, corner[2] + column,
                                          first_panel * kPanelWidth + channel});
                      });
                    }
                  });
  }

  Kernel& k_;
  const graph::Op& op_;
  Shape shape_;
  int64_t side_, tile_, channels_, panels_;
  Shape grid_;  // of tiles
  plan::WinogradPlan plan_;
  loops::BufferId inputs_, sums_;
  std::optional<loops::BufferId> weights_;  // unless the kernel comes transformed
};

}  // namespace

plan::Plan generate_winograd(Kernel& k, const graph::Op& winograd) {
  return WinogradGenerator(k, winograd).generate();
}

}  // namespace tenon::lower
