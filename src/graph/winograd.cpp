#include "graph/winograd.h"

#include <cmath>

namespace tenon::graph {
namespace {

// The coefficients, from the constant up, of the product of x - p over all points but one.
std::vector<double> vanishing(const std::vector<double>& points, size_t skipped) {
  std::vector<double> product(points.size() + 1);
  product[0] = 1;
  for (size_t i = 0; i < points.size(); ++i) {
    for (size_t power = points.size(); i != skipped && power != SIZE_MAX; --power)
      product[power] = (power > 0 ? product[power - 1] : 0) - points[i] * product[power];
  }
  return product;
}

// Toom-Cook: polynomials are evaluated at these points and at infinity, and then interpolated.
WinogradMatrices interpolating_at(const std::vector<double>& points) {
  WinogradMatrices made = {.output = {points.size() - 1, std::vector<double>(points.size() + 1)}};
  for (size_t i = 0; i < points.size(); ++i) {
    const double p = points[i];
    double divisor = 1;
    for (const double other : points) divisor *= other == p ? 1 : p - other;
    made.input.push_back(vanishing(points, i));
    made.kernel.push_back({1 / divisor, p / divisor, p * p / divisor});
    for (size_t power = 0; power < made.output.size(); ++power)
      made.output[power][i] = std::pow(p, static_cast<double>(power));
  }
  made.input.push_back(vanishing(points, points.size()));
  made.kernel.push_back({0, 0, 1});
  made.output.back().back() = 1;
  return made;
}

}  // namespace

const WinogradMatrices& winograd_matrices(int64_t tile) {
  static const WinogradMatrices two = interpolating_at({0, 1, -1});
  static const WinogradMatrices four = interpolating_at({0, 1, -1, 2, -2});
  return tile == 2 ? two : four;
}

}  // namespace tenon::graph
