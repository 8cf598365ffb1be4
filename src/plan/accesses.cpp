#include "plan/accesses.h"

#include <algorithm>

namespace tenon::plan {

using graph::depends_on_any;

void Accesses::note_width(ElementType element) {
  widest_bytes = std::max(widest_bytes, static_cast<int>(accumulator_type(element).bytes()));
}

int Accesses::lanes() const {
  // A few wide ops, such as those of a counter, are better split than left to halve all the others.
  constexpr double kBulkShare = 0.875;
  const bool is_mostly_narrow = narrow_arithmetic >= kBulkShare * work();
  return vector_bytes / (is_mostly_narrow ? std::min(widest_bytes, 4) : widest_bytes);
}

double Accesses::vector_work(int along, double filled) const {
  Facts known = facts;
  known.assume_in_range(kLane, 0, lanes());
  double work = arithmetic;
  for (const auto& [offset, is_write, is_window] : positions) {
    const Dim in_vector = offset.substitute(axis(along), Dim(axis(along)) * lanes() + kLane);
    const std::optional<Dim> stride = known.simplify(in_vector).stride(kLane);
    const bool is_dense = stride == 0 || stride == 1 || stride == -1;
    const bool is_per_row = !inner.empty() && !depends_on_any({offset}, inner);
    const double cost = is_dense ? 1 : filled * (is_write ? 1.5 : 1) + 1;
    work += is_per_row ? cost / estimate_count(pick(domain, inner)) : cost;
  }
  return work / filled;
}

bool Accesses::is_transposed(int dense, int leaping) const {
  return std::ranges::any_of(positions, [&](const Position& at) {
    const std::optional<Dim> leap = at.offset.stride(axis(leaping));
    return at.offset.stride(axis(dense)) == 1 && leap && std::abs(estimate(*leap)) >= kPanelWidth;
  });
}

int64_t Accesses::shared_reads(int along) const {
  int64_t shared = 0;
  for (const std::vector<Index>& stencil : stencils) {
    for (Index next : stencil) {
      if (!depends_on_any(next, {along})) continue;
      for (Dim& at : next) at = at.substitute(axis(along), Dim(axis(along)) + 1);
      shared += std::ranges::count(stencil, next);
    }
  }
  return shared;
}

bool Accesses::continues(int outer, int along, const Dim& size) const {
  const auto is_seamless = [&](const Dim& dim) {
    const std::optional<Dim> stride = dim.stride(axis(along));
    return stride && dim.stride(axis(outer)) == *stride * size;
  };
  return std::ranges::all_of(positions, is_seamless, &Position::offset) &&
         std::ranges::all_of(counters, is_seamless);
}

}  // namespace tenon::plan
