#include "plan/interior.h"

#include <algorithm>

namespace tenon::plan {
namespace {

// The interior is code of its own, which a smaller domain would not pay for.
constexpr double kFewestPoints = 8192;
// An edge takes no more than one part in so many of its axis.
constexpr int64_t kPartsOfAnAxis = 8;
// Each pad already tests its own edges, a vector at a time.
constexpr size_t kFewestEdges = 5;

class InteriorFinder {
 public:
  explicit InteriorFinder(const Accesses& accesses) : facts_(accesses.facts) {
    facts_.assume_axes_within(accesses.domain);
    for (const Dim& size : accesses.domain) {
      const auto length = static_cast<int64_t>(estimate(size));
      near_.emplace_back(length / kPartsOfAnAxis);
      far_.emplace_back(length - 1 - length / kPartsOfAnAxis);
    }
  }

  // Takes the condition, if it holds of most points.
  bool take(const Dim& condition) {
    const Dim plain = facts_.simplify(condition);
    if (!plain.is_polynomial() || at(near_, plain) < 0 || at(far_, plain) < 0) return false;
    if (facts_.proves_nonnegative(plain)) return true;
    facts_.assume_nonnegative(plain);
    const auto is_weaker = [&](const Dim& other) { return (other - plain).constant() > 0; };
    std::erase_if(conditions_, is_weaker);
    conditions_.push_back(plain);
    return true;
  }

  // Decides the position's clamps and wraps, from the inside out.
  Dim plain(const Dim& position) {
    return facts_.simplify(position).map_atoms([&](const Atom* atom) -> Dim {
      if (atom->kind == Atom::Variable || atom->symbol.kind != Symbol::Axis) return Dim(atom);
      const Dim a = plain(atom->lhs), b = plain(atom->rhs);
      if (atom->kind == Atom::FloorDiv) {
        const Dim quotient = floor_div(a, b);
        const int64_t turns = at(near_, quotient);
        const bool is_one_turn =
            at(far_, quotient) == turns && take(a - turns * b) && take((turns + 1) * b - 1 - a);
        return is_one_turn ? turns : quotient;
      }
      const bool is_min = atom->kind == Atom::Min;
      if (take(a - b)) return is_min ? b : a;
      if (take(b - a)) return is_min ? a : b;
      return is_min ? min(a, b) : max(a, b);
    });
  }

  const std::vector<Dim>& conditions() const { return conditions_; }

 private:
  static int64_t at(const Index& point, const Dim& dim) {
    return apply_map(dim, point).evaluate([](Symbol size) {
      return static_cast<int64_t>(estimate(size));
    });
  }

  Facts facts_;
  Index near_, far_;
  std::vector<Dim> conditions_;
};

}  // namespace

std::vector<Dim> split_off_interior(Accesses& accesses) {
  if (estimate_count(accesses.domain) < kFewestPoints) return {};
  InteriorFinder finder(accesses);
  std::vector<Dim> offsets;
  for (const Accesses::Position& at : accesses.positions)
    offsets.push_back(finder.plain(at.offset));
  if (finder.conditions().empty() && accesses.edges.size() < kFewestEdges) return {};
  for (const Dim& edge : accesses.edges) finder.take(edge);
  for (size_t i = 0; i < offsets.size(); ++i) accesses.positions[i].offset = offsets[i];
  // Axes that the conditions tell apart cannot be joined.
  accesses.counters = join(std::move(accesses.counters), finder.conditions());
  return finder.conditions();
}

}  // namespace tenon::plan
