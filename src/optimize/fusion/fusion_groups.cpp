#include "optimize/fusion/fusion_groups.h"

#include <algorithm>
#include <climits>
#include <map>
#include <ranges>
#include <unordered_map>

#include "graph/indexing.h"
#include "optimize/fusion/chains.h"
#include "optimize/fusion/fusion_traits.h"
#include "optimize/fusion/producers.h"
#include "optimize/quantized/bytes.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// LLVM's time grows faster than a kernel does, and so do spills.
constexpr size_t kMaxMembers = 192;
constexpr size_t kMaxResults = 12;
// Below this many points a kernel runs on one thread anyway.
constexpr double kSmallDomain = 32768;
// Columns that are reduced side by side must fill a few vectors for each thread.
constexpr double kManyColumns = 128;

// After every op.
constexpr int kEndOfBlock = INT_MAX - 1;

// How a group reads a value.
struct Demand {
  enum Mode : uint8_t {
    Once,       // the element at `index`, at each point of a loop nest of `points` points
    Piece,      // each element once, and only at those points that lie in a concatenated piece
    Shared,     // any element, any number of times
    Addressed,  // as Shared, and from memory
  };
  Mode mode;
  Index index;
  std::optional<double> points;  // if the nest is not the group's domain
  bool operator==(const Demand&) const = default;
};

struct Needs {
  std::map<size_t, std::vector<Demand>> by_group;
  int in_memory_by = INT_MAX;  // the first position at which the host needs it
};

struct Group : FusionGroup {
  // Open groups take reductions or an anchor. Closed ones have a root that fixes their loops.
  enum Kind : uint8_t { Open, Anchored, Closed };
  Kind kind;
  int position;
  size_t literals = 0;  // members that are a constant, or spread one, and so take no instruction
  bool has_inner = false;
  bool awaits_anchor = false;
  Shape anchor_shape;
  IndexMap from_anchor;  // the domain's point, for each element of the anchor
};

class Grouper {
 public:
  Grouper(const Function& function, Facts facts, bool recomputes)
      : function_(function),
        facts_(std::move(facts)),
        traits_(find_fusion_traits(function, recomputes)),
        definitions_(find_definitions(function.body)) {
    for_each_op(function.body, [&](const Op& op) { positions_.emplace(&op, positions_.size()); });
  }

  std::vector<FusionGroup> run() {
    visit(function_.body, 0);
    std::vector<FusionGroup> finished;
    for (Group& group : groups_) {
      if (group.kind == Group::Anchored) {
        group.domain = group.anchor_shape;
        for (IndexMap& output : group.outputs) {
          output = normalize(apply_map(output, group.from_anchor), group.domain, facts_);
        }
      }
      finished.push_back(std::move(group));
    }
    chain_products(function_, traits_, finished);
    return finished;
  }

 private:
  const Shape& shape(Value value) const { return function_.type(value).shape; }

  bool has_own_loops(const Op& op) const {
    return op.is<Concatenate, Scatter, Scan, Sort, AttentionGradient, WinogradGradient, Fourier,
                 LinearAlgebra>() ||
           (op.is<Copy>() && function_.type(op.results[0]).is_quantized());
  }

  void need_in_memory(const Values& values, int position) {
    for (const Value value : values) {
      needs_[value].in_memory_by = std::min(needs_[value].in_memory_by, position);
    }
  }

  void demand(size_t group, Value value, Demand demand) {
    if (demand.mode == Demand::Once && !demand.points) {
      demand.index = normalize(demand.index, groups_[group].domain, facts_);
    }
    // What cancels when a chain is composed from its start need not when it is from its end.
    if (complexity(demand.index) > kMaxIndexComplexity) demand = {Demand::Shared};
    // A value that is read in two ways can only be free or in memory, so the ways do not matter.
    std::vector<Demand>& demands = needs_[value].by_group[group];
    if (demand.mode == Demand::Once && demands.size() >= 2) demand = {Demand::Shared};
    if (std::ranges::count(demands, demand) == 0) demands.push_back(std::move(demand));
  }

  // `owner` is the position of the op whose region this is. What comes from outside is needed
  // there.
  void visit(const Block& block, int owner) {
    for (const Value result : block.results) {
      const bool is_captured = !definitions_[result] || positions_.at(definitions_[result]) < owner;
      need_in_memory({result}, is_captured ? owner : kEndOfBlock);
    }
    for (const Op& op : std::views::reverse(block.ops)) {
      const int position = positions_.at(&op);
      if (is_host_op(op)) {
        need_in_memory(op.operands, position);
        for (const Block& region : std::views::reverse(op.regions)) visit(region, position);
      } else if (traits_[op.results[0]].is_free) {
        place_free_op(op, block);
      } else {
        place_op(op, block);
      }
    }
  }

  // Whether reading this op's operands as late as `group` would stop an update in place. A
  // broadcast is let through, since copying its operand is cheaper than storing it.
  bool passes_an_update(const Op& op, const Group& group) const {
    return std::ranges::any_of(op.operands, [&](Value operand) {
      const std::optional<int> update = traits_[operand].overwritten_at;
      return update && positions_.at(&op) < *update && *update <= group.position &&
             estimate_count(shape(op.results[0])) <= estimate_count(shape(operand));
    });
  }

  // A kernel that streams through a View with merged axes would rather have it written that way,
  // which costs nothing if the maker has to store its result anyway.
  bool is_better_stored(const Op& op) const {
    const auto* view = op.as<View>();
    const Op* maker = view ? definitions_[op.operands[0]] : nullptr;
    return maker && maker->is<Attention, Elementwise>() &&
           element_count(shape(op.results[0])) == element_count(shape(op.operands[0])) &&
           !std::ranges::all_of(view->source, &Dim::is_polynomial);
  }

  bool is_literal(const Op& op) const {
    const Op* source = op.is<View>() ? definitions_[op.operands[0]] : &op;
    return source && source->is<Constant>();
  }

  void place_free_op(const Op& op, const Block& block) {
    const Needs needs = std::move(needs_[op.results[0]]);
    const bool has_address =
        (op.is<View>() || is_uniform_gather(function_, op)) && !is_better_stored(op);
    bool is_stored = needs.in_memory_by != INT_MAX;
    for (const auto& [group, demands] : needs.by_group) {
      const bool is_addressed = std::ranges::count(demands, Demand::Addressed, &Demand::mode) > 0;
      if ((is_addressed && !has_address) || passes_an_update(op, groups_[group])) {
        is_stored = true;
        continue;
      }
      groups_[group].members.push_back(&op);
      groups_[group].literals += is_literal(op);
      for (const Demand& wanted : demands) demand_operands(group, op, wanted);
    }
    if (is_stored) start_group(op, block, op.results);
  }

  void place_op(const Op& op, const Block& block) {
    std::optional<size_t> first;
    Values needed;
    for (const Value result : op.results) {
      const Needs& needs = needs_[result];
      if (needs.in_memory_by != INT_MAX || !needs.by_group.empty() ||
          op.is<Scatter, AttentionGradient>())
        needed.push_back(result);
      for (const auto& [group, demands] : needs.by_group) {
        if (!first || groups_[group].position < groups_[*first].position) first = group;
      }
    }
    const bool joins = first ? groups_[*first].block == &block && try_to_join(op, *first)
                             : try_to_join_sibling(op, block);
    if (!joins) start_group(op, block, needed);
    for (const Value result : op.results) needs_[result] = {};
  }

  // The parts of a loop's state often come from the same work, as the two bounds of a binary search
  // do. One kernel then makes them all, and that work is never stored.
  bool try_to_join_sibling(const Op& op, const Block& block) {
    const Value result = op.results[0];
    const FusionTraits& made = traits_[result];
    if (&block == &function_.body || !op.is<Elementwise>() || made.follows_anchor ||
        made.follows_reduction || needs_[result].in_memory_by != kEndOfBlock)
      return false;
    const Demand wanted = {Demand::Once, own_index(shape(result))};
    for (const Value operand : op.operands) {
      const Op* maker = definitions_[operand];
      if (!maker || !maker->is<Elementwise, Gather>() || traits_[operand].is_free) continue;
      for (const auto& [number, demands] : needs_[operand].by_group) {
        const Group& group = groups_[number];
        if (group.block != &block || group.kind != Group::Open || group.has_inner ||
            group.awaits_anchor || group.domain != shape(result) ||
            demands != std::vector{wanted} || group.members.size() >= kMaxMembers ||
            group.results.size() >= kMaxResults || passes_an_update(op, group))
          continue;
        add_member(number, op, wanted, {result});
        return true;
      }
    }
    return false;
  }

  // The axes that `op`, read as `wanted`, would have the group reduce over, or skip when it is
  // computed: empty if it changes nothing. Gives nothing if the op would be recomputed.
  std::optional<Axes> inner_axes_for(const Op& op, const Group& group, const Demand& wanted) const {
    const double size = estimate_count(shape(op.results[0]));
    const auto count_without = [&](const Axes& axes) {
      return estimate_count(pick(group.domain, other_axes(group.domain.size(), axes)));
    };
    if (group.has_inner) {
      const bool per_row = !depends_on_any(wanted.index, group.inner);
      const bool fits = !op.is<Reduce>() || (per_row && reduced_shape(function_, op) ==
                                                            pick(group.domain, group.inner));
      return fits && count_without(per_row ? group.inner : Axes{}) <= size
                 ? std::optional(group.inner)
                 : std::nullopt;
    }
    const double points = wanted.points.value_or(count_without({}));
    if (!op.is<Reduce>() && points <= size) return Axes{};
    if (group.kind != Group::Open || group.awaits_anchor) return std::nullopt;

    const Axes all = long_axes(group.domain);
    Axes ignored = all;
    std::erase_if(ignored, [&](int a) { return depends_on_any(wanted.index, {a}); });
    const double rows = count_without(ignored);
    if (rows > size) return std::nullopt;
    if (ignored.empty()) return Axes{};
    const bool is_trailing = std::equal(ignored.rbegin(), ignored.rend(), all.rbegin());
    const bool keeps_threads_busy =
        points <= kSmallDomain || rows >= (is_trailing ? 2 : kManyColumns);
    const bool fits =
        op.is<Reduce>() ? reduced_shape(function_, op) == pick(group.domain, ignored) : is_trailing;
    return fits && keeps_threads_busy ? std::optional(ignored) : std::nullopt;
  }

  bool can_output(const Group& group, const Axes& inner, Value value, const Index& index) {
    Shape points = group.domain;
    if (!depends_on_any(index, inner)) place(points, inner, Shape(inner.size(), 1));
    return group.kind != Group::Closed && group.results.size() < kMaxResults &&
           invert(index, points, shape(value), facts_);
  }

  // The matmul's lanes run along its last axis, and so must the stores of its epilogue.
  bool try_to_anchor(const Op& op, Group& group, const Index& index) {
    const Shape& made = shape(op.results[0]);
    const std::optional<IndexMap> inverse = invert(index, group.domain, made, facts_);
    if (!inverse) return false;
    const Axes from = long_axes(made);
    const Axes to = long_axes(group.domain);
    if (!to.empty() && !(*inverse)[to.back()].depends_on(axis(from.back()))) return false;
    group.kind = Group::Anchored;
    group.anchor_shape = made;
    group.from_anchor = *inverse;
    return true;
  }

  // A transform writes straight into a reshape of its result, if nothing else reads that.
  bool try_to_write_reshaped(const Op& op, size_t number) {
    Group& group = groups_[number];
    const Needs& needs = needs_[op.results[0]];
    const Op& reader = *group.members[0];
    if (group.members.size() > 1 || !reader.is<View>() || needs.by_group.size() > 1 ||
        needs.in_memory_by != INT_MAX || passes_an_update(op, group))
      return false;
    const Shape& made = shape(op.results[0]);
    const Dim moved = linearize(reader.as<View>()->source, made) -
                      linearize(own_index(group.domain), group.domain);
    if (element_count(made) != element_count(group.domain) ||
        normalize({moved}, group.domain, facts_)[0] != 0)
      return false;
    group.kind = Group::Closed;
    add_member(number, op, {Demand::Once, own_index(made)}, {});
    return true;
  }

  bool try_to_join(const Op& op, size_t number) {
    if (op.is<Fourier>()) return try_to_write_reshaped(op, number);
    Group& group = groups_[number];
    // A reduction must leave room for the elements that it reduces.
    const size_t room = op.is<Reduce>() ? kMaxMembers / 2 : kMaxMembers;
    if (!(op.is<Elementwise, Gather, Pad, Reduce>() || is_anchor(op) ||
          is_guarded_element(function_, op)) ||
        group.members.size() - group.literals >= room || passes_an_update(op, group)) {
      return false;
    }
    std::vector<Demand> demands;
    Values escaping;
    for (const Value result : op.results) {
      const Needs& needs = needs_[result];
      const auto own = needs.by_group.find(number);
      if (own != needs.by_group.end()) demands = join(demands, own->second);
      if (needs.in_memory_by <= group.position) return false;
      const bool has_other_users = needs.by_group.size() > (own != needs.by_group.end());
      if (has_other_users || needs.in_memory_by != INT_MAX) escaping.push_back(result);
    }
    const Demand wanted = demands[0];
    const FusionTraits& made = traits_[op.results[0]];
    if (op.is<Concatenate>() || wanted.mode == Demand::Piece) {
      // Under a guard, nothing is made at every point, as a result or an anchor has to be.
      const bool is_read_once = demands.size() == 1 && wanted.mode <= Demand::Piece;
      const bool joins = is_read_once && op.is<Concatenate, Elementwise>() &&
                         !made.follows_anchor && !made.follows_reduction;
      if (joins && escaping.empty()) add_member(number, op, wanted, {});
      return joins && escaping.empty();
    }
    if (wanted.mode != Demand::Once || std::ranges::count(demands, wanted) != std::ssize(demands))
      return false;

    // What has to be stored anyway is finished while its window's total or its product's sum is in
    // a register.
    if ((made.follows_windows || made.is_activation) && group.has_inner && !escaping.empty() &&
        !op.is<Reduce>())
      return false;
    const bool follows_anchor = made.follows_anchor;
    const std::optional<Axes> inner = inner_axes_for(op, group, wanted);
    if (!inner) return false;
    const bool takes_anchor = group.kind == Group::Open && !group.has_inner && inner->empty();
    // Of a second product, the bytes are stored, and not its sums.
    const bool ends_layer = is_anchor(op) || (op.is(ScalarOp::Convert) &&
                                              is_byte(function_.type(op.results[0]).element));
    if (follows_anchor && !takes_anchor && (ends_layer || group.kind != Group::Anchored))
      return false;
    const auto is_storable = [&](Value value) {
      return can_output(group, *inner, value, wanted.index);
    };
    if (!std::ranges::all_of(escaping, is_storable)) return false;
    if (is_anchor(op) && !try_to_anchor(op, group, wanted.index)) return false;

    group.awaits_anchor |= follows_anchor;
    if (!inner->empty()) {
      group.inner = *inner;
      group.has_inner = true;
    }
    add_member(number, op, wanted, escaping);
    return true;
  }

  void start_group(const Op& op, const Block& block, const Values& results) {
    Group group = {{.block = &block}, Group::Open, positions_.at(&op)};
    group.domain = shape(op.is<Scatter>() ? op.operands[op.results.size()] : op.results[0]);
    group.awaits_anchor = traits_[op.results[0]].follows_anchor;
    const IndexMap index = own_index(group.domain);
    if (is_anchor(op)) try_to_anchor(op, group, index);
    if (has_own_loops(op)) group.kind = Group::Closed;
    groups_.push_back(std::move(group));
    add_member(groups_.size() - 1, op, {Demand::Once, index}, results);
  }

  void add_member(size_t number, const Op& op, const Demand& wanted, const Values& results) {
    Group& group = groups_[number];
    group.members.push_back(&op);
    for (const Value result : results) {
      group.results.push_back(result);
      if (group.kind != Group::Closed) group.outputs.push_back(wanted.index);
    }
    if (op.is<Reduce>() && !group.has_inner) {
      group.has_inner = true;
      for (const Dim& size : reduced_shape(function_, op)) {
        group.inner.push_back(static_cast<int>(group.domain.size()));
        group.domain.push_back(size);
      }
    }
    demand_operands(number, op, wanted);
  }

  Demand demand_for(const Group& group, const Op& op, size_t number, const Demand& wanted) const {
    const Shape& sizes = shape(op.operands[number]);
    if (op.is<Dot, Attention>() && traits_[op.operands[number]].is_made_by_tile)
      return {Demand::Shared};
    if (op.is<AttentionGradient, WinogradGradient>()) return {Demand::Shared};
    if (op.is<Winograd>() && number == 0) return {Demand::Shared};
    const bool is_triangle = op.is<LinearAlgebra>() && number == 0 &&
                             op.as<LinearAlgebra>()->routine == LinearAlgebra::Solve;
    const bool is_roots = op.is<Fourier>() && number + 2 >= op.operands.size();
    if (is_anchor(op) || is_triangle || is_roots) return {Demand::Addressed};
    if (op.is<Reduce>() && number < op.results.size()) {
      const Index step = pick(identity_map(group.domain.size()), group.inner);
      return {Demand::Once, reduced_index(function_, op, wanted.index, step)};
    }
    if (op.is<Reduce>()) return {Demand::Shared};
    if (op.is<Concatenate>() && group.members[0] != &op)
      return {Demand::Piece, {}, estimate_count(sizes)};
    if (has_own_loops(op)) {
      if (sizes.empty()) return {Demand::Shared};
      return {Demand::Once, own_index(sizes), estimate_count(sizes)};
    }
    if (wanted.mode == Demand::Addressed && number == 0) return wanted;
    if (wanted.mode == Demand::Piece && estimate_count(sizes) >= *wanted.points &&
        (op.is<Elementwise, View>()))
      return wanted;
    const auto index = wanted.mode == Demand::Once
                           ? operand_index(function_, op, number, wanted.index)
                           : std::nullopt;
    return index ? Demand{Demand::Once, *index, wanted.points} : Demand{Demand::Shared};
  }

  void demand_operands(size_t group, const Op& op, const Demand& wanted) {
    const size_t updated = op.is<Scatter>() ? op.results.size() : 0;
    size_t number = 0;
    for_each_use(op, [&](Value value) {
      if (number < updated) {
        need_in_memory({value}, positions_.at(&op));
      } else if (number < op.operands.size()) {
        demand(group, value, demand_for(groups_[group], op, number, wanted));
      } else {
        demand(group, value, {Demand::Shared});
      }
      ++number;
    });
  }

  const Function& function_;
  Facts facts_;
  const ValueMap<FusionTraits> traits_;
  const ValueMap<const Op*> definitions_;
  std::unordered_map<const Op*, int> positions_;
  ValueMap<Needs> needs_;
  std::deque<Group> groups_;
};

}  // namespace

std::vector<FusionGroup> find_fusion_groups(const Function& function, Facts facts,
                                            bool recomputes) {
  return Grouper(function, std::move(facts), recomputes).run();
}

}  // namespace tenon::optimize
