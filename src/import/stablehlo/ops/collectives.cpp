// The ops by which ranks talk. Ranks only exchange tensors, and generated code combines them, in
// the order of the group. So any type and region will do, and every rank gets the same bits.
// A large sum through shared memory is the exception: it reads the terms where they lie.

#include <algorithm>
#include <numeric>
#include <set>

#include "graph/ranks.h"
#include "import/stablehlo/constraints/scalar_regions.h"
#include "import/stablehlo/entry/mesh.h"
#include "import/stablehlo/ops/host_calls.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

using graph::RankGroups;

// From here on, each rank of an all_reduce combines only its share, at the price of a second
// exchange.
constexpr int64_t kLeastSharedElements = 4096;

// The rows of a matrix of ids. If `is_ragged`, they may be padded with -1.
RankGroups read_ids(const Op& op, std::string_view name, bool is_ragged = false) {
  const mlir::Attribute* given = op.attributes.find(name);
  if (given && given->kind == mlir::Attribute::Record) {
    if (op.translator.only_verifies()) op.unsupported("has groups that are known only on import");
    return groups_along_axes(op.translator.program(), *given, op.syntax);
  }
  const mlir::Attribute& table = op.attributes.get(name, mlir::Attribute::Elements);
  const std::vector<int64_t>& shape = table.type->shape;
  op.require(shape.size() == 2 && table.elements && table.elements->element().is_integer() &&
                 std::max(shape[0], shape[1]) <= graph::kMaxRanks,
             "has {} as its {}; expected a matrix of up to {} ids", *table.type, name,
             graph::kMaxRanks);
  RankGroups rows(shape[1] > 0 ? shape[0] : 0);
  for (int64_t k = 0; k < shape[0] * shape[1]; ++k) {
    const int64_t id = table.elements->at(table.is_splat ? 0 : k).to_int();
    if (id == -1 && is_ragged) continue;
    op.require(id >= 0, "has the id {} in its {}", id, name);
    rows[k / shape[1]].push_back(id);
  }
  return rows;
}

void require_distinct(const Op& op, std::vector<int64_t> ids, std::string_view role) {
  std::ranges::sort(ids);
  const auto repeat = std::ranges::adjacent_find(ids);
  if (repeat != ids.end()) op.fail("has {} twice among its {}", *repeat, role);
}

// What the ids count. Rank r * partitions + p is partition p of replica r.
enum class Ids : uint8_t { Replicas, Partitions, WholeReplicas, Ranks };

int64_t channel(const Op& op) {
  return op.attributes.has("channel_handle")
             ? op.attributes.record("channel_handle").integer("handle")
             : 0;
}

Ids ids_of_transfer(const Op& op) { return channel(op) > 0 ? Ids::Partitions : Ids::Replicas; }

Ids ids_of_combination(const Op& op) {
  if (!op.attributes.flag("use_global_device_ids"))
    return channel(op) > 0 ? Ids::WholeReplicas : Ids::Replicas;
  op.require(channel(op) > 0, "uses global device ids, which need a positive channel handle");
  return Ids::Ranks;
}

int64_t id_count(const Op& op, Ids ids) {
  const Program& program = op.translator.program();
  return ids == Ids::Ranks        ? program.ranks()
         : ids == Ids::Partitions ? program.partitions()
                                  : program.replicas();
}

RankGroups to_ranks(const Op& op, const RankGroups& rows, Ids ids) {
  if (op.translator.only_verifies()) return rows;
  const int64_t count = id_count(op, ids);
  const int64_t copies = op.translator.program().ranks() / count;
  RankGroups groups;
  for (const auto& row : rows) {
    for (int64_t copy = 0; copy < copies; ++copy) {
      if (copy == 0 || ids != Ids::WholeReplicas) groups.emplace_back();
      for (const int64_t id : row) {
        op.require(id < count, "names the id {}, and the module has only {}", id, count);
        groups.back().push_back(ids == Ids::Partitions ? copy * count + id : id * copies + copy);
      }
    }
  }
  return groups;
}

// Each rank is in one of them. An empty list stands for one group of all.
RankGroups read_groups(const Op& op, Ids ids, bool is_ragged = false) {
  RankGroups rows = read_ids(op, "replica_groups", is_ragged);
  op.require(!rows.empty() || ids != Ids::Ranks, "uses global device ids, and lists none");
  if (rows.empty()) {
    std::vector<int64_t>& all = rows.emplace_back(id_count(op, ids));
    std::iota(all.begin(), all.end(), 0);
  }
  std::vector<int64_t> listed;
  for (const auto& row : rows) listed = join(std::move(listed), row);
  require_distinct(op, listed, "replica_groups");
  const int64_t count = op.translator.only_verifies() ? std::ssize(listed) : id_count(op, ids);
  op.require(std::ssize(listed) == count && count > 0 && std::ranges::max(listed) < count,
             "has replica_groups that are not each of the ids below {}", count);
  return to_ranks(op, rows, ids);
}

// A dimension of a result as it is declared, or 0 if it is not.
int64_t declared_size(const Op& op, size_t result, int along) {
  if (result >= op.syntax.results.size()) return 0;
  const std::vector<int64_t>& shape = op.result_type(result).shape;
  return along < std::ssize(shape) ? shape[along] : 0;
}

// Groups of whole replicas span the partitions, which only an import counts. To verify the op, take
// a group with a member for each `piece` of the `whole`.
RankGroups sized_for(const Op& op, const RankGroups& groups, int64_t piece, int64_t whole) {
  if (!op.translator.only_verifies() || ids_of_combination(op) != Ids::WholeReplicas ||
      piece <= 0 || whole < piece || whole / piece > graph::kMaxRanks)
    return groups;
  std::vector<int64_t> members(whole / piece);
  std::iota(members.begin(), members.end(), 0);
  return {members};
}

Arrays for_each_operand(const Op& op, const std::function<Array(const Array&)>& image) {
  op.require(!op.operands.empty(), "has no operands");
  if (op.translator.frame().inlines_calls) op.unsupported("is within a region of scalars");
  Arrays results;
  for (const Array& x : op.operands) results.push_back(image(x));
  return results;
}

using Transfer = Value (*)(Builder&, Value, const RankGroups&);

template <typename... Others>
Array exchange(const Op& op, const auto& how, const Array& x, const Others&... others) {
  return x.map([&](Expr part) {
    return from_bytes(part.with(how(op.builder, to_bytes(part).value(), others...)),
                      part.element());
  });
}

// Whether pieces along this axis lie one after another in memory.
bool is_outermost(const Shape& shape, int along) {
  return std::all_of(shape.begin(), shape.begin() + along, [](const Dim& n) { return n == 1; });
}

Shape piece_of(const Op& op, const Array& x, int along, const RankGroups& groups) {
  const int64_t count = std::ssize(groups[0]);
  const Shape piece = replaced(x.shape, along, floor_div(x.shape[along], count));
  op.require_equal(piece[along] * count, x.shape[along],
                   "cuts a dimension of $1 into {} equal pieces", count);
  return piece;
}

// x, with its pieces along an axis one after another.
Array line_up(const Array& x, int along, const Shape& piece, const RankGroups& groups) {
  if (is_outermost(x.shape, along)) return x;
  IndexMap source = erased(identity_map(x.rank() + 1), 0);
  source[along] = source[along] + axis(0) * piece[along];
  return x.map(view, join({std::ssize(groups[0])}, piece), source);
}

// The pieces that this rank is sent, along a new first axis.
Array stack_pieces(const Op& op, const auto& how, const Array& x, const Shape& piece,
                   const RankGroups& groups) {
  return exchange(op, how, x, groups, join({std::ssize(groups[0])}, piece));
}

// The same, joined along one of their own axes.
Array join_pieces(const Op& op, const auto& how, const Array& x, const Shape& piece, int along,
                  const RankGroups& groups) {
  const Shape whole = replaced(piece, along, piece[along] * std::ssize(groups[0]));
  if (is_outermost(piece, along)) return exchange(op, how, x, groups, whole);
  return stack_pieces(op, how, x, piece, groups).map(move_axis, 0, along).map(reshape, whole);
}

Array combine_layers(const Op& op, const Combiner& combiner, const Array& given) {
  const Array stack = combiner.promote(op, {given})[0];
  Array total = stack.map(index_along, 0, 0);
  for (int64_t k = 1; k < stack.shape[0].offset(); ++k)
    total.parts =
        apply_elementwise(op, combiner.block, all_parts({total, stack.map(index_along, 0, k)}));
  return total;
}

Expr rank(const Op& op) {
  return {op.builder, own_rank(op.builder, op.translator.program().ranks())};
}

Arrays all_gather_op(Op& op) {
  const RankGroups groups = read_groups(op, ids_of_combination(op));
  size_t number = 0;
  return for_each_operand(op, [&](const Array& x) {
    const int along = op.attributes.axis("all_gather_dim", x.rank());
    op.require(x.shape[along] != 0, "gathers along a dimension of size 0");
    const int64_t piece = x.shape[along].constant().value_or(0);
    const int64_t whole = declared_size(op, number++, along);
    return join_pieces(op, graph::all_gather, x, x.shape, along,
                       sized_for(op, groups, piece, whole));
  });
}

// All ranks run one program, so each totals every group, and keeps its own.
Array reduce_uneven_groups(const Op& op, const Combiner& combiner, const Array& x,
                           const RankGroups& groups) {
  if (op.translator.only_verifies()) return combiner.promote(op, {x})[0];
  const int64_t ranks = op.translator.program().ranks();
  std::vector<int64_t> all(ranks);
  std::iota(all.begin(), all.end(), 0);
  Array own = combiner.promote(op, {x})[0];
  const Array stack = stack_pieces(op, graph::all_gather, own, x.shape, {all});
  for (const std::vector<int64_t>& group : groups) {
    if (group.size() < 2) continue;
    Expr is_member = rank(op) == group[0];
    Array total = stack.map(index_along, 0, group[0]);
    for (const int64_t member : std::span(group).subspan(1)) {
      is_member = is_member | (rank(op) == member);
      total.parts = apply_elementwise(op, combiner.block,
                                      all_parts({total, stack.map(index_along, 0, member)}));
    }
    own = total.zip(own, [&](Expr a, Expr b) { return select(is_member, a, b); });
  }
  return own;
}

bool adds_wide_floats(const Combiner& combiner, const Array& x) {
  return combiner.is(ScalarOp::Add) && combiner.elements[0] == x.element &&
         (x.element == Element(kF32) || x.element == Element(kF64));
}

Arrays all_reduce(Op& op) {
  const RankGroups groups = read_groups(op, ids_of_combination(op), /*is_ragged=*/true);
  const int64_t members = std::ssize(groups[0]);
  return for_each_operand(op, [&](const Array& x) {
    const Combiner combiner(op, computation(op), {x});
    if (std::ranges::any_of(groups, [&](auto& group) { return group.size() != members; }))
      return reduce_uneven_groups(op, combiner, x, groups);
    const Dim count = element_count(x.shape);
    if (members == 1 || count.constant().value_or(kLeastSharedElements) < kLeastSharedElements)
      return combine_layers(op, combiner, stack_pieces(op, graph::all_gather, x, x.shape, groups));
    if (op.translator.program().ranks_share_memory() && adds_wide_floats(combiner, x))
      return exchange(op, graph::shared_sum, x, groups);
    const Dim share = ceil_div(count, members);
    const auto total_of = [&](const Array& terms, const Shape& shape) {
      const Array shares = stack_pieces(op, graph::all_to_all, terms, {share}, groups);
      return exchange(op, graph::all_gather, combine_layers(op, combiner, shares), groups, shape);
    };
    if (share * members == count) return total_of(x, x.shape);
    const Array padded = pad(x.map(ravel), zeros(op.builder, x.element, {}), {share * members});
    return total_of(padded, padded.shape)
        .map(view, x.shape, {linearize(identity_map(x.rank()), x.shape)});
  });
}

Arrays reduce_scatter(Op& op) {
  const RankGroups groups = read_groups(op, ids_of_combination(op));
  return for_each_operand(op, [&](const Array& x) {
    const int along = op.attributes.axis("scatter_dimension", x.rank());
    op.require(x.shape[along] != 0, "scatters along a dimension of size 0");
    const Combiner combiner(op, computation(op), {x});
    const RankGroups sized =
        sized_for(op, groups, declared_size(op, 0, along), x.shape[along].constant().value_or(0));
    const Shape piece = piece_of(op, x, along, sized);
    const Array sent = line_up(x, along, piece, sized);
    return combine_layers(op, combiner, stack_pieces(op, graph::all_to_all, sent, piece, sized));
  });
}

Arrays all_to_all_op(Op& op) {
  const RankGroups groups = read_groups(op, ids_of_transfer(op));
  const int64_t count = op.attributes.integer_at_least("split_count", 1);
  op.require(count == std::ssize(groups[0]), "splits into {} for groups of {}", count,
             groups[0].size());
  return for_each_operand(op, [&](const Array& x) {
    const int along = op.attributes.axis("split_dimension", x.rank());
    const Shape piece = piece_of(op, x, along, groups);
    return join_pieces(op, graph::all_to_all, line_up(x, along, piece, groups), piece,
                       op.attributes.axis("concat_dimension", x.rank()), groups);
  });
}

Arrays transfer(const Op& op, const RankGroups& rows, Transfer how) {
  const RankGroups groups = to_ranks(op, rows, ids_of_transfer(op));
  return for_each_operand(op, [&](const Array& x) {
    if (groups.empty()) return zeros(op.builder, x.element, x.shape);
    if (op.translator.program().ranks() == 1) return x;
    return exchange(op, how, x, groups);
  });
}

Arrays collective_permute(Op& op) {
  const RankGroups pairs = read_ids(op, "source_target_pairs");
  std::vector<int64_t> sources, targets;
  for (const auto& pair : pairs) {
    op.require(pair.size() == 2, "has source_target_pairs of {} ids each", pair.size());
    sources.push_back(pair[0]);
    targets.push_back(pair[1]);
  }
  require_distinct(op, sources, "sources");
  require_distinct(op, targets, "targets");
  return transfer(op, pairs, graph::permute);
}

Arrays collective_broadcast(Op& op) {
  if (op.attributes.flag("has_dynamic_root")) {
    const int64_t count = std::ssize(op.operands) - 1;
    op.require(count > 0 && op.operands.back().element == kI32, "has no i32 tensor of roots");
    op.conform(op.operands.back(), {count}, "its roots");
    op.unsupported("has a dynamic root");
  }
  const RankGroups rows = read_ids(op, "replica_groups");
  std::vector<int64_t> listed;
  for (const auto& row : rows) listed = join(std::move(listed), row);
  require_distinct(op, listed, "replica_groups");
  return transfer(op, rows, graph::broadcast_from_first);
}

Arrays partition_id(Op& op) { return op.result(rank(op) % op.translator.program().partitions()); }
Arrays replica_id(Op& op) { return op.result(rank(op) / op.translator.program().partitions()); }

constexpr OpDefinition kCollectiveOps[] = {
    {"stablehlo.all_gather", all_gather_op, kVariadic, kPerRank, kVariadic},
    {"stablehlo.all_reduce", all_reduce, kVariadic, kPerRank, kVariadic, 1},
    {"stablehlo.all_to_all", all_to_all_op, kVariadic, kPerRank, kVariadic},
    {"stablehlo.collective_broadcast", collective_broadcast, kVariadic, kPerRank, kVariadic},
    {"stablehlo.collective_permute", collective_permute, 1, kPerRank},
    {"stablehlo.reduce_scatter", reduce_scatter, 1, kPerRank, 1, 1},
    {"stablehlo.partition_id", partition_id, 0, kPerRank},
    {"stablehlo.replica_id", replica_id, 0, kPerRank},
};

}  // namespace

OpFamily collective_ops() { return kCollectiveOps; }

}  // namespace tenon::stablehlo
