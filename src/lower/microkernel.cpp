#include "lower/microkernel.h"

#include <algorithm>

namespace tenon::lower {
namespace {

using graph::kPanelWidth;

// At each step a tile asks for a little of the panels that follow. If there are tiles enough, they
// take those panels in turn, so that one request a step will do.
void ask_ahead(Kernel& k, const Product& product, RegisterTile tile, const Dim& first_row,
               const Dim& first_panel, const Dim& step) {
  const int64_t tiles = std::max<int64_t>(1, product.rows / tile.rows);
  const int turns = tiles >= tile.panels ? tile.panels : 1;
  const int64_t shares = tiles / turns;
  const Dim number = floor_div(first_row, tile.rows);
  const Dim start = floor_div(floor_div(number, turns) * product.depth * kPanelWidth, shares);
  for (int panel = 0; panel < tile.panels; panel += turns) {
    Address ahead = product.following(first_panel + panel + mod(number, turns));
    ahead.index.back() = ahead.index.back() + start + step * ceil_div(kPanelWidth, shares);
    k.prefetch(ahead.buffer, ahead.index);
  }
}

Dim strips_of(const Product& product) {
  const Dim all = product.panels * (kPanelWidth / product.lanes);
  return product.finish ? min(all, ceil_div(product.columns, product.lanes)) : all;
}

// How many tiles lie side by side.
Dim tiles_across(const Kernel& k, const Product& product, RegisterTile tile) {
  return k.facts().simplify(
      ceil_div(product.finish ? strips_of(product) : product.panels, tile.panels));
}

void finish_from_registers(Kernel& k, const Product& product, RegisterTile tile,
                           const Dim& first_row, const Dim& first_panel, const TileSums& sums) {
  for (int panel = 0; panel < tile.panels; ++panel) {
    const Dim first = (first_panel + panel) * product.lanes;
    const auto finish = [&](const Dim& active) {
      k.vectorized(product.lanes, active, [&](const Dim& lane) {
        for (int row = 0; row < tile.rows; ++row) {
          const Value sum = k.read(sums[row * tile.panels + panel]);
          product.finish(first_row + row, first + lane,
                         k.lanes() > 1 ? sum : k.shuffle({sum}, {0}));
        }
      });
    };
    const Dim remaining = product.columns - first, rest = mod(product.columns, product.lanes);
    k.guard(
        {remaining - product.lanes}, [&] { finish(product.lanes); },
        [&] { k.guard({rest - 1, remaining - rest}, [&] { finish(rest); }); });
  }
}

// A run starts from zero and joins the earlier sums at its end, which slows the growth of error.
void multiply_run(Kernel& k, const Product& product, RegisterTile tile, const Dim& first_row,
                  const Dim& first_panel, const Dim& first_step, const Dim& steps) {
  const int lanes = product.lanes;
  const Dim strips = strips_of(product);
  TileSums sums(static_cast<size_t>(tile.rows) * tile.panels);
  k.vectorized(lanes, lanes, [&](const Dim& lane) {
    const ElementType accumulator = k.function().buffer(product.sums(0, 0).buffer).element;
    for (loops::Variable& sum : sums) sum = k.variable(k.constant({accumulator}, lanes));

    const Dim whole_panel = floor_div(first_panel * lanes, kPanelWidth);
    const auto take_steps = [&](const Dim& first, const Dim& count, int unroll) {
      k.tile_product(sums, count, unroll, [&](const Dim& number, loops::TileProduct& factors) {
        const Dim step = first + number;
        for (int panel = 0; panel < tile.panels; ++panel) {
          // A tile that reaches past the last panel repeats it, and no one reads those sums.
          const Dim existing = k.facts().simplify(min(first_panel + panel, strips - 1));
          const Address right = product.right(step, existing * lanes + lane);
          factors.right.push_back({right.buffer, right.index});
          if (product.at_step) product.at_step(step, floor_div(existing * lanes, kPanelWidth));
        }
        if (product.following) ask_ahead(k, product, tile, first_row, whole_panel, step);
        for (int row = 0; row < tile.rows; ++row) {
          const Address left = product.left(first_row + row, step);
          factors.left.push_back({left.buffer, left.index});
        }
      });
    };
    if (const std::optional<int64_t> segment = product.segment) {
      k.loop(0, floor_div(steps, *segment), [&](const Dim& number) {
        take_steps(first_step + number * *segment, *segment, product.unroll);
      });
    } else {
      // A step that waits for memory gains nothing from unrolling.
      take_steps(first_step, steps, product.at_step || product.run ? 1 : product.unroll);
    }
  });
  hand_over(k, product, tile, first_row, first_panel, sums, product.depth_done + first_step);
}

void multiply_strips(Kernel& k, const Product& product, RegisterTile tile, const Dim& first_row,
                     const Dim& first_panel) {
  if (!product.run) return multiply_run(k, product, tile, first_row, first_panel, 0, product.depth);
  k.loop(0, max(1, ceil_div(product.depth, *product.run)), [&](const Dim& number) {
    const Dim first_step = number * *product.run;
    multiply_run(k, product, tile, first_row, first_panel, first_step,
                 k.facts().simplify(min(*product.run, product.depth - first_step)));
  });
}

void multiply_tile(Kernel& k, const Product& product, RegisterTile tile, const Dim& first_row,
                   const Dim& first_panel) {
  if (product.make_tile) return product.make_tile(product, tile, first_row, first_panel);
  const int64_t passes = product.finish ? 1 : kPanelWidth / product.lanes;
  k.loop(0, passes, [&](const Dim& pass) {
    multiply_strips(k, product, tile, first_row, first_panel * passes + pass * tile.panels);
  });
}

}  // namespace

Dim existing_panel(const Kernel& k, const Product& product, const Dim& panel) {
  return k.facts().simplify(min(panel, product.panels - 1));
}

void hand_over(Kernel& k, const Product& product, RegisterTile tile, const Dim& first_row,
               const Dim& first_panel, const TileSums& sums, const Dim& earlier) {
  if (product.finish) return finish_from_registers(k, product, tile, first_row, first_panel, sums);
  k.vectorized(product.lanes, product.lanes, [&](const Dim& lane) {
    const auto place = [&](size_t i) {
      return product.sums(first_row + i / tile.panels,
                          (first_panel + i % tile.panels) * product.lanes + lane);
    };
    k.guard({earlier - 1}, [&] {
      for (size_t i = 0; i < sums.size(); ++i)
        k.write(sums[i], k.compute(ScalarOp::Add, {k.load(place(i)), k.read(sums[i])}));
    });
    for (size_t i = 0; i < sums.size(); ++i) k.store(place(i), k.read(sums[i]));
  });
}

void multiply(Kernel& k, const Product& product, std::span<const RegisterTile> tiles, Dim first,
              Dim count) {
  for (const RegisterTile tile : tiles) {
    const Dim down = k.facts().simplify(floor_div(count, tile.rows));
    const bool is_single = k.facts().proves_at_most(down, 1);
    k.guard({count - tile.rows}, [&] {
      k.loop(0, tiles_across(k, product, tile), [&](const Dim& across) {
        k.loop(0, is_single ? 1 : down, [&](const Dim& number) {
          for (int panel = 0; product.before_tile && panel < tile.panels; ++panel) {
            product.before_tile(number, across * tile.panels + panel);
          }
          multiply_tile(k, product, tile, first + number * tile.rows, across * tile.panels);
          if (product.after_tile) product.after_tile(number, across);
        });
      });
    });
    first = first + down * tile.rows;
    count = count - down * tile.rows;
  }
}

void multiply_across_panels(Kernel& k, const Product& product, std::span<const RegisterTile> tiles,
                            Dim first, Dim count) {
  for (const RegisterTile tile : tiles) {
    const Dim down = k.facts().simplify(floor_div(count, tile.rows));
    k.loop(0, down, [&](const Dim& number) {
      k.loop(0, tiles_across(k, product, tile), [&](const Dim& across) {
        multiply_tile(k, product, tile, first + number * tile.rows, across * tile.panels);
      });
    });
    first = first + down * tile.rows;
    count = count - down * tile.rows;
  }
}

void multiply_down_panels(Kernel& k, const Product& product, std::span<const RegisterTile> tiles,
                          const Dim& count) {
  k.loop(0, ceil_div(product.panels, tiles[0].panels), [&](const Dim& across) {
    Dim first = 0;
    for (const RegisterTile tile : tiles) {
      const Dim down = k.facts().simplify(floor_div(count - first, tile.rows));
      k.loop(0, down, [&](const Dim& number) {
        multiply_tile(k, product, {tile.rows, tiles[0].panels}, first + number * tile.rows,
                      across * tiles[0].panels);
      });
      first = first + down * tile.rows;
    }
  });
}

}  // namespace tenon::lower
