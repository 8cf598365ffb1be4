#include "optimize/fusion/chains.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "graph/indexing.h"
#include "graph/windows.h"
#include "optimize/quantized/bytes.h"
#include "plan/chains.h"

namespace tenon::optimize {
namespace {

using namespace graph;

class Chainer {
 public:
  Chainer(const Function& function, const ValueMap<FusionTraits>& traits,
          std::vector<FusionGroup>& groups)
      : function_(function),
        traits_(traits),
        definitions_(find_definitions(function.body)),
        uses_(count_uses(function.body)),
        groups_(groups) {
    for (FusionGroup& group : groups) {
      if (is_lone_product(group)) producers_.emplace(group.results[0], &group);
    }
  }

  void run() {
    // Windows gain the most, so they choose first.
    for (FusionGroup& group : groups_) join_to(group, feeding_windows(group));
    for (FusionGroup& group : groups_) join_to(group, feeding_product(group));
    for (FusionGroup& group : groups_) hand_range_to_product(group);
    std::erase_if(groups_, [](const FusionGroup& group) { return group.members.empty(); });
  }

 private:
  template <typename Kind>
  static const Op* only(const FusionGroup& group) {
    const auto is_kind = [](const Op* op) { return op->is<Kind>(); };
    return std::ranges::count_if(group.members, is_kind) == 1
               ? *std::ranges::find_if(group.members, is_kind)
               : nullptr;
  }

  const Shape& shape(Value value) const { return function_.type(value).shape; }

  // It makes one tensor, in the order of the product's matrix, from what nothing will overwrite.
  bool is_lone_product(const FusionGroup& group) const {
    const Op* dot = only<Dot>(group);
    const auto reads_what_changes = [&](const Op* op) {
      return std::ranges::any_of(op->operands,
                                 [&](Value x) { return traits_[x].overwritten_at.has_value(); });
    };
    return dot && dot->as<Dot>()->lhs_batch.empty() && group.outputs.size() == 1 &&
           function_.type(group.results[0]).element == kF32 &&
           linearize(group.outputs[0], shape(group.results[0])) ==
               linearize(own_index(group.domain), group.domain) &&
           std::ranges::none_of(group.members, reads_what_changes);
  }

  // The group that makes `tensor`, if only this one needs it, and through nothing but `readers`.
  FusionGroup* producer_for(const FusionGroup& group, Value tensor,
                            const std::vector<const Op*>& readers) const {
    const auto found = producers_.find(tensor);
    const auto is_own = [&](const Op* op) {
      return !op || (uses_[op->results[0]] == 1 && std::ranges::count(group.members, op) > 0);
    };
    const bool is_free = found != producers_.end() && uses_[tensor] == 1 &&
                         !chained_.contains(found->second) && !chained_.contains(&group) &&
                         found->second->block == group.block &&
                         std::ranges::all_of(readers, is_own);
    return is_free ? found->second : nullptr;
  }

  FusionGroup* feeding_windows(const FusionGroup& group) const {
    const Op* reduce = only<Reduce>(group);
    const auto total =
        reduce ? find_window_total(function_, *reduce, [&](Value x) { return definitions_[x]; })
               : std::nullopt;
    const auto lines = total ? find_window_lines(function_, *total) : std::nullopt;
    if (!lines || !is_by_window(group, *reduce)) return nullptr;
    const Op* term = definitions_[reduce->operands[0]];
    FusionGroup* producer = producer_for(group, lines->image, {total->pad, total->windows, term});
    if (!producer) return nullptr;
    const DotGeometry dot(function_, *only<Dot>(*producer));
    const Shape& image = shape(lines->image);
    return element_count(dot.columns) == image.back() &&
                   plan::chains_into_windows(image, *lines, element_count(dot.depth))
               ? producer
               : nullptr;
  }

  // Whether each result is elementwise work on the total of its own window.
  bool is_by_window(const FusionGroup& group, const Op& reduce) const {
    const Shape& totals = shape(reduce.results[0]);
    std::set<Value> made = {reduce.results[0]};
    for (const Op* op : std::views::reverse(group.members)) {
      if (std::ranges::none_of(op->operands, [&](Value x) { return made.contains(x); })) continue;
      if (!op->is<Elementwise>()) return false;
      made.insert(op->results[0]);
    }
    return group.domain == join(totals, reduced_shape(function_, reduce)) &&
           std::ranges::all_of(group.results, [&](Value x) { return made.contains(x); });
  }

  FusionGroup* feeding_product(const FusionGroup& group) const {
    const Op* dot = only<Dot>(group);
    if (!dot || !dot->as<Dot>()->lhs_batch.empty()) return nullptr;
    const Op* view = definitions_[dot->operands[0]];
    if (view && !view->is<View>()) view = nullptr;
    const Value hidden = (view ? view : dot)->operands[0];
    FusionGroup* producer = producer_for(group, hidden, {view});
    if (!producer) return nullptr;

    const DotGeometry first(function_, *only<Dot>(*producer)), second(function_, *dot);
    const Dim rows = element_count(first.rows), width = element_count(first.columns);
    if (element_count(second.rows) != rows || element_count(second.depth) != width) return nullptr;
    Facts facts;
    facts.assume_axes_within({rows, width});
    Index read =
        second.lhs_index({}, delinearize(axis(0), second.rows), delinearize(axis(1), second.depth));
    if (view) read = apply_map(view->as<View>()->source, read);
    const bool is_same_matrix =
        facts.proves_equal(linearize(read, shape(hidden)), axis(0) * width + axis(1));
    return is_same_matrix && plan::chains_into_product(rows, width) ? producer : nullptr;
  }

  // If all that the group does is take the least or the greatest of a whole tensor: that tensor.
  std::optional<Value> ranged_tensor(const FusionGroup& group) const {
    const Op* reduce = only<Reduce>(group);
    const auto is_own = [&](const Op* op) { return op == reduce || op->is<Constant>(); };
    if (!reduce || !std::ranges::all_of(group.members, is_own) ||
        !shape(reduce->results[0]).empty())
      return std::nullopt;
    const Block& combiner = reduce->regions[0];
    const size_t count = reduce->results.size();
    for (size_t i = 0; i < count; ++i) {
      const Op *end = definitions_[combiner.results[i]],
               *initial = definitions_[reduce->operands[count + i]];
      if (reduce->operands[i] != reduce->operands[0] || !initial || !initial->is<Constant>() ||
          !end || !(end->is(ScalarOp::Minimum) || end->is(ScalarOp::Maximum)) ||
          end->operands != Values{combiner.parameters[i], combiner.parameters[count + i]})
        return std::nullopt;
    }
    return reduce->operands[0];
  }

  void hand_range_to_product(FusionGroup& group) {
    const std::optional<Value> tensor = ranged_tensor(group);
    const auto found = tensor ? producers_.find(*tensor) : producers_.end();
    if (found == producers_.end()) return;
    FusionGroup& product = *found->second;
    if (product.block != group.block || chained_.contains(&product) ||
        !finds_range(function_, *only<Dot>(product)))
      return;
    chained_.insert(&product);
    product.members = join(product.members, std::exchange(group.members, {}));
    product.results = join(product.results, group.results);
    product.outputs.resize(product.results.size());
  }

  void join_to(FusionGroup& group, FusionGroup* producer) {
    if (!producer) return;
    chained_.insert({&group, producer});
    group.members = join(group.members, std::exchange(producer->members, {}));
  }

  const Function& function_;
  const ValueMap<FusionTraits>& traits_;
  const ValueMap<const Op*> definitions_;
  const ValueMap<int> uses_;
  std::vector<FusionGroup>& groups_;
  std::map<Value, FusionGroup*> producers_;
  std::set<const FusionGroup*> chained_;
};

}  // namespace

void chain_products(const Function& function, const ValueMap<FusionTraits>& traits,
                    std::vector<FusionGroup>& groups) {
  Chainer(function, traits, groups).run();
}

}  // namespace tenon::optimize
