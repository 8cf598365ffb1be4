// Winograd's formula, transposed. Tiles of both images are transformed into scratch, a block at a
// time, and each plane is a product whose depth runs through the tiles. The planes of sums stay in
// cache until a part's last tile, and are then transformed into the nine taps.
#include <algorithm>

#include "lower/generators.h"
#include "lower/microkernel.h"
#include "lower/nest.h"
#include "lower/winograd_transforms.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;

class WinogradGradientGenerator {
 public:
  WinogradGradientGenerator(Kernel& k, const graph::Op& op)
      : k_(k),
        op_(op),
        matrices_(graph::winograd_matrices(kTile)),
        shape_(k.type_of(op.results[0]).shape),
        plan_(plan::plan_winograd_gradient(shape_[0], shape_[4].offset(), shape_[1].offset(),
                                           k.target)),
        inputs_(channels_of(0, plan_.block_inputs)),
        outputs_(channels_of(1, plan_.block_outputs)),
        // An odd count of rows keeps the planes out of each other's sets of the cache.
        sums_(k.scratch("sums", kF32, {kSide, kSide, outputs_.block | 1, plan_.widest_block})) {
    const Shape& image = k.type_of(op.operands[1]).shape;
    grid_ = {image[0], floor_div(image[1], kTile), floor_div(image[2], kTile)};
  }

  plan::Plan generate() {
    const Dim tiles = element_count(grid_), share = ceil_div(tiles, shape_[0]);
    run_in_parallel(k_, plan_.tasks, [&](const Index& task) {
      outputs_.take(k_, task[1]);
      inputs_.take(k_, task[2]);
      // A part with no tiles has one empty block, which leaves the sums zero.
      k_.loop(0, max(1, ceil_div(share, plan_.block_tiles)), [&](const Dim& block) {
        const Dim done = block * plan_.block_tiles, first = task[0] * share + done;
        add_block(first,
                  k_.facts().simplify(min(min(plan_.block_tiles, share - done), tiles - first)),
                  block);
      });
      finish(task[0]);
    });
    return plan_;
  }

 private:
  static constexpr int64_t kTile = 2, kSide = kTile + 2;

  // Of an operand: those that the current task takes, and the scratch for their tiles.
  struct Channels {
    graph::Value image;
    int64_t count, block;
    loops::BufferId planes;
    Dim first, size;

    void take(const Kernel& k, const Dim& number) {
      first = number * block;
      size = k.facts().simplify(min(block, count - first));
    }
  };

  Channels channels_of(size_t operand, int64_t block) {
    const int64_t count = k_.type_of(op_.operands[operand]).shape[3].offset();
    return {op_.operands[operand], count, block,
            k_.scratch(fmt::format("planes{}", operand), kF32,
                       {kSide, kSide, plan_.block_tiles | 1, block})};
  }

  void transform_tile(const Channels& channels, const Matrix& matrix, const Dim& number,
                      const Index& tile) {
    transform_patch(k_, matrix, channels.image,
                    {tile[0], tile[1] * kTile, tile[2] * kTile, channels.first}, channels.size,
                    channels.planes, number);
  }

  void add_block(const Dim& first_tile, const Dim& count, const Dim& blocks_done) {
    k_.loop(0, count, [&](const Dim& number) {
      const Index tile = delinearize(first_tile + number, grid_);
      transform_tile(inputs_, matrices_.input, number, tile);
      transform_tile(outputs_, transposed(matrices_.output), number, tile);
    });
    k_.loop(0, kSide * kSide, [&](const Dim& plane) {
      const auto in_plane = [&](loops::BufferId buffer, const Dim& row, const Dim& column) {
        return Address{buffer, join(delinearize(plane, {kSide, kSide}), {row, column})};
      };
      const Product product = {
          .left = [&](const Dim& row,
                      const Dim& step) { return in_plane(outputs_.planes, step, row); },
          .right = [&](const Dim& step,
                       const Dim& column) { return in_plane(inputs_.planes, step, column); },
          .sums = [&](const Dim& row, const Dim& column) { return in_plane(sums_, row, column); },
          .depth = count,
          .panels = k_.facts().simplify(floor_div(inputs_.size, kPanelWidth)),
          .depth_done = blocks_done};
      multiply(k_, product, plan_.tiles, 0, outputs_.size);
    });
  }

  void finish(const Dim& part) {
    k_.loop(0, outputs_.size, [&](const Dim& output) {
      for_each_vector(k_, inputs_.size, k_.native_lanes(kF32), [&](const Dim& input) {
        transform_square(
            k_, transposed(matrices_.kernel),
            [&](int row, int column) { return k_.load(sums_, {row, column, output, input}); },
            [&](int row, int column) {
              return Address{k_.result(0),
                             {part, outputs_.first + output, row, column, inputs_.first + input}};
            });
      });
    });
  }

  Kernel& k_;
  const graph::Op& op_;
  const graph::WinogradMatrices& matrices_;
  Shape shape_;
  plan::WinogradGradientPlan plan_;
  Shape grid_;  // of tiles
  Channels inputs_, outputs_;
  loops::BufferId sums_;
};

}  // namespace

plan::Plan generate_winograd_gradient(Kernel& k, const graph::Op& gradient) {
  return WinogradGradientGenerator(k, gradient).generate();
}

}  // namespace tenon::lower
