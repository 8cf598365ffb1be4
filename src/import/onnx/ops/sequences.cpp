// Sequences and optionals whose lengths are known while importing. They are lists of tensors then.

#include "import/onnx/ops/slices.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// Each member is a tensor of its own, with ops of its own.
constexpr int64_t kMaxLength = 65536;

const Exprs& members(const Node& node) {
  const Exprs* sequence = node.translator.sequence(node.value(0));
  node.require(sequence != nullptr, "takes the tensor '{}'; expected a sequence",
               node.syntax.inputs[0]);
  return *sequence;
}

Exprs sequence_of(const Node& node, Exprs tensors) {
  return {node.translator.make_sequence(std::move(tensors))};
}

// One of the first `count` positions, counting a negative one from the sequence's end.
int64_t position(const Node& node, size_t input, int64_t count) {
  if (node.has(input)) static_cast<void>(node.scalar(input));
  const int64_t length = std::ssize(members(node));
  const int64_t given = node.has(input) ? node.constant_integers(input)[0] : count - 1;
  node.require(given >= -length && given < count && count > 0,
               "names position {} of a sequence of {}", given, length);
  return given < 0 ? given + length : given;
}

Exprs insert(Node& node) {
  Exprs all = members(node);
  all.insert(all.begin() + position(node, 2, std::ssize(all) + 1), node.input(1));
  return sequence_of(node, all);
}

Exprs erase(Node& node) {
  Exprs all = members(node);
  all.erase(all.begin() + position(node, 1, std::ssize(all)));
  return sequence_of(node, all);
}

Exprs split_to_sequence(Node& node) {
  const Expr x = node.input(0);
  const int along = node.axis(node.integer("axis", 0), x.rank());
  if (node.has(1) && node.input(1).rank() > 0)
    return sequence_of(node, cut_into(node, x, along, node.sizes(1)));
  const Dim each = node.has(1) ? node.size(1) : 1;
  node.require_at_most(1, each, "makes pieces of size {1}");
  const int64_t count =
      node.facts().simplify(ceil_div(x.size(along), each)).constant().value_or(INT64_MAX);
  node.require(count <= kMaxLength, "has to make a fixed number of pieces, and at most {}",
               kMaxLength);
  Dims sizes(count, each);
  if (count > 0) sizes.back() = x.size(along) - each * (count - 1);
  Exprs pieces = cut_into(node, x, along, sizes);
  for (Expr& piece : pieces)
    piece = node.has(1) || node.flag("keepdims", true) ? piece : index_along(piece, along, 0);
  return sequence_of(node, pieces);
}

Exprs concat_from_sequence(Node& node) {
  Exprs pieces = members(node);
  node.require(!pieces.empty(), "joins an empty sequence");
  const bool stacks = node.flag("new_axis");
  const int along = node.axis(node.integer("axis"), pieces[0].rank() + (stacks ? 1 : 0));
  for (Expr& piece : pieces)
    piece = stacks ? insert_axis(node.conform(piece, members(node)[0].shape()), along) : piece;
  return {join_pieces(node, pieces, along)};
}

constexpr OpDefinition kSequenceOps[] = {
    {"ConcatFromSequence", concat_from_sequence, 1, "axis new_axis"},
    {"OptionalGetElement", [](Node& node) { return Exprs{{node.builder, node.value(0)}}; }, 1},
    {"OptionalHasElement",
     [](Node& node) { return Exprs{full(node.builder, {}, node.has(0) ? 1 : 0, kBool)}; }, 1},
    {"SequenceAt",
     [](Node& node) { return Exprs{members(node)[position(node, 1, std::ssize(members(node)))]}; },
     2},
    {"SequenceConstruct", [](Node& node) { return sequence_of(node, node.inputs()); }, kAnyCount},
    {"SequenceEmpty", [](Node& node) { return sequence_of(node, {}); }, 0, "dtype"},
    {"SequenceErase", erase, 2},
    {"SequenceInsert", insert, 3},
    {"SequenceLength",
     [](Node& node) { return Exprs{iota(node.builder, {}, members(node).size())}; }, 1},
    {"SplitToSequence", split_to_sequence, 2, "axis keepdims"},
};

}  // namespace

OpFamily sequence_ops() { return kSequenceOps; }

}  // namespace tenon::onnx
