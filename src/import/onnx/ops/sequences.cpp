// Sequences and optionals.
#include "import/onnx/data_checks.h"
#include "import/onnx/ops/indexing.h"
#include "import/onnx/ops/slices.h"
#include "import/onnx/ops/stacks.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// Each member of a list is a tensor of its own, with ops of its own.
constexpr int64_t kLongestList = 1024;

Exprs sequence_of(const Node& node, Sequence sequence) {
  return {node.translator.make_sequence(std::move(sequence))};
}

// One of the first `count` positions, counting a negative one from the sequence's end.
Dim sequence_position(const Node& node, size_t input, const Dim& count) {
  const Dim length = node.sequence(0).length();
  const Dim given = node.has(input) ? node.size(input) : count - 1;
  for (const Dim& room : {given + length, count - 1 - given, count - 1})
    node.require_nonnegative(room, given, length, "names position {0} of a sequence of {1}");
  return from_start(node.facts(), given, length);
}

// With `added` in the place of `count` members.
Exprs spliced(const Node& node, const Dim& position, int64_t count, const Exprs& added) {
  const Sequence& sequence = node.sequence(0);
  if (sequence.list && position.is_constant()) {
    Exprs list = *sequence.list;
    const auto start = list.begin() + position.offset();
    list.insert(list.erase(start, start + count), added.begin(), added.end());
    return sequence_of(node, {list});
  }
  if (sequence.length() == 0) return sequence_of(node, {added});
  const Stack all = stack_of(node, sequence);
  std::vector<Stack> parts = {part_of(all, 0, position)};
  if (!added.empty()) parts.push_back(stack_of(node, added));
  if (const Dim rest = position + count; rest != all.length())
    parts.push_back(part_of(all, rest, all.length() - rest));
  return sequence_of(node, {.stack = joined(node, parts)});
}

Exprs insert(Node& node) {
  const Sequence* given = node.translator.sequence(node.value(0));
  if (given && given->appended_to && !node.has(2))
    return sequence_of(node, {join(*given->list, {node.input(1)}), {}, given->appended_to});
  const Dim position = sequence_position(node, 2, node.sequence(0).length() + 1);
  return spliced(node, position, 0, {node.input(1)});
}

Exprs erase(Node& node) {
  return spliced(node, sequence_position(node, 1, node.sequence(0).length()), 1, {});
}

Exprs sequence_at(Node& node) {
  const Sequence& sequence = node.sequence(0);
  const Expr given = node.scalar(1);
  if (sequence.list && node.translator.known_sizes(node, given) && node.size(1).is_constant())
    return {(*sequence.list)[sequence_position(node, 1, sequence.length()).offset()]};
  const Expr position = checked_positions(node, given.to(kI64), sequence.length());
  return {member_of(node, stack_of(node, sequence), position)};
}

// The last may be shorter.
Stack equal_pieces(const Node& node, Expr x, int along, const Dim& each) {
  const Dim count = node.facts().simplify(ceil_div(x.size(along), each));
  const Expr padded = pad(x, 0, replaced(x.shape(), along, count * each));
  const Shape shape = inserted(replaced(x.shape(), along, each), along, count);
  Stack pieces = Stack::even(move_axis(reshape(padded, shape), along, 0));
  if (!node.facts().proves_equal(count * each, x.size(along)))
    pieces.sizes[along] = iota(node.builder, {count}, min(each, x.size(along) - each * axis(0)));
  return pieces;
}

Stack listed_pieces(const Node& node, Expr x, int along, Expr sizes) {
  require_all_within(node, sizes, 0, x.size(along) + 1,
                     "makes a piece of size {}; expected less than {}");
  require_all(node, reduce(ScalarOp::Add, sizes, {0}) == number(sizes, x.size(along)),
              "makes pieces that do not add up to its axis");
  const Expr largest = maximum(reduce(ScalarOp::Maximum, sizes, {0}), 0);
  const Shape places = {sizes.size(0), node.translator.sizes_of(node, largest, "member")[0]};
  node.require_at_most(0, places[1], "makes a piece of size {1}");
  node.require_at_most(places[1], x.size(along), "makes a piece of {0} elements of {1}");
  const Expr starts = running_total(ScalarOp::Add, sizes, 0) - sizes;
  const Expr positions = broadcast(starts, places, {0}) + iota(node.builder, places, axis(1));
  Stack pieces = Stack::even(move_axis(take(x, along, positions), along, 0));
  pieces.sizes[along] = sizes;
  return pieces;
}

Exprs split_to_sequence(Node& node) {
  const Expr x = node.input(0);
  const int along = node.axis(node.integer("axis", 0), x.rank());
  if (node.has(1) && node.input(1).rank() > 0) {
    const bool is_list = node.translator.known_elements(node, node.input(1)) ||
                         node.translator.known_constant(node, node.input(1));
    if (is_list) return sequence_of(node, {cut_into(node, x, along, node.sizes(1))});
    return sequence_of(node, {.stack = listed_pieces(node, x, along, node.input(1, 1).to(kI64))});
  }
  const Dim each = node.has(1) ? node.size(1) : 1;
  node.require_at_most(1, each, "makes pieces of size {1}");
  // ONNX says that a size overrides keepdims, but PyTorch's unbind counts on ONNX Runtime's way.
  const bool keeps_axis = each != 1 || node.flag("keepdims", true);
  Sequence pieces = {.stack = equal_pieces(node, x, along, each)};
  if (!keeps_axis) pieces.stack = Stack::even(move_axis(x, along, 0));

  const int64_t count = pieces.length().constant().value_or(INT64_MAX);
  if (count > kLongestList) return sequence_of(node, pieces);
  Dims sizes(count, each);
  if (count > 0) sizes.back() = x.size(along) - each * (count - 1);
  pieces.list = cut_into(node, x, along, sizes);
  for (Expr& piece : *pieces.list) piece = keeps_axis ? piece : index_along(piece, along, 0);
  return sequence_of(node, pieces);
}

Exprs concat_from_sequence(Node& node) {
  const Sequence& sequence = node.sequence(0);
  node.require_at_most(1, sequence.length(), "joins an empty sequence");
  const bool stacks = node.flag("new_axis");
  const int rank = sequence.list ? sequence.list->at(0).rank() : sequence.stack->layers.rank() - 1;
  const int along = node.axis(node.integer("axis"), rank + (stacks ? 1 : 0));
  if (!sequence.list) {
    return {stacks ? move_axis(even_layers(node, *sequence.stack), 0, along)
                   : concatenated(node, *sequence.stack, along)};
  }
  Exprs pieces = *sequence.list;
  for (Expr& piece : pieces)
    piece = stacks ? insert_axis(node.conform(piece, sequence.list->at(0).shape()), along) : piece;
  return {join_pieces(node, pieces, along)};
}

// An optional that has a value is that value. One that has none is an input that was left out, or
// else containers.h has given it a flag.
Exprs optional_value(Node& node) {
  node.require(node.has(0), "takes the value of an optional that has none");
  if (node.has(1))
    node.require_in_call(node.scalar(1), "takes the value of an optional that has none");
  return {{node.builder, node.value(0)}};
}

constexpr OpDefinition kSequenceOps[] = {
    {"ConcatFromSequence", concat_from_sequence, 1, "axis new_axis"},
    {"Optional", optional_value, 1, "type"},
    {"OptionalGetElement", optional_value, 2},
    {"OptionalHasElement",
     [](Node& node) { return Exprs{full(node.builder, {}, node.has(0) ? 1 : 0, kBool)}; }, 1},
    {"SequenceAt", sequence_at, 2},
    {"SequenceConstruct", [](Node& node) { return sequence_of(node, {node.inputs()}); }, kAnyCount},
    {"SequenceEmpty", [](Node& node) { return sequence_of(node, {Exprs()}); }, 0, "dtype"},
    {"SequenceErase", erase, 2},
    {"SequenceInsert", insert, 3},
    {"SequenceLength",
     [](Node& node) { return Exprs{iota(node.builder, {}, node.sequence(0).length())}; }, 1},
    {"SplitToSequence", split_to_sequence, 2, "axis keepdims"},
};

}  // namespace

OpFamily sequence_ops() { return kSequenceOps; }

}  // namespace tenon::onnx
