#include "lower/linear_algebra/substitution.h"

namespace tenon::lower {

// Tiles that overhang repeat the last row or column. Such a row is not stored.
void substitute(const Triangle& a, const graph::LinearAlgebra& form, const LaneMatrix& x,
                const plan::LinearAlgebraPlan& plan) {
  Kernel& k = x.k;
  const int height = plan.tile_rows, width = plan.tile_columns;
  const auto in_turn = [&](const Dim& i) { return form.is_upper ? x.rows - 1 - i : i; };
  const auto solve_tile = [&](const Dim& top, const Dim& left) {
    const auto row = [&](int i) { return in_turn(min(top + i, x.rows - 1)); };
    const auto column = [&](int c) { return min(left + c, x.columns - 1); };
    std::vector<std::vector<Running>> rests(height);
    for (int i = 0; i < height; ++i) {
      for (int c = 0; c < width; ++c) rests[i].emplace_back(x(row(i), column(c)));
    }
    // Takes a row of the solution out of the tile's rows from `first` on.
    const auto eliminate = [&](const Dim& solved, int first,
                               const std::function<Expr(int)>& value) {
      std::vector<Expr> values;
      for (int c = 0; c < width; ++c) values.push_back(value(c));
      for (int i = first; i < height; ++i) {
        const Expr factor = Expr(k, k.splat(a(row(i), solved).value(), plan.lanes));
        for (int c = 0; c < width; ++c) rests[i][c].add_product(-factor, values[c]);
      }
    };
    k.loop(0, top, [&](const Dim& step) {
      eliminate(in_turn(step), 0, [&](int c) { return x(in_turn(step), column(c)); });
    });
    for (int i = 0; i < height; ++i) {
      k.guard({x.rows - 1 - top - i}, [&] {
        for (int c = 0; c < width; ++c) {
          if (!form.is_unit) rests[i][c].set(rests[i][c].get() / a(row(i), row(i)));
          x.set(row(i), column(c), rests[i][c].get());
        }
        eliminate(row(i), i + 1, [&](int c) { return rests[i][c].get(); });
      });
    }
  };
  k.loop(0, ceil_div(x.columns, width), [&](const Dim& across) {
    k.loop(0, ceil_div(x.rows, height),
           [&](const Dim& down) { solve_tile(down * height, across * width); });
  });
}

}  // namespace tenon::lower
