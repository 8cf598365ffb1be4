// Ops on weights that are quantized in blocks. Those stay packed in memory: a product decodes a
// block at a time, and a look-up only its rows.

#include <array>

#include "import/common/products.h"
#include "import/common/quantization.h"
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

using enum OpDefinition::Elements;

// What the codes of bitsandbytes stand for. FP4 has a sign bit, and NF4 has a normal's quantiles.
constexpr std::array<double, 16> kFp4Levels = {
    0,    1.0 / 192,  2.0 / 3,  1,  1.0 / 3,  0.5,  1.0 / 6,  0.25,
    -0.0, -1.0 / 192, -2.0 / 3, -1, -1.0 / 3, -0.5, -1.0 / 6, -0.25};
constexpr std::array<double, 16> kNf4Levels = {
    -1,           -0.696192801, -0.525073051,  -0.394917488,
    -0.284441382, -0.184773430, -0.0910500363, 0,
    0.0795802996, 0.160930201,  0.246112302,   0.337915242,
    0.440709829,  0.562617004,  0.722956836,   1};

// An input whose shape may be any that has as many elements.
Expr input_as(const Node& node, size_t input, const Shape& shape) {
  node.require_equal(
      element_count(node.input(input).shape()), element_count(shape),
      fmt::format("has {{0}} elements in '{}'; expected {{1}}", node.syntax.inputs[input]));
  return reshape(node.input(input), shape);
}

void require_bytes(const Node& node, size_t input) {
  node.require(node.input(input).element() == kU8, "has to have bytes as '{}'",
               node.syntax.inputs[input]);
}

int packed_bits(const Node& node) {
  const int64_t bits = node.integer("bits", 4);
  node.require(bits == 2 || bits == 4 || bits == 8, "has elements of {} bits; expected 2, 4 or 8",
               bits);
  return static_cast<int>(bits);
}

// The accuracy level names the narrowest type that the left operand may take: its own, f32, f16,
// bf16 or i8.
std::optional<int> bits_of_left(const Node& node) {
  const int64_t level = node.integer("accuracy_level", 0);
  if (level == 4) return 8;
  return level == 2 || level == 3 ? std::optional(16) : std::nullopt;
}

Exprs matmul_n_bits(Node& node) {
  enum Input : uint8_t { Left, Weight, Scales, Zeros, Groups, Bias };
  const Expr a = node.input_of_rank_at_least(Left, 1);
  const int64_t columns = node.positive("N"), depth = node.positive("K"),
                block = node.positive("block_size");
  const int bits = packed_bits(node);
  node.require(block * bits % 8 == 0, "has blocks of {} elements of {} bits; expected whole bytes",
               block, bits);
  node.require(!node.flag("weight_prepacked"), "has a weight that is packed for a GPU");
  const Dim blocks = ceil_div(depth, block);
  const auto unpacked = [&](Input input, const Dim& count) {
    require_bytes(node, input);
    const Expr bytes = input_as(node, input, {columns, ceil_div(count * bits, 8)});
    return unpack(bytes, unsigned_integer(bits), count).to(kF32);
  };
  const auto reals = [&](Input input) { return input_as(node, input, {columns, blocks}).to(kF32); };
  std::optional<Expr> groups;  // The block of each row, if they are not in order.
  if (node.has(Groups)) {
    node.require_at_most(depth, node.input(Groups, 1).size(0), "has {0} rows, and groups for {1}");
    groups = slice(node.indices(Groups), 0, 0, depth);
    require_all_within(node, *groups, 0, blocks, "has {} in its g_idx, and {} groups");
  }
  const auto by_block = [&](Expr x) {
    return groups ? take(x, 1, *groups) : repeat_each(x, 1, block, depth);
  };
  const Expr zero = !node.has(Zeros)                         ? Expr(1 << (bits - 1))
                    : node.input(Zeros).element().is_float() ? by_block(reals(Zeros))
                                                             : by_block(unpacked(Zeros, blocks));
  const Expr weight =
      (slice(unpacked(Weight, blocks * block), 1, 0, depth) - zero) * by_block(reals(Scales));
  const Expr y = dot(a, weight.to(a.element()), {{}, {}, {a.rank() - 1}, {1}, bits_of_left(node)});
  return {node.has(Bias) ? y + node.broadcast(node.input(Bias).to(y.element()), y.shape()) : y};
}

// A tree of selects stays in vector registers, as a look-up would not.
Expr level_of(Expr codes, std::span<const double> levels) {
  const size_t half = levels.size() / 2;
  if (half == 0) return full(codes.builder(), {}, levels[0], kF32);
  const Expr high = level_of(codes, levels.last(half)), low = level_of(codes, levels.first(half));
  return select((codes & half) != 0, high, low);
}

// Its blocks run on from one row into the next, and a byte's first element is its upper half.
Exprs matmul_bnb4(Node& node) {
  const Expr a = node.input_of_rank_at_least(0, 1);
  const Shape shape = {node.positive("N"), node.positive("K")};
  const Dim count = element_count(shape), block = node.positive("block_size");
  const int64_t kind = node.integer("quant_type");
  node.require(kind == 0 || kind == 1, "has the quant_type {}; expected 0 for FP4 or 1 for NF4",
               kind);
  require_bytes(node, 1);
  const auto spread = [&](size_t input, const Dim& run) {
    return reshape(repeat_each(input_as(node, input, {ceil_div(count, run)}), 0, run, count),
                   shape);
  };
  const Dim is_second = mod(axis(0) * shape[1] + axis(1), 2);
  const Expr codes = spread(1, 2).to(kI32) >> iota(node.builder, shape, 4 - 4 * is_second, kI32);
  const Expr weight =
      level_of(codes, kind == 0 ? kFp4Levels : kNf4Levels) * spread(2, block).to(kF32);
  return {dot(a, weight.to(a.element()),
              {{}, {}, {a.rank() - 1}, {node.flag("transB", true) ? 1 : 0}})};
}

// Unlike Gather, it gives zeros for an index that is out of range.
Exprs gather_block_quantized(Node& node) {
  enum Input : uint8_t { Table, Indices, Scales, Zeros };
  const Expr table = node.input_of_rank_at_least(Table, 1), indices = node.indices(Indices);
  const int rank = table.rank(), along = node.axis(node.integer("gather_axis", 0), rank),
            blocked = node.axis(node.integer("quantize_axis", 1), rank);
  const bool is_packed = table.element() == kU8, is_real = table.element().is_float();
  node.require(!is_packed || (along == 0 && blocked == rank - 1 && rank > 1),
               "has a table of bytes, so it has to gather along the first axis and have its blocks "
               "along the last");
  node.require(!node.has(Zeros) || (!is_real && node.input(Zeros).element() == table.element()),
               "may have zero points only for a table of integers, and of the same type");
  node.require(table.size(along) != 0, "indexes an axis of size 0");
  const int bits = is_packed ? packed_bits(node) : 8, per_element = 8 / bits;
  const Dim length = table.size(blocked) * per_element;
  const Dim block = is_real && node.integer("block_size", 1) == 0
                        ? max(length, 1)
                        : node.positive("block_size", 128);
  const Shape blocks = replaced(table.shape(), blocked, ceil_div(length, block));

  const Expr rows = from_start(indices.to(kI64), table.size(along));
  const auto look_up = [&](Expr x, Expr at, const Dim& count) {
    x = take(x, along, at);
    return (is_packed ? unpack(x, unsigned_integer(bits), count) : x).to(kF32);
  };
  const Expr block_rows = along == blocked ? rows / number(rows, block) : rows;
  const auto by_block = [&](Expr x) {
    if (along == blocked) return x;
    return repeat_each(x, blocked < along ? blocked : blocked + indices.rank() - 1, block, length);
  };
  Expr zero = is_packed ? 1 << (bits - 1) : 0;
  if (node.has(Zeros)) {
    const Shape stored = replaced(blocks, blocked, ceil_div(blocks[blocked], per_element));
    zero = by_block(look_up(node.input_of_shape(Zeros, stored), block_rows, blocks[blocked]));
  }
  const Expr scales = is_real ? node.broadcast(node.input(Scales, rank), blocks)
                              : node.input_of_shape(Scales, blocks);
  const Expr y =
      (look_up(table, rows, length) - zero) * by_block(take(scales, along, block_rows).to(kF32));
  const Expr is_within = (rows >= 0) & (rows < number(rows, table.size(along)));
  return {select(broadcast(is_within, y.shape(), axis_range(along, along + indices.rank())), y, 0)
              .to(scales.element())};
}

constexpr OpDefinition kMicrosoftPackedOps[] = {
    {"com.microsoft.GatherBlockQuantized", gather_block_quantized, 4,
     "bits block_size gather_axis quantize_axis"},
    {"com.microsoft.MatMulBnb4", matmul_bnb4, 3, "K N block_size quant_type training_mode transB",
     WidenedFloats},
    {"com.microsoft.MatMulNBits", matmul_n_bits, 6,
     "K N accuracy_level bits block_size weight_prepacked", WidenedFloats},
};

}  // namespace

OpFamily microsoft_packed_ops() { return kMicrosoftPackedOps; }

}  // namespace tenon::onnx
