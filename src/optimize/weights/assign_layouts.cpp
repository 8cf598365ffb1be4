#include "optimize/weights/assign_layouts.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "graph/analysis.h"
#include "graph/coded_weights.h"
#include "graph/indexing.h"
#include "optimize/weights/weight_reads.h"
#include "support/remarks.h"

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

Dim stored_position(const Type& type, const WeightRead& read) {
  return linearize(read.facts.simplify(type.stored_index(read.index)), type.stored_shape());
}

// The panel layout, if any, in which the read's lanes are neighbours and its position `suits`.
std::optional<Layout> panel_layout(Type type, const WeightRead& read,
                                   const std::function<bool(const Dim& position)>& suits) {
  const double bytes = estimate(type.stored_bytes());
  // As many matrices as can be, so that each is a whole one for a product.
  for (int batch_rank = type.rank() - 2; batch_rank >= 0; --batch_rank) {
    for (int row_rank = 1; batch_rank + row_rank < type.rank(); ++row_rank) {
      for (const Layout::Kind kind : {Layout::ColumnPanels, Layout::RowPanels}) {
        type.layout = {kind, batch_rank, row_rank};
        const double padding = estimate(type.stored_bytes()) - bytes;
        if (padding > std::max(bytes * kMaxPaddingShare, kNegligiblePadding)) continue;
        const Dim position = stored_position(type, read);
        if (position.stride(kLane) == 1 && suits(position)) return type.layout;
      }
    }
  }
  return std::nullopt;
}

// Whether it runs through memory in order as a microkernel reads, with so many steps to an element.
bool streams(const Dim& position, const Facts& facts, int64_t steps) {
  const Dim by_element = position.substitute(kProductStep, Dim(kProductStep) * steps);
  return (steps == 1 ? position : facts.simplify(by_element)).stride(kProductStep) == kPanelWidth;
}

// The largest weight decides. If it is coded, a product decodes it a row of a panel at a time,
// and so wants the scales and zero points of a panel side by side too.
void choose_layouts_for(std::span<const WeightRead> reads, Module& module) {
  const auto give_panels = [&](const WeightRead& read, const auto& suits) {
    Type& type = module.weights[static_cast<size_t>(read.id)].type;
    if (type.layout.kind != Layout::RowMajor) return false;
    type.layout = panel_layout(type, read, suits).value_or(Layout{});
    return type.layout.kind != Layout::RowMajor;
  };
  const WeightRead& largest = reads[0];
  const auto streams_by = [&](int64_t steps) {
    return give_panels(largest, [&](const Dim& at) { return streams(at, largest.facts, steps); });
  };
  const bool has_whole_steps = streams_by(1);
  if (largest.is_direct || !(has_whole_steps || streams_by(2) || streams_by(4))) return;
  for (const WeightRead& read : reads.subspan(1)) {
    const Type& type = module.weights[static_cast<size_t>(read.id)].type;
    if (!has_whole_steps || stored_position(type, read).stride(kLane) != 1)
      give_panels(read, [](const Dim& at) { return at.depends_on(kProductStep); });
  }
}

// Dot instructions take bytes a word at a time, and so do the tiles that decode them.
void interleave_bytes(const Function& function, const Op& dot, const WeightRead& read,
                      const ValueMap<const Op*>& definitions, Type& weight) {
  if (weight.element != kI8 && weight.element != kU8) return;
  const ElementType sums = accumulator_type(function.type(dot.results[0]).element),
                    left = function.type(dot.operands[0]).element;
  const std::optional<CodedWeight> coded =
      find_coded_weight(function, dot, [&](Value x) { return definitions[x]; });
  const auto is_read = [&](Value bytes) {
    return definitions[bytes] && definitions[bytes]->as<Weight>()->id == read.id;
  };
  if (coded
          ? is_read(coded->bytes.tensor) && coded->streams_through(weight)
          : sums.is_integer() && sums.bits == 32 && left.bits <= 16 && read.streams_through(weight))
    weight.layout.interleave = kWordBytes;
}

// A product, and the largest weight that it reads.
struct ProductRead {
  Location location;
  WeightRead read;
};

void remark_if_copied(const ProductRead& product, const Module& module, bool packs,
                      bool is_passed) {
  const WeightInfo& weight = module.weights[static_cast<size_t>(product.read.id)];
  const bool has_panels = weight.type.layout.kind != Layout::RowMajor;
  if (!product.read.is_direct || estimate(weight.type.stored_bytes()) <= kNegligiblePadding ||
      (has_panels &&
       stored_position(weight.type, product.read).stride(kLane) == weight.type.layout.interleave))
    return;
  const auto say = [&](std::string_view why, std::string_view remedy) {
    remark(
        product.location,
        fmt::format("the weight '{}' is not packed for this product, since {}", weight.name, why),
        remedy);
  };
  if (has_panels) return say("it is packed for another", "save a second copy of it");
  if (is_passed) return say("it is an argument of a call", "pass a second copy of it to the call");
  if (!packs) return say("the weights are too large for the memory", "quantize them");
  say("no panels hold it in the order in which it is read",
      fmt::format("save it as the matrix that is multiplied, with a multiple of {} columns",
                  kPanelWidth));
}

}  // namespace

void assign_layouts(Module& module, bool pack_weights) {
  const Facts facts = module.facts();
  const auto weight_of = [&](const Op& op) -> WeightInfo& {
    return module.weights[static_cast<size_t>(op.as<Weight>()->id)];
  };
  ConstantPool constants(module);
  std::set<WeightId> passed_to_calls;
  std::vector<ProductRead> products;
  for (Function& function : module.functions) {
    constants.hoist(function, function.body);
    const ValueMap<const Op*> definitions = find_definitions(function.body);
    const BindingTimes bindings(function, definitions);
    for_each_op(function.body, [&](const Op& op) {
      if (op.is<Dot>()) {
        const std::vector<WeightRead> reads = find_weight_reads(function, op, definitions, facts);
        if (!reads.empty()) products.push_back({op.location, reads[0]});
        WeightInfo* largest =
            reads.empty() ? nullptr : &module.weights[static_cast<size_t>(reads[0].id)];
        if (largest && (pack_weights || largest->data)) {
          const bool is_first_use = largest->type.layout.kind == Layout::RowMajor;
          choose_layouts_for(std::span(reads).first(pack_weights ? reads.size() : 1), module);
          if (is_first_use) interleave_bytes(function, op, reads[0], definitions, largest->type);
        }
      }
      if (const auto id = op.is<Winograd>() ? bindings[op.operands[1]].weight : std::nullopt) {
        Type& type = module.weights[static_cast<size_t>(*id)].type;
        if (type.rank() == 4) type.layout = {Layout::RowPanels, 2, 1};
      }
      if (op.is<Gather>() && std::ranges::count(op.as<Gather>()->starts, 0, &Start::axis) > 0) {
        if (const std::optional<WeightId> id = bindings[op.operands[0]].weight) {
          WeightInfo& weight = module.weights[static_cast<size_t>(*id)];
          weight.is_table = weight.type.rank() == 2;
        }
      }
      if (!op.is<Call, CustomCall>()) return;
      for (const Value operand : op.operands) {
        const Op* source = definitions[operand];
        if (source && source->is<Weight>()) passed_to_calls.insert(source->as<Weight>()->id);
      }
    });
  }
  // Parameters are row-major, and a second copy of a weight is worse than packing blocks of it.
  for (const WeightId id : passed_to_calls)
    module.weights[static_cast<size_t>(id)].type.layout = {};
  for (const ProductRead& product : products)
    remark_if_copied(product, module, pack_weights, passed_to_calls.contains(product.read.id));
  for (Function& function : module.functions) {
    for_each_op(function.body, [&](const Op& op) {
      if (op.is<Weight>()) function.type(op.results[0]) = weight_of(op).type;
    });
  }
}

}  // namespace tenon::optimize
