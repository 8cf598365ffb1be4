#include "graph/winograd.h"

namespace tenon::graph {

// Toom-Cook: polynomials are evaluated at 0, 1, -1 and infinity, and then interpolated.
const WinogradMatrices& winograd_matrices() {
  static const WinogradMatrices matrices = {
      .input = {{-1, 0, 1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}},
      .kernel = {{-1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
      .output = {{1, 1, 1, 0}, {0, 1, -1, 1}}};
  return matrices;
}

}  // namespace tenon::graph
