#include "import/stablehlo/entry/devices.h"

#include <algorithm>

#include "import/stablehlo/entry/jax_functions.h"
#include "import/stablehlo/entry/sharding.h"
#include "import/stablehlo/ops/host_calls.h"
#include "runtime/abi/abi.h"

namespace tenon::stablehlo {
namespace {

using mlir::Operation;

// Whether all that it computes is within shard_maps.
bool only_passes_shards(const Program& program, const Operation& function) {
  static constexpr std::string_view kPassing[] = {"func.return", "sdy.manual_computation",
                                                  "sdy.sharding_constraint", "stablehlo.constant"};
  return std::ranges::all_of(function.regions[0].operations, [&](const Operation* op) {
    if (op->name == "func.call") return only_passes_shards(program, *program.callee(*op));
    return std::ranges::count(kPassing, op->name) > 0;
  });
}

void refuse_older_annotations(const Operation& function) {
  for (size_t i = 0; i < function.regions[0].arguments.size(); ++i) {
    if (!argument_attribute(function, i, "mhlo.sharding")) continue;
    fail(function.location, "@{} has GSPMD's annotations; turn on jax_use_shardy_partitioner",
         symbol_name(function));
  }
}

Shape one_shard(const Shape& stack, const graph::Sharding& sharding) {
  return replaced(stack, 0, floor_div(stack[0], shard_count(sharding)));
}

// Then the stack is the tensor itself.
bool cuts_only_rows(const Shards& shards) {
  return !shards || shards->counts[0] == shard_count(*shards);
}

// See kLaunchFunction.
Expr place_table(Builder& builder, const PortShardings& shardings, int64_t ranks) {
  const std::vector<Shards> ports = join(shardings.arguments, shardings.results);
  Tensor table(kI32, {std::ssize(ports), 1 + ranks});
  int64_t next = 0;
  for (size_t i = 0; i < ports.size(); ++i) {
    std::vector<bool> is_taken(ports[i] ? shard_count(*ports[i]) : 1);
    table.set(next++, Scalar::from_int(kI32, std::ssize(is_taken)));
    for (int64_t rank = 0; rank < ranks; ++rank) {
      const int64_t shard = ports[i] ? ports[i]->shard_of_rank[rank] : 0;
      table.set(next++, Scalar::from_int(kI32, is_taken[shard] ? -1 : shard));
      is_taken[shard] = i >= shardings.arguments.size();
    }
  }
  return {builder, builder.constant(std::move(table))};
}

// The body's entry is handed addresses, and takes their types on trust.
void require_fitting_body(const Op& op, const PortShardings& shardings) {
  size_t next = 0;
  for (const mlir::Value* argument : op.syntax.regions[0].arguments) {
    const mlir::Type& type = *argument->type;
    if (type.kind != mlir::Type::Tensor) continue;
    const Array& x = op.operands[next];
    const Shape shard = held_shape(x.shape, shardings.arguments[next++], Scope::Body);
    op.require(Element(type) == x.element && Shape(type.shape.begin(), type.shape.end()) == shard,
               "has {} within its region, which is no shard of {}", type, x);
  }
}

void rename_collectives(graph::Block& block) {
  const std::string_view prefix = abi::kCollectivePrefix;
  for (graph::Op& op : block.ops) {
    auto* call = std::get_if<graph::CustomCall>(&op.kind);
    if (call && call->target.starts_with(prefix))
      call->target.replace(0, prefix.size(), kJaxPrefix);
    std::ranges::for_each(op.regions, rename_collectives);
  }
}

}  // namespace

Ports unsharded_ports(const Operation& owner_of_region, Scope scope) {
  const mlir::Region& region = owner_of_region.regions[0];
  return {scope,
          {std::vector<Shards>(region.arguments.size()),
           std::vector<Shards>(region.operations.back()->operands.size())}};
}

Ports choose_ports(const Program& program, const Operation& function) {
  Ports ports = unsharded_ports(function, Scope::Rank);
  if (program.partitions() == 1) return ports;
  if (!program.ranks_share_memory()) {
    ports.shardings.arguments = argument_shardings(program, function);
    return ports;
  }
  refuse_older_annotations(function);
  const bool is_per_rank = (program.traits_within(function) & kPerRank) != 0;
  return {is_per_rank && only_passes_shards(program, function) ? Scope::Rank : Scope::Whole,
          propagate_shardings(program, function)};
}

Shape held_shape(const Shape& whole, const Shards& shards, Scope scope) {
  if (!shards) return whole;
  const Shape shard = shard_shape(whole, *shards);
  return scope == Scope::Whole ? replaced(shard, 0, shard[0] * shard_count(*shards)) : shard;
}

Array stack_shards(const Array& whole, const Shards& shards) {
  if (cuts_only_rows(shards)) return whole;
  const Shape shard = shard_shape(whole.shape, *shards);
  const Dim rows = max(shard[0], 1);
  const Index place =
      delinearize(floor_div(axis(0), rows), {shards->counts.begin(), shards->counts.end()});
  IndexMap source = replaced(identity_map(whole.rank()), 0, mod(axis(0), rows));
  for (int i = 0; i < whole.rank(); ++i) source[i] = source[i] + place[i] * shard[i];
  return whole.map(view, held_shape(whole.shape, shards, Scope::Whole), source);
}

Array unstack_shards(const Array& stack, const Shards& shards) {
  if (cuts_only_rows(shards)) return stack;
  const Shape shard = one_shard(stack.shape, *shards);
  Shape whole;
  Index place, source;
  for (int i = 0; i < stack.rank(); ++i) {
    const bool is_cut = shards->counts[i] > 1;
    whole.push_back(shard[i] * shards->counts[i]);
    place.push_back(is_cut ? floor_div(axis(i), max(shard[i], 1)) : 0);
    source.push_back(is_cut ? mod(axis(i), max(shard[i], 1)) : axis(i));
  }
  source[0] =
      source[0] + linearize(place, {shards->counts.begin(), shards->counts.end()}) * shard[0];
  return stack.map(view, whole, source);
}

Arrays launch_body(Op& op, const PortShardings& shardings) {
  const Program& program = op.translator.program();
  require_fitting_body(op, shardings);
  std::vector<const Operation*>& launched = op.translator.launched;
  if (std::ranges::count(launched, &op.syntax) == 0) launched.push_back(&op.syntax);
  const int64_t entry = 1 + (std::ranges::find(launched, &op.syntax) - launched.begin());

  Arrays operands = op.result(place_table(op.builder, shardings, program.ranks()));
  for (size_t i = 0; i < op.operands.size(); ++i)
    operands.push_back(stack_shards(op.operands[i], shardings.arguments[i]));
  Arrays results = declared_arrays(op);
  for (size_t i = 0; i < results.size(); ++i)
    results[i].shape = held_shape(results[i].shape, shardings.results[i], Scope::Whole);
  const bool has_side_effects =
      program.has_side_effects() && (program.traits_within(op.syntax) & kWritesState);
  results = call_host(
      op, {.target = kLaunchFunction, .attributes = {entry}, .has_side_effects = has_side_effects},
      operands, results);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = unstack_shards(results[i], shardings.results[i]);
  return results;
}

void exchange_through_memory(graph::Module& module) {
  for (graph::Function& function : module.functions) rename_collectives(function.body);
}

}  // namespace tenon::stablehlo
