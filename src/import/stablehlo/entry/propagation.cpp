// Each op ties some dimensions of its tensors together, and cuts spread along the ties until
// nothing changes. They decide only where results lie, so an op without a rule costs no work.
#include "import/stablehlo/entry/propagation.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <map>
#include <ranges>

#include "import/stablehlo/array.h"

namespace tenon::stablehlo {
namespace {

using mlir::Attribute;
using mlir::Operation;

// Each call is followed anew. Past this many tensors, calls are multiplying without end.
constexpr size_t kMostTensors = 1'000'000;

// How one dimension is divided. If it is not, it has no positions.
struct Cut {
  int64_t count = 1;
  std::vector<int64_t> position_of_rank;
};

graph::Sharding combine(const std::vector<Cut>& cuts, int64_t ranks) {
  graph::Sharding sharding = {.shard_of_rank = std::vector<int64_t>(ranks)};
  for (const auto& [count, positions] : cuts) {
    sharding.counts.push_back(count);
    for (size_t rank = 0; rank < positions.size(); ++rank)
      sharding.shard_of_rank[rank] = sharding.shard_of_rank[rank] * count + positions[rank];
  }
  return sharding;
}

// False if two cuts share an axis of the mesh, so that some shards have no rank.
bool is_even(const graph::Sharding& sharding) {
  std::vector<int64_t> holders(shard_count(sharding));
  for (const int64_t shard : sharding.shard_of_rank) ++holders[shard];
  return std::ranges::min(holders) == std::ranges::max(holders);
}

class Propagation {
 public:
  Propagation(const Program& program, const Operation& function) : program_(program) {
    const mlir::Region& body = function.regions[0];
    std::vector<Tensor*> arguments, results;
    for (const mlir::Value* argument : body.arguments) {
      const Attribute* declared = argument_attribute(function, arguments.size(), "sdy.sharding");
      arguments.push_back(tensors_[argument] = port(*argument->type, declared, function));
    }
    for (const mlir::Value* result : visit(body)) {
      const Attribute* declared = result_attribute(function, results.size(), "sdy.sharding");
      results.push_back(port(*result->type, declared, function));
      tie_all(results.back(), tensors_.at(result));
    }
    while (spread(ties_) + spread(std::views::reverse(ties_)) > 0) continue;
    for (const Tensor* x : arguments) ports.arguments.push_back(shards_of(*x));
    for (const Tensor* x : results) ports.results.push_back(shards_of(*x));
  }

  PortShardings ports;

 private:
  struct Tensor {
    const std::vector<int64_t>& shape;
    std::vector<Cut> cuts;
    std::vector<bool> is_open;

    int64_t rank() const { return std::ssize(shape); }
  };
  struct Dimension {
    Tensor* tensor;
    int64_t number;
  };
  using Tie = std::pair<Dimension, Dimension>;
  using Rule = void (Propagation::*)(const Operation&);

  Tensor* add(const mlir::Type& type) {
    const size_t rank = type.shape.size();
    return &all_.emplace_back(Tensor{type.shape, std::vector<Cut>(rank), std::vector(rank, true)});
  }

  Tensor* add(const mlir::Type& type, const Attribute& sharding, const Shards& shards) {
    Tensor* x = add(type);
    for (int64_t i = x->rank() - 1, stride = 1; i >= 0; --i) {
      const int64_t count = shards ? shards->counts[i] : 1;
      x->is_open[i] = count == 1 && is_open(sharding, i);
      if (count == 1) continue;
      x->cuts[i].count = count;
      for (const int64_t shard : shards->shard_of_rank)
        x->cuts[i].position_of_rank.push_back(shard / stride % count);
      stride *= count;
    }
    return x;
  }

  Tensor* port(const mlir::Type& type, const Attribute* declared, const Operation& function) {
    if (!declared) return add(type);
    Tensor* x = add(type, *declared, read_held_sharding(program_, *declared, type, function));
    for (int64_t i = 0; i < x->rank(); ++i) {
      if (x->shape[i] % x->cuts[i].count == 0) continue;
      fail(function.location, "dimension {} of {} cannot be cut into {} equal shards", i, type,
           x->cuts[i].count);
    }
    return x;
  }

  Tensor* constrained(const mlir::Value* value, const Attribute& sharding, const Operation& op) {
    return add(*value->type, sharding, read_sharding(program_, sharding, *value->type, op));
  }

  Shards shards_of(const Tensor& x) const {
    const graph::Sharding sharding = combine(x.cuts, program_.ranks());
    return shard_count(sharding) > 1 ? Shards(sharding) : Shards();
  }

  // Returns what the region does.
  const std::vector<const mlir::Value*>& visit(const mlir::Region& region) {
    static const std::map<std::string_view, Rule> kRules = {
        {"sdy.manual_computation", &Propagation::shard_map},
        {"sdy.reshard", &Propagation::constraint},
        {"sdy.sharding_constraint", &Propagation::constraint},
        {"stablehlo.broadcast_in_dim", &Propagation::broadcast},
        {"stablehlo.case", &Propagation::branches},
        {"stablehlo.concatenate", &Propagation::resizing},
        {"stablehlo.convolution", &Propagation::convolution},
        {"stablehlo.custom_call", &Propagation::custom_call},
        {"stablehlo.dot_general", &Propagation::dot},
        {"stablehlo.gather", &Propagation::gather},
        {"stablehlo.if", &Propagation::branches},
        {"stablehlo.optimization_barrier", &Propagation::pairwise},
        {"stablehlo.pad", &Propagation::resizing},
        {"stablehlo.reduce", &Propagation::reduce},
        {"stablehlo.reduce_window", &Propagation::resizing},
        {"stablehlo.reshape", &Propagation::reshape},
        {"stablehlo.transpose", &Propagation::transpose},
        {"stablehlo.while", &Propagation::loop}};
    if (region.operations.empty()) fail({}, "a region has no ops");
    for (const Operation* op : region.operations) {
      for (const mlir::Value* value : op->results) tensors_[value] = add(*value->type);
      if (const auto rule = kRules.find(op->name); rule != kRules.end()) {
        (this->*rule->second)(*op);
      } else {
        program_.callee(*op) ? call(*op) : elementwise(*op);
      }
    }
    return region.operations.back()->operands;
  }

  // The importer has yet to check the op, so a tensor that it lacks is one of no dimensions.
  Tensor* at(const std::vector<const mlir::Value*>& values, size_t number) {
    static const mlir::Type kNothing;
    return number < values.size() ? tensors_.at(values[number]) : add(kNothing);
  }
  Tensor* operand(const Operation& op, size_t number = 0) { return at(op.operands, number); }
  Tensor* result(const Operation& op, size_t number = 0) { return at(op.results, number); }

  void tie(Tensor* a, int64_t i, Tensor* b, int64_t k) {
    if (i >= 0 && i < a->rank() && k >= 0 && k < b->rank()) ties_.push_back({{a, i}, {b, k}});
  }

  void tie_all(Tensor* a, Tensor* b) {
    for (int64_t i = 0; a->rank() == b->rank() && i < a->rank(); ++i) {
      if (a->shape[i] == b->shape[i]) tie(a, i, b, i);
    }
  }

  // Ties the dimensions of x that are not `dropped` to those of y from `first` on.
  int64_t tie_others(Tensor* x, const std::vector<int64_t>& dropped, Tensor* y, int64_t first) {
    for (int64_t i = 0; i < x->rank(); ++i) {
      if (std::ranges::count(dropped, i) == 0) tie(x, i, y, first++);
    }
    return first;
  }

  void elementwise(const Operation& op) {
    for (const mlir::Value* from : op.operands) {
      for (const mlir::Value* to : op.results) tie_all(tensors_.at(from), tensors_.at(to));
    }
  }

  void pairwise(const Operation& op) {
    for (size_t i = 0; i < op.results.size(); ++i) tie_all(operand(op, i), result(op, i));
  }

  void resizing(const Operation& op) {
    for (const mlir::Value* from : op.operands) tie_others(tensors_.at(from), {}, result(op), 0);
  }

  void broadcast(const Operation& op) {
    const std::vector<int64_t> places = Attributes(op).integers("broadcast_dimensions");
    for (int64_t i = 0; i < std::ssize(places); ++i) tie(operand(op), i, result(op), places[i]);
  }

  void transpose(const Operation& op) {
    const std::vector<int64_t> sources = Attributes(op).integers("permutation");
    for (int64_t i = 0; i < std::ssize(sources); ++i) tie(operand(op), sources[i], result(op), i);
  }

  // Two dimensions are cut alike if as many elements are above each.
  void reshape(const Operation& op) {
    const auto dimensions_by_place = [](const Tensor* x) {
      std::map<uint64_t, int64_t> found;
      for (uint64_t i = 0, above = 1; i < x->shape.size(); above *= x->shape[i++]) found[above] = i;
      return found;
    };
    const auto targets = dimensions_by_place(result(op));
    for (const auto [above, i] : dimensions_by_place(operand(op))) {
      if (targets.contains(above)) tie(operand(op), i, result(op), targets.at(above));
    }
  }

  void reduce(const Operation& op) {
    const std::vector<int64_t> reduced = Attributes(op).integers("dimensions");
    for (size_t i = 0; i < op.results.size(); ++i) {
      tie_all(operand(op, i), operand(op));
      tie_others(operand(op, i), reduced, result(op, i), 0);
    }
  }

  void dot(const Operation& op) {
    const Attributes numbers = Attributes(op).record("dot_dimension_numbers");
    int64_t next = std::ssize(numbers.integers("lhs_batching_dimensions"));
    for (const int side : {0, 1}) {
      const std::string name = side == 0 ? "lhs" : "rhs";
      const std::vector<int64_t> batch = numbers.integers(name + "_batching_dimensions");
      for (int64_t i = 0; i < std::ssize(batch); ++i)
        tie(operand(op, side), batch[i], result(op), i);
      const std::vector<int64_t> summed = numbers.integers(name + "_contracting_dimensions");
      next = tie_others(operand(op, side), join(batch, summed), result(op), next);
    }
  }

  void convolution(const Operation& op) {
    const Attributes numbers = Attributes(op).record("dimension_numbers");
    tie(operand(op, 0), numbers.integer("input_batch_dimension"), result(op),
        numbers.integer("output_batch_dimension"));
    tie(operand(op, 1), numbers.integer("kernel_output_feature_dimension"), result(op),
        numbers.integer("output_feature_dimension"));
  }

  void gather(const Operation& op) {
    const Attributes numbers = Attributes(op).record("dimension_numbers");
    const std::vector<int64_t> offsets = numbers.integers("offset_dims");
    const std::vector<int64_t> dropped =
        join(numbers.integers("collapsed_slice_dims"), numbers.integers("operand_batching_dims"));
    tie_others(result(op), offsets, operand(op, 1), 0);
    auto offset = offsets.begin();
    for (int64_t i = 0; i < operand(op)->rank() && offset != offsets.end(); ++i) {
      if (std::ranges::count(dropped, i) == 0) tie(operand(op), i, result(op), *offset++);
    }
  }

  // JAX says how many leading dimensions are a batch, as of the matrices that go to LAPACK.
  void custom_call(const Operation& op) {
    const Attribute* count =
        Attributes(op).nested("mhlo.frontend_attributes").find("num_batch_dims");
    if (count == nullptr) return elementwise(op);
    int64_t batch = 0;
    std::from_chars(count->text.data(), count->text.data() + count->text.size(), batch);
    for (const mlir::Value* value : join(op.operands, op.results)) {
      for (int64_t i = 0; i < std::min(batch, operand(op)->rank()); ++i)
        tie(operand(op), i, tensors_.at(value), i);
    }
  }

  void constraint(const Operation& op) {
    for (const mlir::Value* value : op.results)
      tensors_[value] = constrained(value, Attributes(op).get("sharding", Attribute::Record), op);
    pairwise(op);
  }

  void shard_map(const Operation& op) {
    const auto& taken = Attributes(op).get("in_shardings", Attribute::Array).items;
    const auto& given = Attributes(op).get("out_shardings", Attribute::Array).items;
    for (size_t i = 0; i < std::min(taken.size(), op.operands.size()); ++i)
      tie_all(operand(op, i), constrained(op.operands[i], *taken[i], op));
    for (size_t i = 0; i < std::min(given.size(), op.results.size()); ++i)
      tensors_[op.results[i]] = constrained(op.results[i], *given[i], op);
  }

  // Ties what the region returns to the op's results.
  void enter(const Operation& op, const mlir::Region& region,
             const std::vector<const mlir::Value*>& arguments) {
    for (size_t i = 0; i < region.arguments.size(); ++i)
      tensors_[region.arguments[i]] = at(arguments, i);
    const auto& returned = visit(region);
    for (size_t i = 0; i < returned.size(); ++i) tie_all(at(returned, i), result(op, i));
  }

  void call(const Operation& op) {
    if (all_.size() < kMostTensors) enter(op, program_.callee(op)->regions[0], op.operands);
  }

  void branches(const Operation& op) {
    for (const mlir::Region& region : op.regions) enter(op, region, {});
  }

  void loop(const Operation& op) {
    pairwise(op);
    if (op.regions.size() == 2) enter(op, op.regions[1], op.results);
  }

  bool pass(const Dimension& from, const Dimension& to) const {
    const Cut& cut = from.tensor->cuts[from.number];
    Tensor& x = *to.tensor;
    const int64_t size = x.shape[to.number];
    if (cut.count == 1 || !x.is_open[to.number] || size <= 0 || size % cut.count != 0) return false;
    x.cuts[to.number] = cut;
    const bool fits = is_even(combine(x.cuts, program_.ranks()));
    if (!fits) x.cuts[to.number] = {};
    x.is_open[to.number] = !fits;
    return fits;
  }

  // Returns how many dimensions it has cut.
  int64_t spread(const auto& ties) const {
    return std::ranges::count_if(ties, [&](const Tie& tie) {
      return pass(tie.first, tie.second) || pass(tie.second, tie.first);
    });
  }

  const Program& program_;
  std::deque<Tensor> all_;
  std::unordered_map<const mlir::Value*, Tensor*> tensors_;  // in the latest call of their function
  std::vector<Tie> ties_;
};

}  // namespace

PortShardings propagate_shardings(const Program& program, const Operation& function) {
  return Propagation(program, function).ports;
}

}  // namespace tenon::stablehlo
