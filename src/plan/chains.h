// A product as a producer. Each task makes a band of its result in scratch, and uses that up in a
// second product or in sliding windows, so the whole of it never exists.
#pragma once

#include "graph/windows.h"
#include "plan/product.h"
#include "plan/windows.h"

namespace tenon::plan {

// Fusion asks these, and they are the same for all targets.
bool chains_into_product(const Dim& rows, const Dim& hidden);
bool chains_into_windows(const Shape& image, const graph::WindowLines& lines, const Dim& depth);

// The lines that a task takes, of `lines` in all, if each band makes `repeated` of them again.
double lines_in_band(double lines, double repeated);

struct ChainedProductsPlan {
  Nest bands;
  int64_t band_rows = 0;
  int64_t row_length = 0;  // in scratch
  ProductPlan first, second;
};

ChainedProductsPlan plan_chained_products(ProductProblem first, ProductProblem second,
                                          const Target& target);

// A band is some lines of the windows' result, for one block of the product's columns.
struct ChainedWindowsPlan {
  Nest bands;  // over the axes before the lines, bands of lines, and blocks of channels
  int64_t band_lines = 0;
  ProductPlan product;
  WindowsPlan windows;
};

ChainedWindowsPlan plan_chained_windows(ProductProblem product, const WindowsProblem& windows,
                                        const Shape& image, const graph::WindowLines& lines,
                                        const Target& target);

}  // namespace tenon::plan
