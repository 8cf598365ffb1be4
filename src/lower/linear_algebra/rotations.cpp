// Jacobi's method, which unlike the QR iteration takes the same steps in every lane. A lane that
// has converged is rotated by exactly nothing, so no result depends on its neighbours.
#include <array>
#include <cmath>
#include <limits>

#include "graph/indexing.h"
#include "lower/linear_algebra/lane_matrix.h"

namespace tenon::lower {
namespace {

// Convergence is quadratic, and takes under ten sweeps.
constexpr int kMostSweeps = 40;

template <typename Limit>
double limit_of(const LaneMatrix& a, Limit limit) {
  return a.type.element == kF32 ? limit(std::numeric_limits<float>())
                                : limit(std::numeric_limits<double>());
}

void for_each_element(const LaneMatrix& a,
                      const std::function<void(const Dim&, const Dim&)>& body) {
  a.k.loop(0, a.rows,
           [&](const Dim& i) { a.k.loop(0, a.columns, [&](const Dim& j) { body(i, j); }); });
}

// Divides by a power of two near the largest element, so that no square overflows, and returns
// that. It is infinite unless the matrix is finite.
Expr normalize(const LaneMatrix& a) {
  const Running largest(a.number(limit_of(a, [](auto limits) -> double { return limits.min(); })));
  for_each_element(
      a, [&](const Dim& i, const Dim& j) { largest.set(max(largest.get(), abs(a(i, j)))); });
  const Expr unit = (largest.get().bits() & a.number(INFINITY).bits()).as(a.type.element);
  const Expr inverse = a.number(1) / unit;
  for_each_element(a, [&](const Dim& i, const Dim& j) { a.set(i, j, a(i, j) * inverse); });
  return unit;
}

// The rotation that makes [first off; off second] diagonal, unless `is_needed` is false.
struct Rotation {
  Rotation(Expr first, Expr second, Expr off, Expr is_needed)
      : tangent(select(~is_needed, 0, tangent_of(second - first, off + off))),
        cosine(off.like(1) / square_root(multiply_add(tangent, tangent, 1))),
        sine(tangent * cosine) {}

  static Expr tangent_of(Expr gap, Expr twice) {
    return twice / (gap + copy_sign(square_root(multiply_add(gap, gap, twice * twice)), gap));
  }

  void turn_columns(const LaneMatrix& a, const Dim& p, const Dim& q) const {
    a.k.loop(0, a.rows, [&](const Dim& i) {
      const Expr x = a(i, p), y = a(i, q);
      a.set(i, p, multiply_add(cosine, x, -(sine * y)));
      a.set(i, q, multiply_add(cosine, y, sine * x));
    });
  }

  Expr tangent, cosine, sine;
};

// Sweeps over all pairs of columns until `rotate` finds that no lane needed it.
void sweep(const LaneMatrix& a, const std::function<Expr(const Dim& p, const Dim& q)>& rotate) {
  Kernel& k = a.k;
  const Running sweeps(Expr(k, k.index_value(0))), moved(equal(a.number(0), 0));
  const auto goes_on = [&] {
    return (Expr(k, k.any_lane(moved.get().value())) & (sweeps.get() < kMostSweeps)).value();
  };
  k.loop_while(goes_on, [&] {
    sweeps.set(sweeps.get() + 1);
    moved.set(unequal(a.number(0), 0));
    k.loop(0, a.columns, [&](const Dim& p) {
      k.loop(p + 1, a.columns, [&](const Dim& q) { moved.set(moved.get() | rotate(p, q)); });
    });
  });
}

// Whether `off` still counts beside two diagonal elements. What would underflow does not.
Expr is_significant(const LaneMatrix& a, Expr first, Expr second, Expr off, double roundings) {
  const double error =
      roundings * limit_of(a, [](auto limits) -> double { return limits.epsilon(); });
  const double least = limit_of(a, [](auto limits) -> double { return limits.min(); });
  return off * off > multiply_add(abs(first * second), error * error, least);
}

void sort_values(const LaneMatrix& values, bool is_increasing) {
  values.k.loop(0, values.rows, [&](const Dim& i) {
    values.k.loop(i + 1, values.rows, [&](const Dim& j) {
      const Expr low = min(values(i), values(j)), high = max(values(i), values(j));
      values.set(i, 0, is_increasing ? low : high);
      values.set(j, 0, is_increasing ? high : low);
    });
  });
}

}  // namespace

void find_eigenvalues(const LaneMatrix& lower, const LaneMatrix& values) {
  const LaneMatrix& a = lower;
  a.k.loop(0, a.rows,
           [&](const Dim& i) { a.k.loop(0, i, [&](const Dim& j) { a.set(j, i, a(i, j)); }); });
  const Expr unit = normalize(a);
  sweep(a, [&](const Dim& p, const Dim& q) {
    const Expr first = a(p, p), second = a(q, q), off = a(q, p);
    const Expr is_needed = is_significant(a, first, second, off, 0.5);
    a.k.branch(a.k.any_lane(is_needed.value()), [&] {
      const Rotation rotation(first, second, off, is_needed);
      rotation.turn_columns(a, p, q);
      rotation.turn_columns(a.transposed(), p, q);
      a.set(p, p, multiply_add(-rotation.tangent, off, first));
      a.set(q, q, multiply_add(rotation.tangent, off, second));
      a.set(p, q, select(is_needed, 0, a(p, q)));
      a.set(q, p, select(is_needed, 0, off));
    });
    return is_needed;
  });
  a.k.loop(0, a.rows, [&](const Dim& i) { values.set(i, 0, a(i, i) * unit); });
  sort_values(values, true);
}

// Rotating the columns until they are orthogonal leaves their lengths.
void find_singular_values(const LaneMatrix& a, const LaneMatrix& values) {
  const Expr unit = normalize(a);
  const auto products = [&](const Dim& p, const Dim& q) {
    const Running first(a.number(0)), second(a.number(0)), off(a.number(0));
    a.k.loop(0, a.rows, [&](const Dim& i) {
      first.add_product(a(i, p), a(i, p));
      second.add_product(a(i, q), a(i, q));
      off.add_product(a(i, p), a(i, q));
    });
    return std::array{first.get(), second.get(), off.get()};
  };
  sweep(a, [&](const Dim& p, const Dim& q) {
    const std::array<Expr, 3> gram = products(p, q);
    const Expr is_needed =
        is_significant(a, gram[0], gram[1], gram[2], std::sqrt(graph::estimate(a.rows)));
    a.k.branch(a.k.any_lane(is_needed.value()),
               [&] { Rotation(gram[0], gram[1], gram[2], is_needed).turn_columns(a, p, q); });
    return is_needed;
  });
  a.k.loop(0, a.columns,
           [&](const Dim& j) { values.set(j, 0, square_root(products(j, j)[0]) * unit); });
  sort_values(values, false);
}

}  // namespace tenon::lower
