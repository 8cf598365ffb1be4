// Eigenvalues and singular values, with the signatures of JAX's custom calls.
#pragma once

#include "arguments.h"

namespace tenon::lapack {

// These routines iterate, and may never end on what is not finite. JAX turns a failure into NaNs.
template <typename T>
bool is_worth_trying(const Batch<T>& a, size_t i, int* info) {
  const bool is_finite = std::all_of(a[i], a[i + 1], [](T x) {
    return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
  });
  constexpr int kBadMatrix = -4;
  if (!is_finite) *info = kBadMatrix;
  return is_finite && a.stride > 0;
}

template <typename T, bool kDivides>
void singular_values(Arguments& call) {
  static const Routine<T> routine(kDivides ? "gesdd" : "gesvd");
  int m = kUnknown, n = kUnknown, u_columns = kUnknown, v_rows = kUnknown;
  const auto a = call.copy_of(call.input<T>(m, n), m, n);
  int k = std::min(m, n);
  const auto s = call.result<Real<T>>(k);
  const auto u = call.result<T>(m, u_columns);
  const auto v = call.result<T>(v_rows, n);
  const auto info = call.result<int>();
  const char mode = call.letter("ASN");
  require(mode == 'N' || (u_columns == (mode == 'A' ? m : k) && v_rows == (mode == 'A' ? n : k)),
          "the singular vectors do not fit the mode");
  const double for_vectors = kDivides && mode != 'N' ? 2.0 * std::max(m, n) + 5.0 * k : 0;
  std::vector<Real<T>> reals(kIsComplex<T> ? workspace_size(k * (7 + for_vectors)) : 0);
  std::vector<int> integers(8 * size_t(k));
  Workspace<T> workspace;
  for (size_t i = 0; i < a.count; ++i) {
    if (!is_worth_trying(a, i, info[i])) continue;
    workspace.lend([&](T* work, int length) {
      const auto run = [&](const auto&... rest) {
        if constexpr (kDivides) {
          routine(mode, m, n, a[i], m, s[i], u[i], m, v[i], lead(v_rows), work, length, rest...,
                  integers.data(), info[i]);
        } else {
          routine(mode, mode, m, n, a[i], m, s[i], u[i], m, v[i], lead(v_rows), work, length,
                  rest..., info[i]);
        }
      };
      kIsComplex<T> ? run(reals.data()) : run();
    });
  }
}

template <typename T>
void gesdd(Arguments& call) {
  singular_values<T, true>(call);
}
template <typename T>
void gesvd(Arguments& call) {
  singular_values<T, false>(call);
}

template <typename T>
void syevd(Arguments& call) {
  static const Routine<T> routine(kIsComplex<T> ? "heevd" : "syevd");
  int n = kUnknown;
  const auto a = call.copy_of(call.input<T>(n, n), n, n);
  const auto w = call.result<Real<T>>(n);
  const auto info = call.result<int>();
  const char mode = call.letter("NV");
  const char triangle = call.letter("LU");
  const int length = workspace_size(1 + 6.0 * n + 2.0 * n * n);
  const int integer_count = 3 + 5 * n;
  std::vector<T> work(length);
  std::vector<Real<T>> reals(kIsComplex<T> ? length : 0);
  std::vector<int> integers(integer_count);
  for (size_t i = 0; i < a.count; ++i) {
    for (size_t column = 0; column < n; ++column) {  // the other triangle may hold anything
      T* const start = a[i] + column * n;
      triangle == 'L' ? std::fill(start, start + column, T())
                      : std::fill(start + column + 1, start + n, T());
    }
    if (!is_worth_trying(a, i, info[i])) continue;
    const auto run = [&](const auto&... rest) {
      routine(mode, triangle, n, a[i], n, w[i], work.data(), length, rest..., integers.data(),
              integer_count, info[i]);
    };
    kIsComplex<T> ? run(reals.data(), length) : run();
  }
}

// A real routine stores the vectors of a conjugate pair as two columns: the parts of the first.
template <typename T>
void unpack_pairs(const T* packed, const T* imaginary, size_t n, std::complex<T>* vectors) {
  for (size_t j = 0; j < n; ++j) {
    const bool is_pair = imaginary[j] != 0 && j + 1 < n;
    for (size_t row = j * n; row < (j + 1) * n; ++row) {
      vectors[row] = {packed[row], is_pair ? packed[row + n] : 0};
      if (is_pair) vectors[row + n] = std::conj(vectors[row]);
    }
    j += is_pair;
  }
}

template <typename T>
void geev(Arguments& call) {
  static const Routine<T> routine("geev");
  int n = kUnknown;
  const auto given = call.input<T>(n, n);
  const auto w = call.result<T>(n);
  const auto imaginary = kIsComplex<T> ? w : call.result<T>(n);
  const auto left = call.result<std::complex<Real<T>>>(n, n);
  const auto right = call.result<std::complex<Real<T>>>(n, n);
  const auto info = call.result<int>();
  const char left_mode = call.letter("NV");
  const char right_mode = call.letter("NV");
  std::vector<Real<T>> reals(kIsComplex<T> ? 2 * size_t(n) : 2 * given.stride);
  Workspace<T> workspace;
  for (size_t i = 0; i < given.count; ++i) {
    if (!is_worth_trying(given, i, info[i])) continue;
    std::vector<T> a(given[i], given[i + 1]);
    if constexpr (kIsComplex<T>) {
      workspace.lend([&](T* work, int length) {
        routine(left_mode, right_mode, n, a.data(), n, w[i], left[i], n, right[i], n, work, length,
                reals.data(), info[i]);
      });
    } else {
      T* const packed_left = reals.data();
      T* const packed_right = packed_left + given.stride;
      workspace.lend([&](T* work, int length) {
        routine(left_mode, right_mode, n, a.data(), n, w[i], imaginary[i], packed_left, n,
                packed_right, n, work, length, info[i]);
      });
      unpack_pairs(packed_left, imaginary[i], n, left[i]);
      unpack_pairs(packed_right, imaginary[i], n, right[i]);
    }
  }
}

template <typename T>
void gees(Arguments& call) {
  static const Routine<T> routine("gees");
  int n = kUnknown;
  const auto a = call.copy_of(call.input<T>(n, n), n, n);
  const auto vectors = call.result<T>(n, n);
  const auto w = call.result<T>(n);
  const auto imaginary = kIsComplex<T> ? w : call.result<T>(n);
  const auto selected = call.result<int>();
  const auto info = call.result<int>();
  const char mode = call.letter("NV");
  const char sort = call.letter("N");
  std::vector<Real<T>> reals(n);
  Workspace<T> workspace;
  for (size_t i = 0; i < a.count; ++i) {
    if (!is_worth_trying(a, i, info[i])) continue;
    workspace.lend([&](T* work, int length) {
      if constexpr (kIsComplex<T>) {
        routine(mode, sort, nullptr, n, a[i], n, selected[i], w[i], vectors[i], n, work, length,
                reals.data(), nullptr, info[i]);
      } else {
        routine(mode, sort, nullptr, n, a[i], n, selected[i], w[i], imaginary[i], vectors[i], n,
                work, length, nullptr, info[i]);
      }
    });
  }
}

}  // namespace tenon::lapack
