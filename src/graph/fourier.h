// What the makers and the readers of a Fourier op agree on.
#pragma once

#include <complex>

#include "graph/graph.h"

namespace tenon::graph {

// A pass costs its radix for each element. Past this, Bluestein's convolution is cheaper.
inline constexpr int64_t kLargestPrimeRadix = 211;

// Whether no prime factor of n is above `largest`.
bool is_smooth(int64_t n, int64_t largest = kLargestPrimeRadix);

// exp(-2 pi i steps / period), exact on the axes.
std::complex<double> root_of_unity(int64_t steps, int64_t period);

// None, if the op does not take such operands.
std::vector<Type> result_types(const Fourier& fourier, const std::vector<Type>& operands);

}  // namespace tenon::graph
