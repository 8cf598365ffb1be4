// A block of tiles is transformed into scratch, multiplied there a plane at a time, and transformed
// back into the fusion's other ops. Only the input, the weights and the results touch memory.
#include "graph/winograd.h"

#include <algorithm>

#include "graph/indexing.h"
#include "lower/generators.h"
#include "lower/microkernel.h"
#include "lower/nest.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;
using Matrix = graph::WinogradMatrices::Matrix;

// The transformed inputs of a block stay in the second-level cache, while the weights stream past.
constexpr double kBlockBytes = 192 << 10;
// Fewer would wait for the weights.
constexpr double kFewestBlockTiles = 18;
constexpr double kMostBlockTiles = 48;
// Each block of columns transforms its inputs again, which is then a twentieth of its work.
constexpr int64_t kBlockPanels = 4;

class WinogradGenerator {
 public:
  WinogradGenerator(Kernel& k, const graph::Op& op)
      : k_(k),
        op_(op),
        shape_(k.type_of(op.results[0]).shape),
        side_(k.type_of(op.operands[1]).shape[0].offset()),
        tile_(side_ - 2),
        channels_(k.type_of(op.operands[1]).shape[2].offset()),
        panels_(shape_[3].offset() / kPanelWidth),
        grid_({ceil_div(shape_[1], tile_), ceil_div(shape_[2], tile_)}),
        register_tiles_(choose_register_tiles()),
        block_tiles_(choose_block_tiles()),
        inputs_(k.scratch("inputs", kF32, {side_, side_, block_tiles_, spread(channels_)})),
        sums_(k.scratch("sums", kF32,
                        {side_, side_, block_tiles_, spread(kBlockPanels * kPanelWidth)})) {}

  void generate() {
    const Dim tiles = element_count(grid_);
    const Shape blocks = {shape_[0], ceil_div(panels_, kBlockPanels),
                          ceil_div(tiles, block_tiles_)};
    Nest(blocks).run_in_parallel(k_, kTileWork, [&](const Index& block) {
      const Dim first_tile = block[2] * block_tiles_, first_panel = block[1] * kBlockPanels;
      const Dim count = k_.facts().simplify(min(block_tiles_, tiles - first_tile));
      const Dim panels = k_.facts().simplify(min(kBlockPanels, panels_ - first_panel));
      const auto for_each_tile = [&](const std::function<void(const Dim&, const Index&)>& body) {
        k_.loop(0, count, [&](const Dim& number) {
          const Index at = delinearize(first_tile + number, grid_);
          body(number, {block[0], at[0] * tile_, at[1] * tile_});
        });
      };
      for_each_tile(
          [&](const Dim& number, const Index& corner) { transform_input(number, corner); });
      k_.loop(0, side_ * side_,
              [&](const Dim& plane) { multiply_plane(plane, count, first_panel, panels); });
      for_each_tile([&](const Dim& number, const Index& corner) {
        finish(number, corner, first_panel, panels);
      });
    });
  }

 private:
  using Line = std::function<Address(const Dim& position)>;

  // All have the same width, which divides a block's.
  std::vector<RegisterTile> choose_register_tiles() const {
    const std::vector<RegisterTile> tiles =
        tiles_to_cover(k_.target, kBlockPanels, panels_ % kBlockPanels == 0 ? kBlockPanels : 0);
    return register_tiles(tiles, kF32, std::min<int64_t>(panels_, tiles[0].panels));
  }

  int64_t choose_block_tiles() const {
    const double fitting =
        kBlockBytes / static_cast<double>(side_ * side_ * channels_ * kF32.bytes());
    const auto tiles =
        static_cast<int64_t>(std::clamp(fitting, kFewestBlockTiles, kMostBlockTiles));
    const int64_t rows = register_tiles_[0].rows;
    return std::min((tiles + rows - 1) / rows * rows,
                    element_count(grid_).constant().value_or(INT64_MAX));
  }

  Values transform(const Matrix& matrix, const std::function<Value(int)>& element) {
    Values line(side_), transformed;
    for (int i = 0; i < side_; ++i) line[i] = element(i);
    for (const std::vector<double>& row : matrix) {
      // Starting from a coefficient of 1, which every row has, saves a multiplication.
      const size_t first = std::ranges::find(row, 1.0) - row.begin();
      Value sum = line.at(first);
      for (size_t i = 0; i < row.size(); ++i) {
        if (i == first || row[i] == 0) continue;
        sum =
            std::abs(row[i]) == 1
                ? k_.compute(row[i] > 0 ? ScalarOp::Add : ScalarOp::Subtract, {sum, line[i]})
                : k_.compute(ScalarOp::MultiplyAdd, {k_.constant_like(sum, row[i]), line[i], sum});
      }
      transformed.push_back(sum);
    }
    return transformed;
  }

  Values transform(const Matrix& matrix, const Line& line) {
    return transform(matrix, std::function([&](int i) { return k_.load(line(i)); }));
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

  void transform_input(const Dim& number, const Index& corner) {
    const Matrix& matrix = graph::winograd_matrices(tile_).input;
    for_each_line(side_, channels_, [&](const Dim& column, const Dim& channel) {
      const std::function element = [&](int row) {
        return k_.element(op_.operands[0],
                          {corner[0], corner[1] + row, corner[2] + column, channel});
      };
      store(column_of(inputs_, column, number, channel), transform(matrix, element));
    });
    for_each_line(side_, channels_, [&](const Dim& row, const Dim& channel) {
      const Line line = row_of(inputs_, row, number, channel);
      store(line, transform(matrix, line));
    });
  }

  void multiply_plane(const Dim& plane, const Dim& count, const Dim& first_panel,
                      const Dim& panels) {
    const auto in_plane = [&](const Dim& number, const Dim& a, const Dim& b) {
      return join(delinearize(number, {side_, side_}), {a, b});
    };
    const auto weight = [&](const Dim& number, const Dim& step, const Dim& column) {
      return k_.address(op_.operands[1],
                        in_plane(number, step, first_panel * kPanelWidth + column));
    };
    const Product product = {
        .left = [&](const Dim& row,
                    const Dim& step) { return Address{inputs_, in_plane(plane, row, step)}; },
        .right = [&](const Dim& step, const Dim& column) { return weight(plane, step, column); },
        .sums = [&](const Dim& row,
                    const Dim& column) { return Address{sums_, in_plane(plane, row, column)}; },
        .depth = channels_,
        .panels = panels,
        .rows = block_tiles_,
        .following =
            [&](const Dim& panel) {
              const Dim next = panel + register_tiles_[0].panels;
              const Dim wraps = floor_div(next, kBlockPanels);
              return weight(plane + wraps, 0, (next - wraps * kBlockPanels) * kPanelWidth);
            }};
    multiply_down_panels(k_, product, register_tiles_, count);
  }

  void finish(const Dim& number, const Index& corner, const Dim& first_panel, const Dim& panels) {
    const Matrix& matrix = graph::winograd_matrices(tile_).output;
    for_each_line(side_, panels * kPanelWidth, [&](const Dim& column, const Dim& channel) {
      const Line line = column_of(sums_, column, number, channel);
      store(line, transform(matrix, line));
    });
    for_each_line(min(tile_, shape_[1] - corner[1]), panels * kPanelWidth,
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
  Shape grid_;  // of tiles in an image
  std::vector<RegisterTile> register_tiles_;
  int64_t block_tiles_;
  loops::BufferId inputs_, sums_;
};

}  // namespace

void generate_winograd(Kernel& k, const graph::Op& winograd) {
  WinogradGenerator(k, winograd).generate();
}

}  // namespace tenon::lower
