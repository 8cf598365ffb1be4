#include "import/stablehlo/entry/mesh.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "import/stablehlo/array.h"

namespace tenon::stablehlo {
namespace {

using mlir::Attribute;
using mlir::Operation;
using AxisNames = std::vector<const Attribute*>;

// The ranks, as a grid with named axes.
class Mesh {
 public:
  // That which a sharding or a list of groups has as its `mesh`.
  Mesh(const Program& program, const Attribute& owner, const Operation& user)
      : location_(user.location), partitions_(program.partitions()), replicas_(program.replicas()) {
    const Attribute* mesh = owner.fields.find("mesh");
    if (mesh && mesh->kind == Attribute::Symbol)
      mesh = program.lookup(mesh->text, "sdy.mesh", user).attributes.find("mesh");
    if (!mesh || mesh->kind != Attribute::Record || mesh->text != "sdy.mesh")
      fail(location_, "a sharding is not an #sdy.sharding of a mesh");
    for (const Attribute* axis : mesh->fields.find("axes")->items) {
      const Attribute* name = axis->fields.find("name");
      const Attribute* size = axis->fields.find("size");
      if (!name || !size || size->integer < 1 || size->integer > partitions_ / size_)
        fail(location_, "a mesh does not fit the module's {} partitions", partitions_);
      axes_.push_back({name->text, size->integer, name});
      size_ *= size->integer;
    }
    for (const Attribute* id : mesh->fields.find("device_ids")->items)
      devices_.push_back(id->integer);
  }

  // Each of a tensor's dimensions lists the axes that cut it, from major to minor.
  Shards cut(const std::vector<AxisNames>& dimensions) const {
    graph::Sharding sharding = {.shard_of_rank = std::vector<int64_t>(partitions_ * replicas_)};
    const std::vector<int64_t> devices = ordered_devices();
    std::set<std::string_view> used;
    for (const AxisNames& dimension : dimensions) {
      int64_t& count = sharding.counts.emplace_back(1);
      for (const Attribute* name : dimension) {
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

  // The names of the axes that have several devices and are not among these.
  AxisNames axes_outside(const AxisNames& names) const {
    AxisNames others;
    for (const Axis& axis : axes_) {
      if (axis.size > 1 && std::ranges::count(names, axis.name, &Attribute::text) == 0)
        others.push_back(axis.attribute);
    }
    return others;
  }

 private:
  struct Axis {
    std::string_view name;
    int64_t size;
    const Attribute* attribute;  // the name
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

bool is_open_end(const Attribute* item) { return item->kind == Attribute::Unit; }

// With `only`, no other axis cuts.
Shards read_cuts(const Program& program, const Attribute& sharding, const mlir::Type& type,
                 const Operation& user, const Attribute* only = nullptr) {
  const Mesh mesh(program, sharding, user);
  const Attribute* listed = sharding.fields.find("dimensions");
  if (!listed) return {};
  std::vector<AxisNames> dimensions;
  for (const Attribute* dimension : listed->items) {
    std::erase_if(dimensions.emplace_back(dimension->items), [&](const Attribute* name) {
      return is_open_end(name) ||
             (only && std::ranges::count(only->items, name->text, &Attribute::text) == 0);
    });
  }
  const Shards shards = mesh.cut(dimensions);
  if (shards && (type.kind != mlir::Type::Tensor || shards->counts.size() != type.shape.size()))
    fail(user.location, "a sharding of {} dimensions is given to {}", shards->counts.size(), type);
  return shards;
}

void require_reduced(const Attribute& sharding, const Operation& user) {
  if (sharding.fields.find("unreduced")) fail(user.location, "unreduced axes are not supported");
}

const Attribute& manual_axes(const Operation& shard_map) {
  return Attributes(shard_map).get("manual_axes", Attribute::Array);
}

std::vector<Shards> manual_shardings(const Program& program, const Operation& op,
                                     std::string_view name,
                                     const std::vector<const mlir::Value*>& values) {
  const auto& items = Attributes(op).get(name, Attribute::Array).items;
  if (items.size() != values.size())
    fail(op.location, "{} lists {} shardings for {} values", name, items.size(), values.size());
  std::vector<Shards> all;
  for (size_t i = 0; i < values.size(); ++i) {
    require_reduced(*items[i], op);
    all.push_back(read_cuts(program, *items[i], *values[i]->type, op, &manual_axes(op)));
  }
  return all;
}

}  // namespace

int64_t shard_count(const graph::Sharding& sharding) {
  return std::reduce(sharding.counts.begin(), sharding.counts.end(), int64_t{1}, std::multiplies());
}

Shards read_sharding(const Program& program, const Attribute& sharding, const mlir::Type& type,
                     const Operation& user) {
  return read_cuts(program, sharding, type, user);
}

Shards read_held_sharding(const Program& program, const Attribute& sharding, const mlir::Type& type,
                          const Operation& user) {
  require_reduced(sharding, user);
  return read_cuts(program, sharding, type, user);
}

bool is_open(const Attribute& sharding, size_t dimension) {
  const Attribute* listed = sharding.fields.find("dimensions");
  return listed && dimension < listed->items.size() &&
         std::ranges::any_of(listed->items[dimension]->items, is_open_end);
}

std::vector<Shards> operand_shardings(const Program& program, const Operation& shard_map) {
  return manual_shardings(program, shard_map, "in_shardings", shard_map.operands);
}

std::vector<Shards> result_shardings(const Program& program, const Operation& shard_map) {
  return manual_shardings(program, shard_map, "out_shardings", shard_map.results);
}

std::optional<std::string> automatic_axis(const Program& program, const Operation& shard_map) {
  for (const std::string_view name : {"in_shardings", "out_shardings"}) {
    for (const Attribute* sharding : Attributes(shard_map).get(name, Attribute::Array).items) {
      const AxisNames others =
          Mesh(program, *sharding, shard_map).axes_outside(manual_axes(shard_map).items);
      if (!others.empty()) return others[0]->text;
    }
  }
  return std::nullopt;
}

// As if a matrix were sharded, with a row for each group.
graph::RankGroups groups_along_axes(const Program& program, const Attribute& groups,
                                    const Operation& user) {
  const Mesh mesh(program, groups, user);
  const Attribute* axes = groups.fields.find("axes");
  if (!axes) fail(user.location, "a list of groups names no axes");
  const Shards places = mesh.cut({mesh.axes_outside(axes->items), axes->items});
  if (!places) return {{0}};
  const int64_t members = places->counts[1];
  graph::RankGroups rows(places->counts[0], std::vector<int64_t>(members));
  for (int64_t device = 0; device < program.partitions(); ++device) {
    const int64_t place = places->shard_of_rank[device];
    rows[place / members][place % members] = device;
  }
  return rows;
}

}  // namespace tenon::stablehlo
