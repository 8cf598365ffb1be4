// Cholesky and LU are in Crout's order, in which each element is one dot product and one store.
#include "lower/linear_algebra/lane_matrix.h"

namespace tenon::lower {
namespace {

// Gives the body the positions in [begin, end), a tile at a time. The last tile repeats its last
// position, so the body must read before it writes.
void for_each_tile(Kernel& k, const Dim& begin, const Dim& end, int tile,
                   const std::function<void(const std::vector<Dim>&)>& body) {
  k.loop(0, ceil_div(end - begin, tile), [&](const Dim& number) {
    std::vector<Dim> positions;
    for (int i = 0; i < tile; ++i) positions.push_back(min(begin + number * tile + i, end - 1));
    body(positions);
  });
}

// For each i from `first` on: a(i, j) -= the dot product of the first j of a(i, .) and `other`.
void subtract_known(const LaneMatrix& a, const Dim& first, const Dim& j, int tile,
                    const std::function<Expr(const Dim&)>& other) {
  for_each_tile(a.k, first, a.rows, tile, [&](const std::vector<Dim>& rows) {
    std::vector<Running> rests;
    for (const Dim& i : rows) rests.emplace_back(a(i, j));
    a.k.loop(0, j, [&](const Dim& step) {
      const Expr factor = -other(step);
      for (int i = 0; i < tile; ++i) rests[i].add_product(a(rows[i], step), factor);
    });
    for (int i = 0; i < tile; ++i) a.set(rows[i], j, rests[i].get());
  });
}

void divide_below(const LaneMatrix& a, const Dim& j, Expr divisor) {
  a.k.loop(j + 1, a.rows, [&](const Dim& i) { a.set(i, j, a(i, j) / divisor); });
}

void note_first_fault(const LaneMatrix& fault, Expr is_fault, const Dim& j) {
  fault.set(0, 0, select(is_fault & equal(fault(0), 0), fault.ordinal(j), fault(0)));
}

Expr find_pivot(const LaneMatrix& a, const Dim& j) {
  const Running largest(abs(a(j, j))), pivot(a.ordinal(j));
  a.k.loop(j + 1, a.rows, [&](const Dim& i) {
    const Expr size = abs(a(i, j)), is_larger = size > largest.get();
    largest.set(select(is_larger, size, largest.get()));
    pivot.set(select(is_larger, a.ordinal(i), pivot.get()));
  });
  return pivot.get();
}

void swap_with_pivot(const LaneMatrix& a, const Dim& j, Expr pivot) {
  a.k.loop(j + 1, a.rows, [&](const Dim& i) {
    const Expr is_pivot = equal(pivot, a.ordinal(i));
    a.k.branch(a.k.any_lane(is_pivot.value()), [&] {
      a.k.loop(0, a.columns, [&](const Dim& c) {
        const Expr upper = a(j, c), lower = a(i, c);
        a.set(j, c, select(is_pivot, lower, upper));
        a.set(i, c, select(is_pivot, upper, lower));
      });
    });
  });
}

// Applies the reflector that is below a(j, j) to the columns on its right.
void reflect_rest(const LaneMatrix& a, const Dim& j, Expr scale, int tile) {
  for_each_tile(a.k, j + 1, a.columns, tile, [&](const std::vector<Dim>& columns) {
    std::vector<Running> along;
    for (const Dim& c : columns) along.emplace_back(a(j, c));
    a.k.loop(j + 1, a.rows, [&](const Dim& i) {
      for (int c = 0; c < tile; ++c) along[c].add_product(a(i, j), a(i, columns[c]));
    });
    for (const Running& sum : along) sum.set(-scale * sum.get());
    const auto update_row = [&](const Dim& i, Expr direction) {
      std::vector<Expr> moved;
      for (int c = 0; c < tile; ++c)
        moved.push_back(multiply_add(direction, along[c].get(), a(i, columns[c])));
      for (int c = 0; c < tile; ++c) a.set(i, columns[c], moved[c]);
    };
    update_row(j, a.number(1));
    a.k.loop(j + 1, a.rows, [&](const Dim& i) { update_row(i, a(i, j)); });
  });
}

}  // namespace

void factor_cholesky(const LaneMatrix& lower, const LaneMatrix& fault, int tile) {
  fault.set(0, 0, fault.number(0));
  lower.k.loop(0, lower.rows, [&](const Dim& j) {
    subtract_known(lower, j, j, tile, [&](const Dim& step) { return lower(j, step); });
    note_first_fault(fault, ~(lower(j, j) > 0), j);
    lower.set(j, j, square_root(lower(j, j)));
    divide_below(lower, j, lower(j, j));
  });
}

void factor_lu(const LaneMatrix& a, const LaneMatrix& pivots, const LaneMatrix& fault, int tile) {
  fault.set(0, 0, fault.number(0));
  a.k.loop(0, pivots.rows, [&](const Dim& j) {
    subtract_known(a, j, j, tile, [&](const Dim& step) { return a(step, j); });
    pivots.set(j, 0, find_pivot(a, j));
    swap_with_pivot(a, j, pivots(j));
    const Expr is_singular = equal(a(j, j), 0);
    note_first_fault(fault, is_singular, j);
    divide_below(a, j, select(is_singular, 1, a(j, j)));
    subtract_known(a.transposed(), j + 1, j, tile, [&](const Dim& step) { return a(j, step); });
  });
}

void factor_qr(const LaneMatrix& a, const LaneMatrix& scales, int tile) {
  a.k.loop(0, scales.rows, [&](const Dim& j) {
    const Expr head = a(j, j);
    const Running largest(a.number(0)), squares(a.number(0));
    a.k.loop(j + 1, a.rows, [&](const Dim& i) { largest.set(max(largest.get(), abs(a(i, j)))); });
    // In this unit no square overflows, and none that matters underflows.
    const Expr unit = max(largest.get(), abs(head)), is_clear = equal(largest.get(), 0);
    a.k.loop(j, a.rows, [&](const Dim& i) {
      const Expr x = a(i, j) / unit;
      squares.add_product(x, x);
    });
    const Expr image = -copy_sign(square_root(squares.get()) * unit, head);
    scales.set(j, 0, select(is_clear, 0, (image - head) / image));
    a.set(j, j, select(is_clear, head, image));
    divide_below(a, j, select(is_clear, 1, head - image));
    reflect_rest(a, j, scales(j), tile);
  });
}

// From the last reflector to the first, each of which is replaced by its column of Q.
void form_orthogonal(const LaneMatrix& a, const LaneMatrix& scales, int tile) {
  const auto clear = [&](const Dim& column, const Dim& end) {
    a.k.loop(0, end, [&](const Dim& i) { a.set(i, column, a.number(0)); });
  };
  a.k.loop(scales.rows, a.columns, [&](const Dim& j) {
    clear(j, a.rows);
    a.set(j, j, a.number(1));
  });
  a.k.loop(0, scales.rows, [&](const Dim& step) {
    const Dim j = scales.rows - 1 - step;
    const Expr scale = scales(j);
    reflect_rest(a, j, scale, tile);
    clear(j, j);
    a.set(j, j, a.number(1) - scale);
    a.k.loop(j + 1, a.rows, [&](const Dim& i) { a.set(i, j, -scale * a(i, j)); });
  });
}

// Swapping two rows fills a second diagonal above, which takes the place of the one below.
void solve_tridiagonal(const std::array<LaneMatrix, 3>& diagonals, const LaneMatrix& x,
                       const LaneMatrix& fault) {
  const LaneMatrix &below = diagonals[0], &middle = diagonals[1], &above = diagonals[2],
                   &filled = below;
  Kernel& k = x.k;
  const Dim last = x.rows - 1;
  fault.set(0, 0, fault.number(0));
  k.loop(0, last, [&](const Dim& i) {
    const Expr swaps = abs(middle(i)) < abs(below(i + 1));
    const Expr pivot = select(swaps, below(i + 1), middle(i));
    const Expr factor = -select(swaps, middle(i), below(i + 1)) / pivot;
    // Of one column: what row i keeps, and what is left of the next.
    const auto eliminate = [&](Expr upper, Expr lower, const LaneMatrix& kept,
                               const LaneMatrix& rest, const Dim& c) {
      kept.set(i, c, select(swaps, lower, upper));
      rest.set(i + 1, c, multiply_add(factor, kept(i, c), select(swaps, upper, lower)));
    };
    middle.set(i, 0, pivot);
    note_first_fault(fault, equal(pivot, 0), i);
    eliminate(above(i), middle(i + 1), above, middle, 0);
    eliminate(x.number(0), above(i + 1), filled, above, 0);
    k.loop(0, x.columns, [&](const Dim& c) { eliminate(x(i, c), x(i + 1, c), x, x, c); });
  });
  k.guard({last}, [&] { note_first_fault(fault, equal(middle(last), 0), last); });
  k.loop(0, x.rows, [&](const Dim& step) {
    const Dim i = last - step;
    k.loop(0, x.columns, [&](const Dim& c) {
      const Running rest(x(i, c));
      k.guard({step - 2}, [&] { rest.add_product(-filled(i), x(i + 2, c)); });
      k.guard({step - 1}, [&] { rest.add_product(-above(i), x(i + 1, c)); });
      x.set(i, c, rest.get() / middle(i));
    });
  });
}

}  // namespace tenon::lower
