#include "graph/fourier.h"

#include <numbers>

namespace tenon::graph {

bool is_smooth(int64_t n, int64_t largest) {
  for (int64_t factor = 2; factor <= largest && n > 1; ++factor) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

std::complex<double> root_of_unity(int64_t steps, int64_t period) {
  const int64_t quarters = 4 * (steps % period), turns = (quarters + period / 2) / period;
  const double rest = static_cast<double>(quarters - turns * period) / static_cast<double>(period);
  std::complex<double> root = std::polar(1.0, -rest * std::numbers::pi / 2);
  for (int64_t i = 0; i < turns; ++i) root = {root.imag(), -root.real()};
  return root;
}

std::vector<Type> result_types(const Fourier& fourier, const std::vector<Type>& operands) {
  const size_t parts = fourier.kind == Fourier::FromReal ? 1 : 2;
  if (operands.size() != parts + 2) return {};
  const Type &x = operands[0], &roots = operands.back();
  if (x.rank() != 3 || roots.rank() != 1 || x != operands[parts - 1] || roots != operands[parts] ||
      x.element != roots.element || (x.element != kF32 && x.element != kF64))
    return {};
  const int64_t n = roots.shape[0].constant().value_or(0), half = n / 2 + 1;
  const bool is_real = fourier.kind >= Fourier::FromReal,
             gives_real = fourier.kind == Fourier::ToReal;
  if (!is_smooth(n) || (is_real && n % 2 != 0) || x.shape[1] != (gives_real ? half : n)) return {};
  if (gives_real) return {{x.element, {x.shape[0], n, x.shape[2]}}};
  return {{x.element, {x.shape[0], is_real ? half : n, x.shape[2], 2}}};
}

}  // namespace tenon::graph
