#include "optimize/patterns/raise_attention.h"

#include <algorithm>
#include <set>

#include "graph/indexing.h"
#include "optimize/patterns/softmax.h"
#include "support/remarks.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// The most ops that are searched for the first product, among those that scale and mask it.
constexpr int kSearchBudget = 64;

// Fusing skips the rounding of narrow weights, which shows in a sum of few, and saves it no time.
constexpr int64_t kFewestNarrowKeys = 8;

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
        t_(r, facts,
           join(r.shape(product.results[0]),
                {element_count(DotGeometry(r.function(), product).depth)})),
        key_axis_(r.type(product.results[0]).rank()) {}

  // The product, or its quotient by `divisor`. `side` is the operand that may hold the weights.
  std::optional<Value> raise(int side, std::optional<Element> divisor) {
    if (t_.space.back() == 1 || !t_.facts.proves_at_most(1, t_.space.back())) return std::nullopt;
    const Index point = own_index(r_.shape(product_.results[0]));
    const auto operands = factors(r_.function(), product_, point, axis(key_axis_));
    if (divisor) divisor = t_.at(divisor->value, divisor->index);
    const std::optional<Softmax> softmax = match_softmax(t_, operands[side], divisor, uses_);
    if (!softmax || !find_scores(softmax->logits)) return std::nullopt;
    if (softmax->flaw == Softmax::Inexact) {
      return refuse("its weights are not exp(x - max(x)) over their own sum",
                    "use the library's softmax, and mask the logits before it");
    }
    const auto looks_at_scores = [&](const Condition& guard) {
      return reads_scores(guard.test.value);
    };
    if (softmax->flaw == Softmax::Shared || std::ranges::any_of(softmax->guards, looks_at_scores)) {
      return refuse("something besides the values' product reads them",
                    "do not return or reuse the attention weights");
    }
    std::optional<Value> result = build(*softmax, operands[1 - side]);
    if (!result) return std::nullopt;
    for (const Condition& guard : softmax->guards) result = zero_unless(guard, *result);
    return result;
  }

 private:
  std::nullopt_t refuse(std::string_view why, std::string_view remedy) const {
    remark(product_.location, fmt::format("this attention stores all its scores, since {}", why),
           remedy);
    return std::nullopt;
  }

  bool reads_scores(Value value) const {
    std::set<Value> seen;
    for (Values pending = {value}; !pending.empty() && std::ssize(seen) < kSearchBudget;) {
      const Value next = pending.back();
      pending.pop_back();
      if (next == scores_->value) return true;
      const Op* op = r_.definition(next);
      if (op && op->is<View, Elementwise, Reduce>() && seen.insert(next).second)
        pending = join(std::move(pending), op->operands);
    }
    return false;
  }

  // The guard is searched once for all the heads and features that share it.
  Value zero_unless(const Condition& guard, Value result) {
    const Type type = r_.type(result);
    Axes rows = axis_range(0, key_axis_);
    std::erase_if(rows, [&](int a) { return !guard.test.depends_on(a); });
    const bool has_keys = guard.test.depends_on(key_axis_);
    const Axes axes = has_keys ? join(rows, {key_axis_}) : rows;
    IndexMap to_space(t_.space.size());
    place(to_space, axes, identity_map(axes.size()));
    Value holds =
        r_.view(guard.test.value, pick(t_.space, axes), apply_map(guard.test.index, to_space));
    if (!guard.value) holds = r_.compute(ScalarOp::Not, {holds});
    if (has_keys)
      holds = r_.reduce(ScalarOp::Or, holds, r_.splat({kBool}), {static_cast<int>(rows.size())});
    holds = r_.view(holds, type.shape, pick(identity_map(key_axis_), rows));
    return r_.compute(ScalarOp::Select, {holds, result, r_.splat({type.element})});
  }

  // PyTorch scales the queries and the keys. Scaling the scores instead lets both be read in place.
  Element without_scale(const Element& factor) {
    const Element product = t_.origin(factor);
    const Op* op = t_.is(product, ScalarOp::Multiply) ? r_.definition(product.value) : nullptr;
    const ElementType type = r_.element(scores_->value);
    if (!op || type.is_narrow_float() || r_.element(product.value) != type ||
        r_.element(factor.value) != type)
      return factor;
    const std::optional<Value> scale = r_.splat_source(op->operands[1]);
    if (!scale || !r_.definition_as<View>(op->operands[0])) return factor;
    scales_.push_back(*scale);
    return t_.operand(product, 0);
  }

  // Finds the first product, and notes the elements that lie between it and the softmax.
  bool find_scores(const Element& element) {
    if (element == scores_ || std::ranges::count(chain_, element) > 0) return true;
    const Op* op = r_.definition(element.value);
    if (!op || !element.depends_on(key_axis_) || --budget_ < 0) return false;
    if (op->is<Dot>() && !scores_ && r_.element(element.value).is_float()) {
      // A relative bias is a product too, but one whose factors may both move with the key.
      const auto [lhs, rhs] = factors(r_.function(), *op, element.index, 0);
      if (lhs.depends_on(key_axis_) && rhs.depends_on(key_axis_)) return false;
      scores_ = element;
      return true;
    }
    if (!op->is<View, Elementwise>()) return false;
    bool found = false;
    for (size_t i = 0; i < op->operands.size(); ++i) found |= find_scores(t_.operand(element, i));
    if (found) chain_.push_back(element);
    return found;
  }

  // The region: the chain again, in the order of `shape`, with what it needs from outside as Views.
  Block rebuild_chain(const Element& logits, const Shape& shape, const IndexMap& to_space) {
    return r_.region({{r_.element(scores_->value), shape}}, [&](const Values& parameters) {
      Value scores = parameters[0];
      for (const Value scale : scales_) scores = r_.compute(ScalarOp::Multiply, {scores, scale});
      std::vector<std::pair<Element, Value>> rebuilt = {{*scores_, scores}};
      const auto value_of = [&](const Element& element) {
        const auto found = std::ranges::find(rebuilt, element, &std::pair<Element, Value>::first);
        if (found != rebuilt.end()) return found->second;
        return r_.view(element.value, shape, apply_map(element.index, to_space));
      };
      for (const Element& link : chain_) {
        const Op& op = *r_.definition(link.value);
        Values operands;
        for (size_t i = 0; i < op.operands.size(); ++i) {
          operands.push_back(value_of(t_.operand(link, i)));
        }
        rebuilt.emplace_back(link, op.is<View>() ? operands[0]
                                                 : r_.append_one(op.kind, operands,
                                                                 {r_.element(link.value), shape}));
      }
      return Values{value_of(logits)};
    });
  }

  std::optional<Value> build(const Softmax& softmax, const Element& v) {
    const Element& logits = softmax.logits;
    const Op& first = *r_.definition(scores_->value);
    const bool is_narrow = r_.element(scores_->value).is_narrow_float();
    if (is_narrow && t_.space.back().constant().value_or(kFewestNarrowKeys) < kFewestNarrowKeys)
      return std::nullopt;
    const Dim depth = element_count(DotGeometry(r_.function(), first).depth);
    const int depth_axis = key_axis_ + 1;
    auto [q, k] = factors(r_.function(), first, scores_->index, axis(depth_axis));
    if (q.depends_on(key_axis_)) std::swap(q, k);
    t_.space.push_back(depth);
    q = without_scale(q);
    k = without_scale(k);
    t_.space.pop_back();

    // The queries are the longest axis along which all share their keys and values.
    Axes batch, features, query;
    for (const int a : long_axes(r_.shape(product_.results[0]))) {
      (logits.depends_on(a) ? batch : features).push_back(a);
      if (!logits.depends_on(a) || k.depends_on(a) || v.depends_on(a)) continue;
      if (query.empty() || estimate(t_.space[a]) >= estimate(t_.space[query[0]])) query = {a};
    }
    if (!query.empty()) std::erase(batch, query[0]);
    const Dim queries = element_count(pick(t_.space, query));
    const Shape feature_shape = pick(t_.space, features);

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
    const auto batched = [&](const Shape& matrix) { return join(pick(t_.space, batch), matrix); };
    const auto view = [&](const Element& element, const Shape& matrix, const IndexMap& map) {
      return r_.view(element.value, batched(matrix), apply_map(element.index, map));
    };
    const Dim keys = t_.space.back();
    const Dim width = element_count(feature_shape);
    const Values operands = {view(q, {queries, depth}, to_space(x, 0, y, 0)),
                             view(k, {keys, depth}, to_space(0, x, y, 0)),
                             view(v, {keys, width}, to_space(0, x, 0, y))};
    Block region = rebuild_chain(logits, batched({queries, keys}), to_space(x, y, 0, 0));
    const Type result = r_.type(product_.results[0]);
    const Value attention =
        r_.append(Attention{softmax.guards_nan}, operands,
                  {{result.element, batched({queries, width})}}, {std::move(region)})[0];
    const IndexMap point = identity_map(result.rank());
    const Index place_in_matrix = {linearize(pick(point, query), pick(t_.space, query)),
                                   linearize(pick(point, features), feature_shape)};
    return r_.view(attention, result.shape, join(pick(point, batch), place_in_matrix));
  }

  Rewriter& r_;
  const Op& product_;
  const ValueMap<int>& uses_;
  ElementTracer t_;
  int key_axis_;
  int budget_ = kSearchBudget;
  Values scales_;  // of the scores, which were of the queries and the keys
  std::optional<Element> scores_;
  std::vector<Element> chain_;  // each after those that it uses
};

std::optional<Value> raise_product(Rewriter& r, const Op& product,
                                   const std::optional<Element>& divisor, const ValueMap<int>& uses,
                                   Facts& facts) {
  for (const int side : {0, 1}) {
    if (const auto raised = Matcher(r, product, uses, facts).raise(side, divisor)) return raised;
  }
  return std::nullopt;
}

// Dividing by the weights' total after the product, as the kernel does, is the same attention.
std::optional<Value> raise_quotient(Rewriter& r, const Op& op, const ValueMap<int>& uses,
                                    Facts& facts) {
  const Type type = r.type(op.results[0]);
  const ElementTracer tracer(r, facts, type.shape);
  const std::optional<Quotient> quotient = match_quotient(tracer, op, own_index(type.shape));
  if (!quotient) return std::nullopt;
  Values passed;
  const Element sum = tracer.origin(quotient->dividend, &passed);
  const Op* product = r.definition_as<Dot>(sum.value);
  if (!product || std::ranges::any_of(passed, [&](Value x) { return uses[x] > 1; }))
    return std::nullopt;
  const std::optional<IndexMap> back = invert(sum.index, type.shape, r.shape(sum.value), facts);
  if (!back) return std::nullopt;
  const Element divisor = {quotient->divisor.value, apply_map(quotient->divisor.index, *back)};
  const std::optional<Value> raised = raise_product(r, *product, divisor, uses, facts);
  if (!raised) return std::nullopt;
  return r.convert(r.view(*raised, type.shape, sum.index), type.element);
}

}  // namespace

void raise_attention(Module& module) {
  Facts facts = module.facts();
  for (Function& function : module.functions) {
    const ValueMap<int> uses = count_uses(function.body);
    rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
      const bool may_divide = op.is(ScalarOp::Divide) || op.is(ScalarOp::Multiply);
      if (!(op.is<Dot>() || may_divide) || !r.element(op.results[0]).is_float())
        return std::nullopt;
      const std::optional<Value> raised =
          may_divide ? raise_quotient(r, op, uses, facts) : raise_product(r, op, {}, uses, facts);
      return raised ? Replacement(Values{*raised}) : std::nullopt;
    });
  }
}

}  // namespace tenon::optimize
