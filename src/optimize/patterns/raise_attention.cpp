#include "optimize/patterns/raise_attention.h"

#include <algorithm>

#include "graph/indexing.h"
#include "graph/rewrite.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// The most ops that are searched for the first product, among those that scale and mask it.
constexpr int kSearchBudget = 64;

// Fusing skips the rounding of narrow weights, which shows in a sum of few, and saves it no time.
constexpr int64_t kFewestNarrowKeys = 8;

// One element of a tensor, for each point of the last product's iteration space.
struct Element {
  Value value;
  Index index;
  bool operator==(const Element&) const = default;
};

// The elements that a Dot multiplies into result[index], at `depth` along its contraction.
std::array<Element, 2> factors(const Function& function, const Op& op, const Index& index,
                               const Dim& depth) {
  const DotGeometry dot(function, op);
  const auto rows = index.begin() + std::ssize(dot.batch);
  const auto columns = rows + std::ssize(dot.rows);
  const Index batch(index.begin(), rows);
  const Index k = delinearize(depth, dot.depth);
  return {{{op.operands[0], dot.lhs_index(batch, {rows, columns}, k)},
           {op.operands[1], dot.rhs_index(batch, k, {columns, index.end()})}}};
}

// The iteration space is the last product's result axes, and then the keys.
class Matcher {
 public:
  Matcher(Rewriter& r, const Op& product, const ValueMap<int>& uses, Facts& facts)
      : r_(r),
        product_(product),
        uses_(uses),
        facts_(facts),
        space_(r.shape(product.results[0])),
        key_axis_(static_cast<int>(space_.size())) {
    space_.push_back(element_count(DotGeometry(r.function(), product).depth));
  }

  // `side` is the operand that may hold the probabilities.
  std::optional<Value> raise(int side) {
    if (space_.back() == 1 || !facts_.proves_at_most(1, space_.back())) return std::nullopt;
    const Index point = own_index(r_.shape(product_.results[0]));
    const auto operands = factors(r_.function(), product_, point, axis(key_axis_));
    const std::optional<Element> logits = match_softmax(operands[side]);
    if (!logits || !find_scores(*logits)) return std::nullopt;
    return build(*logits, operands[1 - side]);
  }

 private:
  bool depends_on(const Element& element, int a) const {
    return depends_on_any(element.index, {a});
  }

  Element operand(const Op& op, size_t number, const Index& index) {
    return {op.operands[number],
            normalize(*operand_index(r_.function(), op, number, index), space_, facts_)};
  }

  // Looks through Views, and conversions among the floats that models compute in.
  Element trace(Element element, int* most_uses = nullptr) {
    const auto is_wide = [&](Value x) {
      return r_.element(x).is_float() && r_.element(x).bits >= 16;
    };
    for (;;) {
      if (most_uses) *most_uses = std::max(*most_uses, uses_[element.value]);
      const Op* op = r_.definition(element.value);
      if (!op || !(op->is<View>() || (op->is(ScalarOp::Convert) && is_wide(op->operands[0]) &&
                                      is_wide(op->results[0])))) {
        return element;
      }
      element = operand(*op, 0, element.index);
    }
  }

  const Op* computed_by(const Element& element, ScalarOp kind) const {
    const Op* op = r_.definition(element.value);
    return op && op->is(kind) ? op : nullptr;
  }

  // Whether `total` combines `term` over all of the keys, starting from `initial`.
  bool is_total(const Element& total, const Element& term, ScalarOp kind, double initial) {
    const Op* reduce = r_.definition_as<Reduce>(total.value);
    if (!reduce || sole_operation(reduce->regions[0]) != kind || depends_on(total, key_axis_) ||
        reduced_shape(r_.function(), *reduce) != Shape{space_.back()}) {
      return false;
    }
    const std::optional<Scalar> start = r_.splat_constant(reduce->operands[1]);
    const Index index = reduced_index(r_.function(), *reduce, total.index, {axis(key_axis_)});
    return start && start->to_double() == initial && trace({reduce->operands[0], index}) == term;
  }

  // Gives the p of select(p != p, 0, p), if nothing else uses it.
  std::optional<Element> behind_nan_guard(const Element& element) {
    const Op* select = computed_by(element, ScalarOp::Select);
    const Op* test = select ? r_.definition(select->operands[0]) : nullptr;
    if (!test || !test->is(ScalarOp::NotEqual) ||
        test->operands != Values(2, select->operands[2]) ||
        r_.splat_constant(select->operands[1]).value_or(Scalar{kBool, 1}).to_double() != 0 ||
        uses_[select->operands[2]] > 3) {
      return std::nullopt;
    }
    return operand(*select, 2, element.index);
  }

  // PyTorch scales the queries and the keys. Scaling the scores instead lets both be read in place.
  Element without_scale(const Element& factor) {
    const Element product = trace(factor);
    const Op* op = computed_by(product, ScalarOp::Multiply);
    const ElementType type = r_.element(scores_->value);
    if (!op || type.is_narrow_float() || r_.element(product.value) != type ||
        r_.element(factor.value) != type)
      return factor;
    const std::optional<Value> scale = r_.splat_source(op->operands[1]);
    if (!scale || !r_.definition_as<View>(op->operands[0])) return factor;
    scales_.push_back(*scale);
    return operand(*op, 0, product.index);
  }

  // Gives the x of exp(x - max(x)) / sum(exp(x - max(x))). Probabilities that something else needs,
  // such as a gradient, have to be stored anyway.
  std::optional<Element> match_softmax(const Element& weights) {
    int most_uses = 0;
    Element quotient = trace(weights, &most_uses);
    if (const std::optional<Element> guarded = behind_nan_guard(quotient)) {
      guards_nan_ = true;
      quotient = trace(*guarded);
    }
    const Op* divide = computed_by(quotient, ScalarOp::Divide);
    if (!divide || most_uses > 1 || !r_.element(quotient.value).is_float()) return std::nullopt;
    const Element power = trace(operand(*divide, 0, quotient.index));
    const Op* exp = computed_by(power, ScalarOp::Exp);
    if (!exp || uses_[power.value] > 2 ||
        !is_total(trace(operand(*divide, 1, quotient.index)), power, ScalarOp::Add, 0)) {
      return std::nullopt;
    }
    const Element shifted = trace(operand(*exp, 0, power.index));
    const Op* subtract = computed_by(shifted, ScalarOp::Subtract);
    if (!subtract) return std::nullopt;
    const Element logits = operand(*subtract, 0, shifted.index);
    const Element largest = trace(operand(*subtract, 1, shifted.index));
    const double lowest = -std::numeric_limits<double>::infinity();
    return is_total(largest, trace(logits), ScalarOp::Maximum, lowest) ? std::optional(logits)
                                                                       : std::nullopt;
  }

  // Finds the first product, and notes the elements that lie between it and the softmax.
  bool find_scores(const Element& element) {
    if (element == scores_ || std::ranges::count(chain_, element) > 0) return true;
    const Op* op = r_.definition(element.value);
    if (!op || !depends_on(element, key_axis_) || --budget_ < 0) return false;
    if (op->is<Dot>() && !scores_ && r_.element(element.value).is_float()) {
      scores_ = element;
      return true;
    }
    if (!op->is<View, Elementwise>()) return false;
    bool found = false;
    for (size_t i = 0; i < op->operands.size(); ++i)
      found |= find_scores(operand(*op, i, element.index));
    if (found) chain_.push_back(element);
    return found;
  }

  // Whether the element is the same all along an axis of the space, though its place may not be.
  bool is_uniform(const Element& element, int a, int& budget) {
    if (!depends_on(element, a)) return true;
    const Op* op = r_.definition(element.value);
    if (!op || !op->is<View, Elementwise>() || --budget < 0) return false;
    for (size_t i = 0; i < op->operands.size(); ++i) {
      if (!is_uniform(operand(*op, i, element.index), a, budget)) return false;
    }
    return true;
  }

  // Exporters spread a mask of the keys over the queries. Reading it for the first query alone
  // saves gathering a column of it for each key.
  Index place_to_read(const Element& element, const Axes& query) {
    IndexMap point = identity_map(space_.size());
    for (const int a : query) {
      if (int budget = kSearchBudget; is_uniform(element, a, budget)) point[a] = 0;
    }
    return apply_map(element.index, point);
  }

  // The region: the chain again, in the order of `shape`, with what it needs from outside as Views.
  Block rebuild_chain(const Element& logits, const Axes& query, const Shape& shape,
                      const IndexMap& to_space) {
    return r_.region({{r_.element(scores_->value), shape}}, [&](const Values& parameters) {
      Value scores = parameters[0];
      for (const Value scale : scales_) scores = r_.compute(ScalarOp::Multiply, {scores, scale});
      std::vector<std::pair<Element, Value>> rebuilt = {{*scores_, scores}};
      const auto value_of = [&](const Element& element) {
        const auto found = std::ranges::find(rebuilt, element, &std::pair<Element, Value>::first);
        if (found != rebuilt.end()) return found->second;
        return r_.view(element.value, shape, apply_map(place_to_read(element, query), to_space));
      };
      for (const Element& link : chain_) {
        const Op& op = *r_.definition(link.value);
        Values operands;
        for (size_t i = 0; i < op.operands.size(); ++i) {
          operands.push_back(value_of(operand(op, i, link.index)));
        }
        rebuilt.emplace_back(link, op.is<View>() ? operands[0]
                                                 : r_.append_one(op.kind, operands,
                                                                 {r_.element(link.value), shape}));
      }
      return Values{value_of(logits)};
    });
  }

  std::optional<Value> build(const Element& logits, const Element& v) {
    const Op& first = *r_.definition(scores_->value);
    const bool is_narrow = r_.element(scores_->value).is_narrow_float();
    if (is_narrow && space_.back().constant().value_or(kFewestNarrowKeys) < kFewestNarrowKeys)
      return std::nullopt;
    const Dim depth = element_count(DotGeometry(r_.function(), first).depth);
    const int depth_axis = key_axis_ + 1;
    auto [q, k] = factors(r_.function(), first, scores_->index, axis(depth_axis));
    if (depends_on(q, key_axis_)) std::swap(q, k);
    if (depends_on(q, key_axis_)) return std::nullopt;
    space_.push_back(depth);
    q = without_scale(q);
    k = without_scale(k);
    space_.pop_back();

    // The queries are the longest axis along which all share their keys and values.
    Axes batch, features, query;
    for (const int a : long_axes(r_.shape(product_.results[0]))) {
      (depends_on(logits, a) ? batch : features).push_back(a);
      if (!depends_on(logits, a) || depends_on(k, a) || depends_on(v, a)) continue;
      if (query.empty() || estimate(space_[a]) >= estimate(space_[query[0]])) query = {a};
    }
    if (!query.empty()) std::erase(batch, query[0]);
    const Dim queries = element_count(pick(space_, query));
    const Shape feature_shape = pick(space_, features);

    // Each operand is [batch..., x, y]. This says where a point of one lies in the space.
    const Symbol x = axis(batch.size());
    const Symbol y = axis(batch.size() + 1);
    const auto to_space = [&](const Dim& at_query, const Dim& at_key, const Dim& at_depth,
                              const Dim& at_feature) {
      IndexMap map(depth_axis + 1);
      place(map, batch, identity_map(batch.size()));
      place(map, query, Index(query.size(), at_query));
      place(map, features, delinearize(at_feature, feature_shape));
      place(map, {key_axis_, depth_axis}, {at_key, at_depth});
      return map;
    };
    const auto batched = [&](const Shape& matrix) { return join(pick(space_, batch), matrix); };
    const auto view = [&](const Element& element, const Shape& matrix, const IndexMap& map) {
      return r_.view(element.value, batched(matrix), apply_map(element.index, map));
    };
    const Dim keys = space_.back();
    const Dim width = element_count(feature_shape);
    const Values operands = {view(q, {queries, depth}, to_space(x, 0, y, 0)),
                             view(k, {keys, depth}, to_space(0, x, y, 0)),
                             view(v, {keys, width}, to_space(0, x, 0, y))};
    Block region = rebuild_chain(logits, query, batched({queries, keys}), to_space(x, y, 0, 0));
    const Type result = r_.type(product_.results[0]);
    const Value attention =
        r_.append(Attention{guards_nan_}, operands, {{result.element, batched({queries, width})}},
                  {std::move(region)})[0];
    const IndexMap point = identity_map(result.rank());
    const Index place_in_matrix = {linearize(pick(point, query), pick(space_, query)),
                                   linearize(pick(point, features), feature_shape)};
    return r_.view(attention, result.shape, join(pick(point, batch), place_in_matrix));
  }

  Rewriter& r_;
  const Op& product_;
  const ValueMap<int>& uses_;
  Facts& facts_;
  Shape space_;
  int key_axis_;
  int budget_ = kSearchBudget;
  bool guards_nan_ = false;
  Values scales_;  // of the scores, which were of the queries and the keys
  std::optional<Element> scores_;
  std::vector<Element> chain_;  // each after those that it uses
};

}  // namespace

void raise_attention(Module& module) {
  Facts facts = module.facts();
  for (Function& function : module.functions) {
    const ValueMap<int> uses = count_uses(function.body);
    rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
      if (!op.is<Dot>() || !r.element(op.results[0]).is_float()) return std::nullopt;
      for (const int side : {0, 1}) {
        if (const auto raised = Matcher(r, op, uses, facts).raise(side)) return Values{*raised};
      }
      return std::nullopt;
    });
  }
}

}  // namespace tenon::optimize
