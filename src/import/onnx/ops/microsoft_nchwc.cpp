// The ops of a file that ONNX Runtime has saved at its highest level of optimization.
//
// Their tensors have the shape [batch, channels, height, width], but hold their elements in the
// order [batch, channels / block, height, width, block]. Standard ops between them count on that,
// so each op here takes views into the plain order and back, which later passes cancel.

#include "import/onnx/ops/delegation.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

// The file does not say. ONNX Runtime takes it to be what it would choose on this machine.
int64_t channel_block() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512f") ? 16 : 8;
#else
  return 16;
#endif
}

Dim channel_blocks(const Node& node, const Dim& channels) {
  const Dim blocks = floor_div(channels, channel_block());
  node.require_nonnegative(blocks * channel_block() - channels, channels, channel_block(),
                           "has {0} channels, and on this machine they come in blocks of {1}: the "
                           "file was optimized for another; use the original");
  return blocks;
}

// Elementwise ops on the way from the last op of this domain are built again in the plain order, so
// that the two views meet, and an activation fuses with its convolution.
class Unblocker {
 public:
  explicit Unblocker(const Node& node) : node_(node) {}

  Expr operator()(Expr x) {
    if (x.rank() == 0) return x;
    if (!plain_.contains(x.value())) plain_.emplace(x.value(), unblock(x));
    return plain_.at(x.value());
  }

 private:
  static constexpr int kMostRebuilt = 64;

  Expr unblock(Expr x) {
    const graph::Op* maker = node_.translator.maker(x);
    if (maker && maker->is<graph::Elementwise>() && ++rebuilt_ <= kMostRebuilt) {
      Values operands = maker->operands;
      for (Value& operand : operands) operand = (*this)(x.with(operand)).value();
      return x.with(node_.builder.append_one(maker->kind, operands, {x.element(), x.shape()}));
    }
    const Shape blocked = {x.size(0), channel_blocks(node_, x.size(1)), x.size(2), x.size(3),
                           channel_block()};
    return reshape(move_axis(reshape(x, blocked), 4, 2), x.shape());
  }

  const Node& node_;
  std::unordered_map<Value, Expr> plain_;
  int rebuilt_ = 0;
};

Expr unblocked_input(const Node& node, size_t number) {
  return Unblocker(node)(node.input(number, 4));
}

Expr in_channel_blocks(const Node& node, Expr x) {
  const Shape split = {x.size(0), channel_blocks(node, x.size(1)), channel_block(), x.size(2),
                       x.size(3)};
  return reshape(move_axis(reshape(x, split), 2, 4), x.shape());
}

Exprs reorder_input(Node& node) {
  Expr x = node.input(0, 4);
  if (node.flag("channels_last")) x = move_axis(x, 3, 1);
  const Dim channels = ceil_div(x.size(1), channel_block()) * channel_block();
  return {in_channel_blocks(node, pad(x, 0, replaced(x.shape(), 1, channels)))};
}

Exprs reorder_output(Node& node) {
  const Expr x = unblocked_input(node, 0);
  const int64_t channels = node.positive("channels");
  node.require_equal(ceil_div(channels, channel_block()) * channel_block(), x.size(1),
                     "needs {0} channels on this machine, and has {1}: the file was optimized for "
                     "another; use the original");
  const Expr y = slice(x, 1, 0, channels);
  return {node.flag("channels_last") ? move_axis(y, 1, 3) : y};
}

// A kernel's outputs are in blocks, and so are its inputs if they fill one. An image with fewer
// channels than that is plain.
Exprs nchwc_conv(Node& node) {
  const Expr stored = node.input(1, 4);
  const Dim inputs = stored.size(1);
  const bool is_wide = node.facts().proves_at_most(channel_block(), inputs);
  const Shape blocked = {channel_blocks(node, stored.size(0)),
                         is_wide ? channel_blocks(node, inputs) : inputs,
                         stored.size(2),
                         stored.size(3),
                         is_wide ? channel_block() : 1,
                         channel_block()};
  const Expr kernel =
      reshape(transpose(reshape(stored, blocked), {0, 5, 1, 4, 2, 3}), stored.shape());
  const bool is_plain = !is_wide && node.positive("group", 1) == 1;
  Expr y =
      as_op(node, "Conv",
            {is_plain ? node.input(0) : unblocked_input(node, 0), kernel, optional_input(node, 2)});
  if (node.has(3)) y = y + node.conform(unblocked_input(node, 3), y.shape());
  return {in_channel_blocks(node, fused_activation(node, y))};
}

Exprs nchwc_pool(Node& node) {
  return {in_channel_blocks(node, as_op(node, node.syntax.op, {unblocked_input(node, 0)}))};
}

Exprs nchwc_upsample(Node& node) {
  syntax::Attribute scales = {.name = "scales"};
  for (const Dim& whole : node.integers("scales", 4, 1))
    scales.reals.push_back(static_cast<double>(whole.offset()));
  const std::string_view spacing =
      node.choice("coordinate_transformation_mode", {"asymmetric", "half_pixel", "align_corners"});
  const Expr y = as_op(node, "Resize", {unblocked_input(node, 0)},
                       {scales,
                        {.name = "coordinate_transformation_mode", .texts = {spacing}},
                        {.name = "nearest_mode", .texts = {"floor"}}});
  return {in_channel_blocks(node, y)};
}

constexpr OpDefinition kMicrosoftNchwcOps[] = {
    {"com.microsoft.nchwc.AveragePool", nchwc_pool, 1,
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", WidenedFloats},
    {"com.microsoft.nchwc.Conv", nchwc_conv, 4,
     "activation activation_params auto_pad dilations group kernel_shape pads strides",
     Floats | Multiplies},
    {"com.microsoft.nchwc.GlobalAveragePool", nchwc_pool, 1, "", WidenedFloats},
    {"com.microsoft.nchwc.GlobalMaxPool", nchwc_pool, 1, "", WidenedFloats},
    {"com.microsoft.nchwc.MaxPool", nchwc_pool, 1,
     "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", WidenedFloats},
    {"com.microsoft.nchwc.ReorderInput", reorder_input, 1, "channels_last", Moves},
    {"com.microsoft.nchwc.ReorderOutput", reorder_output, 1, "channels channels_last", Moves},
    {"com.microsoft.nchwc.Upsample", nchwc_upsample, 1,
     "coordinate_transformation_mode mode scales", WidenedFloats},
};

}  // namespace

OpFamily microsoft_nchwc_ops() { return kMicrosoftNchwcOps; }

}  // namespace tenon::onnx
