#include "import/common/attention.h"

#include "import/common/norms.h"
#include "import/common/products.h"
#include "import/common/reductions.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

Expr for_each_query_head(const Facts& facts, Expr x, Expr queries) {
  const Dim group = facts.simplify(floor_div(queries.size(1), x.size(1)));
  return repeat_each(x, 1, group, queries.size(1));
}

}  // namespace

Expr split_heads(Expr x, const Dim& heads, const Dim& width) {
  return swap_axes(reshape(x, {x.size(0), x.size(1), heads, width}), 1, 2);
}

Expr merge_heads(Expr x) {
  return reshape(swap_axes(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

Attention::Attention(const Facts& facts, Expr queries, Expr keys, Expr values,
                     std::optional<Expr> scale, double cap)
    : queries_(queries),
      keys_(for_each_query_head(facts, keys, queries)),
      values_(for_each_query_head(facts, values, queries)),
      key_heads_(keys.size(1)),
      scale_(scale ? *scale : 1 / sqrt(number(queries, queries.size(3)))),
      scores_(dot(queries, keys_, {{0, 1}, {0, 1}, {3}, {3}}) * scale_),
      cap_(cap) {}

void Attention::add_bias(Expr bias) {
  bias = broadcast_to(bias, shape());
  bias_ = bias_ ? *bias_ + bias : bias;
}

void Attention::hide_unless(Expr is_visible, double penalty) {
  add_bias(select(is_visible, scores_.like(0), penalty));
}

Expr Attention::weights() const { return softmax(logits(), {3}); }
Expr Attention::blend_values(Expr weights) const {
  return dot(weights, values_, {{0, 1}, {0, 1}, {3}, {2}});
}

Expr Attention::is_blind(const Shape& shape) const {
  if (!bias_) return full(scores_.builder(), shape, 0, kBool);
  return unreduce(reduce(ScalarOp::Maximum, *bias_, {3}) == -HUGE_VAL, shape, {3});
}

Exprs Attention::gradients(const Facts& facts, Expr incoming) const {
  Exprs operands;
  for (const Expr& x : {queries_, keys_, values_, incoming}) operands.push_back(swap_axes(x, 1, 2));
  const std::vector<graph::Type> types = types_of({operands.begin(), operands.begin() + 3});
  operands.push_back(scores_.like(scale_));
  if (bias_) operands.push_back(*bias_);
  Builder& builder = incoming.builder();
  Exprs all =
      exprs_of(builder, builder.append(graph::AttentionGradient{}, values_of(operands), types));
  const Dim group = facts.simplify(floor_div(queries_.size(1), key_heads_));
  for (Expr& x : std::span(all).subspan(group == 1 ? 3 : 1))
    x = reduce(ScalarOp::Add, reshape(x, {x.size(0), x.size(1), key_heads_, group, x.size(3)}),
               {3});
  for (Expr& x : all) x = swap_axes(x, 1, 2);
  return all;
}

Expr rotate(Expr x, Expr cosines, Expr sines, bool is_interleaved) {
  const Dim pairs = cosines.size(2);
  const Expr a = slice(x, 3, 0, pairs, is_interleaved ? 2 : 1);
  const Expr b = is_interleaved ? slice(x, 3, 1, pairs, 2) : slice(x, 3, pairs, pairs);
  cosines = broadcast(cosines, a.shape(), {0, 2, 3});
  sines = broadcast(sines, a.shape(), {0, 2, 3});
  Exprs pieces = {a * cosines - b * sines, a * sines + b * cosines};
  if (is_interleaved) pieces = {reshape(stack(pieces, 4), replaced(x.shape(), 3, 2 * pairs))};
  pieces.push_back(slice(x, 3, 2 * pairs, x.size(3) - 2 * pairs));
  return concatenate(pieces, 3);
}

}  // namespace tenon::importing
