#include "import/stablehlo/entry/sharding.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "import/stablehlo/constraints/signature.h"
#include "import/stablehlo/entry/devices.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

using mlir::Attribute;
using mlir::Operation;

// What the uses of each value take of it.
class Demands {
 public:
  explicit Demands(const Program& program) : program_(program) {
    for (const Operation* function : program.functions()) visit(function->regions[0]);
  }

  // Nothing, if it has no use.
  std::optional<Shards> on(const mlir::Value* value) const {
    const auto found = demands_.find(value);
    return found == demands_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  void visit(const mlir::Region& region) {
    for (const Operation* op : std::views::reverse(region.operations)) {
      const bool is_manual = op->name == "sdy.manual_computation";
      std::vector<std::optional<Shards>> taken(op->operands.size(), Shards());
      if (is_manual) {
        std::ranges::copy(operand_shardings(program_, *op), taken.begin());
      } else if (op->name == "func.call") {
        const auto& parameters = program_.callee(*op)->regions[0].arguments;
        for (size_t i = 0; i < std::min(taken.size(), parameters.size()); ++i)
          taken[i] = on(parameters[i]);
      } else if (op->name == "stablehlo.get_dimension_size") {
        continue;
      }
      for (size_t i = 0; i < taken.size(); ++i) {
        if (!taken[i]) continue;
        const auto [known, is_new] = demands_.try_emplace(op->operands[i], *taken[i]);
        if (known->second != *taken[i]) known->second.reset();
      }
      for (size_t i = 0; i < op->regions.size() && !is_manual; ++i) visit(op->regions[i]);
    }
  }

  const Program& program_;
  std::unordered_map<const mlir::Value*, Shards> demands_;
};

void require_divisible(const Op& op, const Array& x, const Shards& shards) {
  for (int i = 0; shards && i < x.rank(); ++i) {
    op.require_equal(floor_div(x.shape[i], shards->counts[i]) * shards->counts[i], x.shape[i],
                     "cuts dimension {} of {} into {} shards, which $1 does not allow", i, x,
                     shards->counts[i]);
  }
}

Arrays run_region(Op& op) {
  const mlir::Region& body = op.syntax.regions[0];
  require_compatible(op, types_of(body.arguments), types_of(op.syntax.operands),
                     "the arguments of its region");
  require_compatible(op, returned_types(body), types_of(op.syntax.results),
                     "the results of its region");
  return op.translator.inline_region(body, op.operands);
}

// The shardings of the tensors among `values`, whose types within the body are `inner`.
std::vector<Shards> of_tensors(const Op& op, const std::vector<Shards>& all,
                               const std::vector<const mlir::Value*>& values, const Types& inner) {
  op.require(inner.size() == values.size(), "has a region that does not fit its shardings");
  std::vector<Shards> kept;
  for (size_t i = 0; i < values.size(); ++i) {
    op.require(inner[i]->kind == values[i]->type->kind && inner[i]->kind != mlir::Type::Tuple,
               "has {} outside its region and {} within", *values[i]->type, *inner[i]);
    if (inner[i]->kind == mlir::Type::Tensor) kept.push_back(all[i]);
  }
  return kept;
}

// Builds the body in place, as this rank's part of the work.
Arrays inline_body(Op& op, const PortShardings& shardings) {
  const mlir::Region& body = op.syntax.regions[0];
  Arrays arrays;
  for (const mlir::Type* type : types_of(body.arguments)) {
    if (type->kind != mlir::Type::Tensor) continue;
    const Array x = redistribute(op.operands[arrays.size()], shardings.arguments[arrays.size()]);
    arrays.push_back(conform_result(op, {x.element, x.parts[0].shape(), x.parts}, *type));
  }
  const Scope outer = std::exchange(op.translator.scope, Scope::Body);
  arrays = op.translator.inline_region(body, arrays);
  op.translator.scope = outer;
  for (size_t i = 0; i < arrays.size(); ++i) {
    Array& x = arrays[i];
    x.sharding = shardings.results[i];
    if (!x.sharding) continue;
    op.require_rank(x, static_cast<int>(x.sharding->counts.size()), "a result");
    for (int k = 0; k < x.rank(); ++k) x.shape[k] = x.shape[k] * x.sharding->counts[k];
    if (outer == Scope::Body) x = redistribute(x, {});
  }
  return arrays;
}

Arrays manual_computation(Op& op) {
  const Program& program = op.translator.program();
  const Operation& syntax = op.syntax;
  if (program.partitions() == 1) return run_region(op);
  if (op.translator.only_verifies()) op.unsupported("has shards that are known only on import");
  if (!program.ranks_share_memory() && op.translator.scope != Scope::Body) {
    if (const auto axis = automatic_axis(program, syntax)) {
      fail(syntax.location, "shard_map leaves the axis \"{}\" to the compiler; {}", *axis,
           kNeedsPartitioning);
    }
  }
  const mlir::Region& body = syntax.regions[0];
  const PortShardings shardings = {
      of_tensors(op, operand_shardings(program, syntax), syntax.operands, types_of(body.arguments)),
      of_tensors(op, result_shardings(program, syntax), syntax.results, returned_types(body))};
  for (size_t i = 0; i < op.operands.size(); ++i)
    require_divisible(op, op.operands[i], shardings.arguments[i]);
  return op.translator.scope == Scope::Whole ? launch_body(op, shardings)
                                             : inline_body(op, shardings);
}

// Where ranks share memory, a constraint has had its say in the shardings of the ports.
Arrays reshard(Op& op) {
  const Array x = pass_along(op)[0];
  const Program& program = op.translator.program();
  if (program.partitions() == 1 || program.ranks_share_memory() ||
      op.translator.scope == Scope::Body || op.translator.only_verifies())
    return {x};
  const Attribute& sharding = op.attributes.get("sharding", Attribute::Record);
  const Shards wanted = read_held_sharding(program, sharding, op.result_type(), op.syntax);
  require_divisible(op, x, wanted);
  return {redistribute(x, wanted)};
}

Arrays older_annotation(Op& op) {
  op.require(op.translator.program().partitions() == 1,
             "is a GSPMD annotation; export with jax_use_shardy_partitioner, the default");
  return pass_along(op);
}

Arrays ignore(Op&) { return {}; }

constexpr OpDefinition kShardingOps[] = {
    {"sdy.manual_computation", manual_computation, kVariadic, kAnyType | kShards | kPerRank,
     kVariadic, 1},
    {"sdy.named_computation", run_region, kVariadic, kAnyType | kShards, kVariadic, 1},
    {"sdy.propagation_barrier", pass_along, 1, kShards},
    {"sdy.reshard", reshard, 1, kShards},
    {"sdy.sharding_constraint", reshard, 1, kShards},
    {"sdy.sharding_group", ignore, 1, kShards, 0},
    {"@Sharding", older_annotation, 1},
    {"@SPMDFullToShardShape", older_annotation, 1},
    {"@SPMDShardToFullShape", older_annotation, 1},
    {"@LayoutConstraint", pass_along, 1, kShards},
    {"@annotate_device_placement", pass_along, 1, kShards},
    {"@xla.sdy.FuncResultSharding", pass_along, 1, kShards},
};

}  // namespace

OpFamily sharding_ops() { return kShardingOps; }

std::vector<Shards> argument_shardings(const Program& program, const Operation& function) {
  const auto& arguments = function.regions[0].arguments;
  std::vector<Shards> all(arguments.size());
  if (program.partitions() == 1) return all;
  if ((program.traits_within(function) & kPerRank) == 0) {
    fail(function.location, "@{} is for {} devices, and has no shard_map; {}",
         symbol_name(function), program.partitions(), kNeedsPartitioning);
  }
  const Demands demands(program);
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = demands.on(arguments[i]).value_or(Shards());
    const Attribute* declared = argument_attribute(function, i, "sdy.sharding");
    if (!all[i] && declared)
      all[i] = read_held_sharding(program, *declared, *arguments[i]->type, function);
    if (all[i] && all[i]->counts.size() != arguments[i]->type->shape.size()) all[i].reset();
  }
  return all;
}

Array redistribute(Array x, const Shards& wanted) {
  if (x.sharding == wanted) return x;
  for (Expr& part : x.parts) {
    if (x.sharding)
      part = part.with(join_shards(part.builder(), part.value(), *x.sharding, x.shape));
    if (wanted) part = part.with(take_own_shard(part.builder(), part.value(), *wanted));
  }
  x.sharding = wanted;
  return x;
}

}  // namespace tenon::stablehlo
