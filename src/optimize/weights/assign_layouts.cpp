#include "optimize/weights/assign_layouts.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "graph/analysis.h"
#include "graph/indexing.h"
#include "optimize/weights/weight_reads.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Padding may add this share to a weight, or this many bytes, whichever is more.
constexpr double kMaxPaddingShare = 0.25;
constexpr double kNegligiblePadding = 65536;

// Further floats are read from memory, so that kernels which differ only in them are one kernel.
constexpr size_t kMaxImmediates = 128;

// Folding may leave a tensor in an Attention's region, which is inside a kernel.
void lift_tensors_out_of_attention(Block& block) {
  for (Op& op : std::exchange(block.ops, {})) {
    if (op.is<Attention>()) {
      for (Op& inner : std::exchange(op.regions[0].ops, {})) {
        const auto* constant = inner.as<Constant>();
        const bool is_tensor = constant && !constant->tensor->shape().empty();
        (is_tensor ? block : op.regions[0]).ops.push_back(std::move(inner));
      }
    }
    block.ops.push_back(std::move(op));
  }
}

class ConstantPool {
 public:
  explicit ConstantPool(Module& module) : module_(module) {}

  void hoist(const Function& function, Block& block) {
    lift_tensors_out_of_attention(block);
    for (Op& op : block.ops) {
      const auto* constant = op.as<Constant>();
      if (constant && is_data(*constant->tensor)) {
        op.kind = Weight{intern(constant->tensor, function.type(op.results[0]))};
      }
      if (!op.is<While, Case>()) continue;
      for (Block& region : op.regions) hoist(function, region);
    }
  }

 private:
  bool is_data(const Tensor& tensor) {
    if (!tensor.shape().empty()) return true;
    if (immediates_.size() < kMaxImmediates) immediates_.insert(tensor.at(0));
    return tensor.element().is_float() && !immediates_.contains(tensor.at(0));
  }

  WeightId intern(const std::shared_ptr<const Tensor>& tensor, const Type& type) {
    const size_t hash = tensor->hash();
    for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
      if (*module_.weights[entry->second].data == *tensor) return WeightId{entry->second};
    }
    const auto number = static_cast<uint32_t>(module_.weights.size());
    module_.weights.push_back({fmt::format("constant.{}", by_hash_.size()), type, tensor});
    by_hash_.emplace(hash, number);
    return WeightId{number};
  }

  Module& module_;
  std::unordered_multimap<size_t, uint32_t> by_hash_;
  std::set<Scalar> immediates_;
};

// The panel layout, if any, in which the read runs through memory in order as a microkernel reads.
std::optional<Layout> streaming_layout(Type type, const WeightRead& read) {
  const double bytes = estimate(type.stored_bytes());
  // As many matrices as can be, so that each is a whole one for a product.
  for (int batch_rank = type.rank() - 2; batch_rank >= 0; --batch_rank) {
    for (int row_rank = 1; batch_rank + row_rank < type.rank(); ++row_rank) {
      for (const Layout::Kind kind : {Layout::ColumnPanels, Layout::RowPanels}) {
        type.layout = {kind, batch_rank, row_rank};
        const double padding = estimate(type.stored_bytes()) - bytes;
        if (padding > std::max(bytes * kMaxPaddingShare, kNegligiblePadding)) continue;
        const Dim position =
            linearize(read.facts.simplify(type.stored_index(read.index)), type.stored_shape());
        if (position.stride(kLane) == 1 && position.stride(kProductStep) == kPanelWidth)
          return type.layout;
      }
    }
  }
  return std::nullopt;
}

void choose_layout_for(const WeightRead& read, Module& module) {
  Type& type = module.weights[static_cast<size_t>(read.id)].type;
  if (type.layout.kind == Layout::RowMajor)
    type.layout = streaming_layout(type, read).value_or(Layout{});
}

}  // namespace

void assign_layouts(Module& module, bool pack_weights) {
  const Facts facts = module.facts();
  const auto weight_of = [&](const Op& op) -> WeightInfo& {
    return module.weights[static_cast<size_t>(op.as<Weight>()->id)];
  };
  ConstantPool constants(module);
  std::vector<const Op*> passed_to_calls;
  for (Function& function : module.functions) {
    constants.hoist(function, function.body);
    const ValueMap<const Op*> definitions = find_definitions(function.body);
    for_each_op(function.body, [&](const Op& op) {
      if (op.is<Dot>()) {
        const std::optional<WeightRead> read = find_weight_read(function, op, definitions, facts);
        if (read && (pack_weights || module.weights[static_cast<size_t>(read->id)].data))
          choose_layout_for(*read, module);
      }
      if (const auto id =
              op.is<Winograd>() ? weight_behind(op.operands[1], definitions) : std::nullopt) {
        Type& type = module.weights[static_cast<size_t>(*id)].type;
        if (type.rank() == 4) type.layout = {Layout::RowPanels, 2, 1};
      }
      if (op.is<Gather>() && std::ranges::count(op.as<Gather>()->starts, 0, &Start::axis) > 0) {
        if (const std::optional<WeightId> id = weight_behind(op.operands[0], definitions)) {
          WeightInfo& weight = module.weights[static_cast<size_t>(*id)];
          weight.is_table = weight.type.rank() == 2;
        }
      }
      if (!op.is<Call, CustomCall>()) return;
      for (const Value operand : op.operands) {
        const Op* source = definitions[operand];
        if (source && source->is<Weight>()) passed_to_calls.push_back(source);
      }
    });
  }
  // Parameters are row-major, and a second copy of a weight is worse than packing blocks of it.
  for (const Op* weight : passed_to_calls) weight_of(*weight).type.layout = {};
  for (Function& function : module.functions) {
    for_each_op(function.body, [&](const Op& op) {
      if (op.is<Weight>()) function.type(op.results[0]) = weight_of(op).type;
    });
  }
}

}  // namespace tenon::optimize
