#include "lower/dot_products.h"

#include <algorithm>
#include <deque>

#include "lower/fold.h"
#include "lower/nest.h"
#include "lower/prefetch.h"

namespace tenon::lower {

void multiply_by_dot_products(Kernel& k, const Product& product,
                              const plan::ProductPlan::DotProducts& tile, const Dim& rows,
                              const Dim& columns) {
  const ElementType accumulator = k.function().buffer(product.sums(0, 0).buffer).element;
  const int lanes = k.native_lanes(accumulator);
  const int64_t height = tile.height, width = tile.width;
  // Of the next columns, which the tiles that go down these ask for in turn.
  const int64_t tiles = std::max<int64_t>(1, ceil_div(rows, height).constant().value_or(1));
  const int64_t share = ceil_div(width, tiles).offset();

  k.loop(0, ceil_div(columns, width), [&](const Dim& across) {
    k.loop(0, ceil_div(rows, height), [&](const Dim& down) {
      // A tile that reaches past the end repeats the last row or column.
      const auto row = [&](int64_t i) {
        return k.facts().simplify(min(down * height + i, rows - 1));
      };
      const auto column = [&](int64_t j) {
        return k.facts().simplify(min(across * width + j, columns - 1));
      };
      std::deque<Fold> sums;
      for (int64_t i = 0; i < height * width; ++i)
        sums.emplace_back(k, ScalarOp::Add, accumulator, lanes, ceil_div(product.depth, lanes));
      for_each_vector(k, product.depth, lanes, [&](const Dim& step) {
        Values right;
        for (int64_t j = 0; j < width; ++j) right.push_back(k.load(product.right(step, column(j))));
        // The streams are too short for the processor to get ahead of by itself.
        for (int64_t j = 0; j < share; ++j)
          prefetch_vector(k, product.right(step, (across + 1) * width + down * share + j));
        for (int64_t i = 0; i < height; ++i) {
          const Value left = k.load(product.left(row(i), step));
          for (int64_t j = 0; j < width; ++j) sums[i * width + j].add_product(left, right[j]);
        }
      });
      for (int64_t i = 0; i < height * width; ++i) {
        // As in other products, a sum starts from a zero that is positive.
        k.store(product.sums(row(i / width), column(i % width)),
                k.compute(ScalarOp::Add, {k.constant({accumulator}), sums[i].across_lanes()}));
      }
    });
  });
}

}  // namespace tenon::lower
