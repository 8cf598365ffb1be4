// The routines that take a fixed number of steps, with the signatures of JAX's custom calls.
#pragma once

#include <array>

#include "arguments.h"

namespace tenon::lapack {

template <typename T>
void potrf(Arguments& call) {
  static const Routine<T> routine("potrf");
  int n = kUnknown;
  const auto a = call.copy_of(call.input<T>(n, n), n, n);
  const auto info = call.result<int>();
  const char triangle = call.letter("LU");
  for (size_t i = 0; i < a.count; ++i) routine(triangle, n, a[i], lead(n), info[i]);
}

template <typename T>
void getrf(Arguments& call) {
  static const Routine<T> routine("getrf");
  int m = kUnknown, n = kUnknown;
  const auto a = call.copy_of(call.input<T>(m, n), m, n);
  const auto pivots = call.result<int>(int{std::min(m, n)});
  const auto info = call.result<int>();
  for (size_t i = 0; i < a.count; ++i) routine(m, n, a[i], lead(m), pivots[i], info[i]);
}

template <typename T>
void geqrf(Arguments& call) {
  static const Routine<T> routine("geqrf");
  int m = kUnknown, n = kUnknown, info = 0;
  const auto a = call.copy_of(call.input<T>(m, n), m, n);
  const auto tau = call.result<T>(int{std::min(m, n)});
  Workspace<T> workspace;
  for (size_t i = 0; i < a.count && a.stride > 0; ++i) {
    workspace.lend(
        [&](T* work, int length) { routine(m, n, a[i], m, tau[i], work, length, info); });
  }
}

template <typename T>
void geqp3(Arguments& call) {
  static const Routine<T> routine("geqp3");
  int m = kUnknown, n = kUnknown, info = 0;
  const auto given = call.input<T>(m, n);
  const auto fixed = call.input<int>(n);
  const auto a = call.copy_of(given, m, n);
  const auto pivots = call.copy_of(fixed, n);
  const auto tau = call.result<T>(int{std::min(m, n)});
  std::vector<Real<T>> norms(2 * size_t(n));
  Workspace<T> workspace;
  for (size_t i = 0; i < a.count; ++i) {
    workspace.lend([&](T* work, int length) {
      if constexpr (kIsComplex<T>) {
        routine(m, n, a[i], lead(m), pivots[i], tau[i], work, length, norms.data(), info);
      } else {
        routine(m, n, a[i], lead(m), pivots[i], tau[i], work, length, info);
      }
    });
  }
}

template <typename T>
void orgqr(Arguments& call) {
  static const Routine<T> routine(kIsComplex<T> ? "ungqr" : "orgqr");
  int m = kUnknown, n = kUnknown, k = kUnknown, info = 0;
  const auto given = call.input<T>(m, n);
  const auto tau = call.input<T>(k);
  const auto a = call.copy_of(given, m, n);
  require(m >= n && n >= k, "it needs rows >= columns >= reflectors");
  Workspace<T> workspace;
  for (size_t i = 0; i < a.count && a.stride > 0; ++i) {
    workspace.lend(
        [&](T* work, int length) { routine(m, n, k, a[i], m, tau[i], work, length, info); });
  }
}

template <typename T>
void ormqr(Arguments& call) {
  static const Routine<T> routine(kIsComplex<T> ? "unmqr" : "ormqr");
  int order = kUnknown, columns = kUnknown, k = kUnknown, m = kUnknown, n = kUnknown, info = 0;
  const auto a = call.input<T>(order, columns);
  const auto tau = call.input<T>(k);
  const auto c = call.copy_of(call.input<T>(m, n), m, n);
  const char side = call.integer(0, 1) != 0 ? 'L' : 'R';
  const char form = call.integer(0, 1) == 0 ? 'N' : kIsComplex<T> ? 'C' : 'T';
  require(order == (side == 'L' ? m : n) && k <= std::min(order, columns),
          "the reflectors do not fit the matrix");
  Workspace<T> workspace;
  for (size_t i = 0; i < c.count && c.stride > 0; ++i) {
    std::vector<T> reflectors(a[i], a[i + 1]);  // it writes to them, and then puts them back
    workspace.lend([&](T* work, int length) {
      routine(side, form, m, n, k, reflectors.data(), order, tau[i], c[i], m, work, length, info);
    });
  }
}

template <typename T>
void gehrd(Arguments& call) {
  static const Routine<T> routine("gehrd");
  int n = kUnknown;
  const auto a = call.copy_of(call.input<T>(n, n), n, n);
  const auto tau = call.result<T>(lead(n) - 1);
  const auto info = call.result<int>();
  const int high = call.integer(std::min(n, 1), n);
  const int low = call.integer(1, lead(high));
  Workspace<T> workspace;
  for (size_t i = 0; i < a.count && n > 0; ++i) {
    workspace.lend([&](T* work, int length) {
      routine(n, low, high, a[i], n, tau[i], work, length, info[i]);
    });
  }
}

template <typename T>
void sytrd(Arguments& call) {
  static const Routine<T> routine(kIsComplex<T> ? "hetrd" : "sytrd");
  int n = kUnknown;
  const auto a = call.copy_of(call.input<T>(n, n), n, n);
  const auto diagonal = call.result<Real<T>>(n);
  const auto beside = call.result<Real<T>>(lead(n) - 1);
  const auto tau = call.result<T>(lead(n) - 1);
  const auto info = call.result<int>();
  const char triangle = call.letter("LU");
  Workspace<T> workspace;
  for (size_t i = 0; i < a.count && n > 0; ++i) {
    workspace.lend([&](T* work, int length) {
      routine(triangle, n, a[i], n, diagonal[i], beside[i], tau[i], work, length, info[i]);
    });
  }
}

// All three diagonals have n elements, and the first of the lower one is outside the matrix.
template <typename T>
void gtsv(Arguments& call) {
  static const Routine<T> routine("gtsv");
  int n = kUnknown, columns = kUnknown;
  const std::array given = {call.input<T>(n), call.input<T>(n), call.input<T>(n),
                            call.input<T>(n, columns)};
  const auto lower = call.copy_of(given[0], n);
  const auto diagonal = call.copy_of(given[1], n);
  const auto upper = call.copy_of(given[2], n);
  const auto b = call.copy_of(given[3], n, columns);
  const auto info = call.result<int>();
  for (size_t i = 0; i < b.count && b.stride > 0; ++i)
    routine(n, columns, lower[i] + 1, diagonal[i], upper[i], b[i], n, info[i]);
}

template <typename T>
void trsm(Arguments& call) {
  static const Routine<T> routine("trsm");
  int order = kUnknown, m = kUnknown, n = kUnknown;
  const auto a = call.input<T>(order, order);
  const auto b = call.copy_of(call.input<T>(m, n), m, n);
  const char diagonal = call.letter("NU");
  const char side = call.letter("LR");
  const char form = call.letter("NTC");
  const char triangle = call.letter("LU");
  require(order == (side == 'L' ? m : n), "the triangle does not fit the other matrix");
  for (size_t i = 0; i < b.count && b.stride > 0; ++i)
    routine(side, triangle, form, diagonal, m, n, T(1), a[i], order, b[i], m);
}

}  // namespace tenon::lapack
