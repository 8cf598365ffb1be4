#include "import/stablehlo/entry/sharding.h"

#include <algorithm>
#include <numeric>
#include <set>

#include <ranges>
#include "graph/ranks.h"
#include "import/stablehlo/constraints/signature.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

using mlir::Attribute;
using mlir::Operation;
using Shards = std::optional<graph::Sharding>;  // none if every rank has the whole

// The ranks, as a grid with named axes.
class Mesh {
 public:
  Mesh(const Program& program, const Attribute& sharding, const Operation& user)
      : location_(user.location), partitions_(program.partitions()), replicas_(program.replicas()) {
    const Attribute* mesh = sharding.fields.find("mesh");
    if (mesh && mesh->kind == Attribute::Symbol)
      mesh = program.lookup(mesh->text, "sdy.mesh", user).attributes.find("mesh");
    if (!mesh || mesh->kind != Attribute::Record || mesh->text != "sdy.mesh")
      fail(location_, "a sharding is not an #sdy.sharding of a mesh");
    for (const Attribute* axis : mesh->fields.find("axes")->items) {
      const Attribute* name = axis->fields.find("name");
      const Attribute* size = axis->fields.find("size");
      if (!name || !size || size->integer < 1 || size->integer > partitions_ / size_)
        fail(location_, "a mesh does not fit the module's {} partitions", partitions_);
      axes_.push_back({name->text, size->integer});
      size_ *= size->integer;
    }
    for (const Attribute* id : mesh->fields.find("device_ids")->items)
      devices_.push_back(id->integer);
  }

  // `dimensions` lists, for each of a tensor's, the axes that cut it, from major to minor.
  Shards cut(const std::vector<const Attribute*>& dimensions) const {
    graph::Sharding sharding = {.shard_of_rank = std::vector<int64_t>(partitions_ * replicas_)};
    const std::vector<int64_t> devices = ordered_devices();
    std::set<std::string_view> used;
    for (const Attribute* dimension : dimensions) {
      int64_t& count = sharding.counts.emplace_back(1);
      for (const Attribute* name : dimension->items) {
        const auto axis = std::ranges::find(axes_, name->text, &Axis::name);
        if (name->kind != Attribute::String)
          fail(location_, "parts of mesh axes are not supported");
        if (axis == axes_.end() || !used.insert(axis->name).second)
          fail(location_, "a sharding repeats the axis \"{}\", or its mesh lacks it", name->text);
        int64_t stride = 1;
        for (auto minor = axis + 1; minor != axes_.end(); ++minor) stride *= minor->size;
        count *= axis->size;
        for (int64_t k = 0; k < partitions_ * replicas_; ++k) {
          const int64_t place = k % partitions_;
          int64_t& shard = sharding.shard_of_rank[k - place + devices[place]];
          shard = shard * axis->size + place / stride % axis->size;
        }
      }
    }
    const bool is_whole = std::ranges::all_of(sharding.counts, [](int64_t n) { return n == 1; });
    if (!is_whole && size_ != partitions_)
      fail(location_, "a mesh of {} devices is not all of the {} partitions", size_, partitions_);
    return is_whole ? Shards() : sharding;
  }

  // The first axis that has several devices and is not among the names.
  std::optional<std::string> axis_outside(const Attribute& names) const {
    for (const auto& [name, size] : axes_) {
      if (size > 1 && std::ranges::count(names.items, name, &Attribute::text) == 0) return name;
    }
    return std::nullopt;
  }

 private:
  struct Axis {
    std::string name;
    int64_t size;
  };

  std::vector<int64_t> ordered_devices() const {
    std::vector<int64_t> all(partitions_);
    std::iota(all.begin(), all.end(), 0);
    if (devices_.empty() || axes_.empty()) return all;
    if (!std::ranges::is_permutation(devices_, all))
      fail(location_, "the device_ids of a mesh are not each of the {} partitions", partitions_);
    return devices_;
  }

  Location location_;
  int64_t partitions_, replicas_;
  int64_t size_ = 1;
  std::vector<Axis> axes_;
  std::vector<int64_t> devices_;
};

Shards read_sharding(const Program& program, const Attribute& sharding, const mlir::Type& type,
                     const Operation& user) {
  const Mesh mesh(program, sharding, user);
  const Attribute* dimensions = sharding.fields.find("dimensions");
  if (sharding.fields.find("unreduced")) fail(user.location, "unreduced axes are not supported");
  const Shards shards = dimensions ? mesh.cut(dimensions->items) : Shards();
  if (shards && (type.kind != mlir::Type::Tensor || shards->counts.size() != type.shape.size()))
    fail(user.location, "a sharding of {} dimensions is given to {}", shards->counts.size(), type);
  return shards;
}

// Of an op's operands or results.
std::vector<Shards> read_shardings(const Program& program, const Operation& op,
                                   std::string_view name,
                                   const std::vector<const mlir::Value*>& values) {
  const auto& items = Attributes(op).get(name, Attribute::Array).items;
  if (items.size() != values.size())
    fail(op.location, "{} lists {} shardings for {} values", name, items.size(), values.size());
  std::vector<Shards> all;
  for (size_t i = 0; i < values.size(); ++i) {
    const Mesh mesh(program, *items[i], op);
    if (const auto axis = mesh.axis_outside(Attributes(op).get("manual_axes", Attribute::Array))) {
      fail(op.location, "shard_map leaves the axis \"{}\" to the compiler; {}", *axis,
           kNeedsPartitioning);
    }
    all.push_back(read_sharding(program, *items[i], *values[i]->type, op));
  }
  return all;
}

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
        std::ranges::copy(read_shardings(program_, *op, "in_shardings", op->operands),
                          taken.begin());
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

Array redistribute(const Op& op, Array x, const Shards& wanted) {
  if (x.sharding == wanted) return x;
  x = make_whole(std::move(x));
  if (!wanted) return x;
  const Shape shard = shard_shape(x.shape, *wanted);
  for (int i = 0; i < x.rank(); ++i) {
    op.require_equal(shard[i] * wanted->counts[i], x.shape[i],
                     "cuts dimension {} of {} into {} shards, which $1 does not allow", i, x,
                     wanted->counts[i]);
  }
  for (Expr& part : x.parts) part = part.with(take_own_shard(op.builder, part.value(), *wanted));
  x.sharding = wanted;
  return x;
}

// Within a body, and on one device, there is nothing to cut.
bool may_shard(const Op& op) {
  return op.translator.program().partitions() > 1 && !op.translator.is_within_shard_map;
}

Arrays run_region(Op& op) {
  const mlir::Region& body = op.syntax.regions[0];
  require_compatible(op, types_of(body.arguments), types_of(op.syntax.operands),
                     "the arguments of its region");
  require_compatible(op, returned_types(body), types_of(op.syntax.results),
                     "the results of its region");
  return op.translator.inline_region(body, op.operands);
}

// The tensors among `values`, with their types within the body and their shardings.
void for_each_tensor(const Op& op, std::string_view name,
                     const std::vector<const mlir::Value*>& values, const Types& inner,
                     const std::function<void(size_t, const mlir::Type&, const Shards&)>& visit) {
  const std::vector<Shards> all = read_shardings(op.translator.program(), op.syntax, name, values);
  op.require(inner.size() == values.size(), "has a region that does not fit its {}", name);
  for (size_t i = 0, tensor = 0; i < values.size(); ++i) {
    op.require(inner[i]->kind == values[i]->type->kind && inner[i]->kind != mlir::Type::Tuple,
               "has {} outside its region and {} within", *values[i]->type, *inner[i]);
    if (inner[i]->kind == mlir::Type::Tensor) visit(tensor++, *inner[i], all[i]);
  }
}

Arrays manual_computation(Op& op) {
  Translator& translator = op.translator;
  if (!may_shard(op)) return run_region(op);
  if (translator.only_verifies()) op.unsupported("has shards that are known only on import");
  const mlir::Region& body = op.syntax.regions[0];
  Arrays arrays = op.operands;
  for_each_tensor(op, "in_shardings", op.syntax.operands, types_of(body.arguments),
                  [&](size_t i, const mlir::Type& type, const Shards& shards) {
                    const Array x = redistribute(op, arrays[i], shards);
                    const Array shard = {x.element, x.parts[0].shape(), x.parts};
                    arrays[i] = conform_result(op, shard, type);
                  });
  translator.is_within_shard_map = true;
  arrays = translator.inline_region(body, arrays);
  translator.is_within_shard_map = false;
  for_each_tensor(op, "out_shardings", op.syntax.results, returned_types(body),
                  [&](size_t i, const mlir::Type&, const Shards& shards) {
                    Array& x = arrays[i];
                    if (!shards) return;
                    op.require_rank(x, static_cast<int>(shards->counts.size()), "a result");
                    for (int k = 0; k < x.rank(); ++k) x.shape[k] = x.shape[k] * shards->counts[k];
                    x.sharding = shards;
                  });
  return arrays;
}

Arrays reshard(Op& op) {
  const Array x = pass_along(op)[0];
  if (!may_shard(op) || op.translator.only_verifies()) return {x};
  const Attribute& sharding = op.attributes.get("sharding", Attribute::Record);
  return {redistribute(
      op, x, read_sharding(op.translator.program(), sharding, op.result_type(), op.syntax))};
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
      all[i] = read_sharding(program, *declared, *arguments[i]->type, function);
    if (all[i] && all[i]->counts.size() != arguments[i]->type->shape.size()) all[i].reset();
  }
  return all;
}

Array make_whole(Array x) {
  if (!x.sharding) return x;
  for (Expr& part : x.parts)
    part = part.with(join_shards(part.builder(), part.value(), *x.sharding, x.shape));
  x.sharding.reset();
  return x;
}

}  // namespace tenon::stablehlo
