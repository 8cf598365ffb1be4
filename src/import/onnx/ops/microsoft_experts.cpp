// Mixtures of experts. Each token goes through a few of many small networks, and only the weights
// of those are read.

#include "import/common/control_flow.h"
#include "import/common/norms.h"
#include "import/common/products.h"
#include "import/common/quantization.h"
#include "import/common/real_math.h"
#include "import/common/sorting.h"
#include "import/onnx/ops/delegation.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

// Enough to pay for decoding an expert's weights. More would mostly be idle.
constexpr int64_t kMostRowsAtOnce = 64;

struct ExpertLayer {
  size_t weights, bias;
  std::optional<size_t> scales, zeros;
  std::string_view bits;  // the attribute that overrides expert_weight_bits
};

class Experts {
 public:
  Experts(const Node& node, const ExpertLayer& up, const ExpertLayer& down)
      : node_(node),
        up_(up),
        down_(down),
        count_(node.input(1, 2).size(1)),
        activation_(
            node.choice("activation_type", {"relu", "gelu", "silu", "swiglu", "identity"})) {}

  // The rows, through the network of one expert.
  Expr apply(Expr expert, Expr rows) const {
    return project(down_, expert, activate(project(up_, expert, rows)));
  }

 private:
  // Older files declare a matrix as [inputs, outputs], and hold it as [outputs, inputs] all the
  // same.
  Expr project(const ExpertLayer& layer, Expr expert, Expr rows) const {
    const auto own = [&](size_t input) {
      const Expr all = node_.input_of_rank_at_least(input, 2);
      return take(node_.conform(all, replaced(all.shape(), 0, count_)), 0, expert);
    };
    const int64_t bits =
        layer.scales ? node_.positive(layer.bits, node_.positive("expert_weight_bits", 4)) : 8;
    const Dim width = node_.divide(rows.size(1) * bits, 8, "bits");
    const Expr stored = own(layer.weights);
    const Dim outputs = node_.divide(element_count(stored.shape()), width, "weights");
    const Expr matrix = reshape(stored, {outputs, width});
    const Expr y = layer.scales ? multiply_packed(layer, rows, matrix, bits, own)
                                : dot(rows, matrix, {{}, {}, {1}, {1}});
    return node_.has(layer.bias) ? y + node_.vector_along(own(layer.bias), y.shape(), 1) : y;
  }

  // Without blocks, each output has one scale, and its zero point is packed with its neighbours'.
  Expr multiply_packed(const ExpertLayer& layer, Expr rows, Expr matrix, int64_t bits,
                       const std::function<Expr(size_t)>& own) const {
    const int64_t depth = fixed(rows.size(1)), outputs = fixed(matrix.size(0));
    const Expr scales = own(*layer.scales);
    const Dim block = node_.divide(depth, scales.rank() == 1 ? 1 : scales.size(1), "features");
    std::optional<Expr> zeros;
    if (node_.has(*layer.zeros)) zeros = own(*layer.zeros);
    if (zeros && zeros->rank() == 1) {
      node_.require(zeros->element() == kU8 && (bits == 2 || bits == 4 || bits == 8),
                    "has to have zero points of 2, 4 or 8 bits, in bytes");
      zeros = unpack(node_.conform(*zeros, {ceil_div(outputs * bits, 8)}),
                     unsigned_integer(static_cast<int>(bits)), outputs)
                  .to(kF32);
    }
    return as_op(node_, "com.microsoft.MatMulNBits", {rows, matrix, scales, zeros},
                 {{.name = "K", .integers = {depth}},
                  {.name = "N", .integers = {outputs}},
                  {.name = "bits", .integers = {bits}},
                  {.name = "block_size", .integers = {fixed(block)}}});
  }

  int64_t fixed(const Dim& size) const {
    node_.require(size.is_constant(), "has to have experts of a fixed size");
    return size.offset();
  }

  Expr activate(Expr x) const {
    if (activation_ == "relu") return maximum(x, 0);
    if (activation_ == "gelu") return approximate_gelu(x);
    if (activation_ == "silu") return x * logistic(x);
    if (activation_ == "identity") return x;
    const int64_t fusion = node_.integer("swiglu_fusion", 0);
    node_.require(fusion == 1 || fusion == 2,
                  "has the swiglu_fusion {}; expected 1 for interleaved gates, or 2", fusion);
    const Dim half = node_.divide(x.size(1), 2, "features"), step = fusion == 1 ? 2 : 1;
    const double limit = node_.real("swiglu_limit", HUGE_VAL);
    const Expr gate = minimum(slice(x, 1, 0, half, step), limit);
    const Expr linear = slice(x, 1, fusion == 1 ? 1 : half, half, step);
    return gate * logistic(gate * node_.real("activation_alpha", 1)) *
           (maximum(minimum(linear, limit), -limit) + node_.real("activation_beta", 0));
  }

  const Node& node_;
  ExpertLayer up_, down_;
  Dim count_;
  std::string_view activation_;
};

// Gives [tokens, k, features] for the `chosen` of each token. The choices are sorted by expert, and
// each step of a loop takes the next few that have the same one.
Expr consult(const Node& node, const Experts& experts, Expr tokens, Expr chosen) {
  const Dim count = element_count(chosen.shape());
  const Dim at_once =
      node.facts().simplify(min(floor_div(count, node.input(1).size(1)) + 1, Dim(kMostRowsAtOnce)));
  const Extremes sorted = sort(ravel(chosen), 0);
  const auto goes_on = [&](Expr, const Exprs& state) { return state[0] < number(state[0], count); };
  const auto step = [&](Expr, const Exprs& state) {
    const Expr first = state[0], end = number(first, count);
    const Expr expert = take(sorted.values, 0, first);
    const Expr places = iota(node.builder, {at_once}, axis(0)) + first;
    const Expr is_own = (places < end) & (take(sorted.values, 0, places) == expert);
    const Expr choices = take(sorted.positions, 0, places).to(kI64);
    const Expr rows = take(tokens, 0, choices / number(choices, chosen.size(1)));
    const Expr answers = node.conform(experts.apply(expert, rows), rows.shape());
    const Expr targets = broadcast(select(is_own, choices, end), rows.shape(), {0});
    return Exprs{first + reduce(ScalarOp::Add, is_own.to(kI64), {0}),
                 scatter_along(state[1], 0, targets, answers)};
  };
  const Exprs initial = {full(node.builder, {}, 0, kI64),
                         full(node.builder, {count, tokens.size(1)}, 0, tokens.element())};
  return reshape(iterate(node.builder, initial, goes_on, step)[1],
                 join(chosen.shape(), {tokens.size(1)}));
}

// `shares_of` gets the router's scores, and the experts that they choose for each token.
Expr mix_experts(const Node& node, const Experts& experts,
                 const std::function<Expr(Expr scores, Expr chosen)>& shares_of) {
  const Expr x = node.input_of_rank_at_least(0, 2);
  const Dim rows = element_count(erased(x.shape(), x.rank() - 1)), count = node.input(1).size(1);
  const Expr scores = node.input_of_shape(1, {rows, count});
  const int64_t k = node.positive("k", 1);
  node.require_at_most(k, count, "chooses {0} of {1} experts");
  if (rows == 0) return x;
  // Of equal scores, ONNX Runtime takes the last.
  const Expr from_end = top_k(flip(scores, {1}), 1, k, true).positions;
  const Expr chosen = number(from_end, count - 1) - from_end;
  const Expr answers = consult(node, experts, reshape(x, {rows, x.shape().back()}), chosen);
  const Expr shares = broadcast(shares_of(scores, chosen), answers.shape(), {0, 1});
  return reshape(reduce(ScalarOp::Add, answers * shares, {1}), x.shape());
}

Expr routing_weights(const Node& node, Expr all, Expr chosen) {
  const Expr shares = gather_along(all, 1, chosen);
  if (!node.flag("normalize_routing_weights")) return shares;
  const Expr total = unreduce(reduce(ScalarOp::Add, shares, {1}), shares.shape(), {1});
  return select(total == 0, 0, shares / total);
}

void require_two_layers(const Node& node, size_t third) {
  node.require(!node.has(third), "has a third matrix for each expert, which only a GPU takes");
}

Exprs mixture_of_experts(Node& node) {
  require_two_layers(node, 6);
  return {mix_experts(node, Experts(node, {2, 3}, {4, 5}), [&](Expr scores, Expr chosen) {
    return routing_weights(node, softmax(scores, {1}), chosen);
  })};
}

// Unless it is given other weights, its shares always add up to 1.
Exprs quantized_mixture_of_experts(Node& node) {
  constexpr size_t kRouterWeights = 14;
  require_two_layers(node, 8);
  node.choice("quant_type", {"int"});
  node.require(node.integer("weights_prepacked", -1) != 1, "has weights that are packed for a GPU");
  const Experts experts(node, {2, 4, 3, 11, "fc1_expert_weight_bits"},
                        {5, 7, 6, 12, "fc2_expert_weight_bits"});
  return {mix_experts(node, experts, [&](Expr scores, Expr chosen) {
    if (!node.has(kRouterWeights)) return softmax(gather_along(scores, 1, chosen), {1});
    return routing_weights(node, node.input_of_shape(kRouterWeights, scores.shape()), chosen);
  })};
}

constexpr OpDefinition kMicrosoftExpertOps[] = {
    {"com.microsoft.MoE", mixture_of_experts, 8,
     "activation_alpha activation_beta activation_type k normalize_routing_weights swiglu_fusion "
     "swiglu_limit use_sparse_mixer",
     WidenedFloats},
    {"com.microsoft.QMoE", quantized_mixture_of_experts, 21,
     "accuracy_level activation_alpha activation_beta activation_type block_size "
     "expert_weight_bits fc1_expert_weight_bits fc2_expert_weight_bits fc3_expert_weight_bits k "
     "normalize_routing_weights quant_type swiglu_fusion swiglu_limit use_sparse_mixer "
     "weights_prepacked",
     WidenedFloats},
};

}  // namespace

OpFamily microsoft_expert_ops() { return kMicrosoftExpertOps; }

}  // namespace tenon::onnx
