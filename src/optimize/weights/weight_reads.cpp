#include "optimize/weights/weight_reads.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "graph/indexing.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Enough to unpack, shift and scale an element. A product of many rows pays it once for a block.
constexpr int kMaxDecodingCost = 48;

class Tracer {
 public:
  Tracer(const Function& function, const ValueMap<const Op*>& definitions)
      : function_(function), definitions_(definitions) {}

  void follow(Value value, WeightRead read, int budget = kMaxDecodingCost) {
    const Op* op = definitions_[value];
    if (op == nullptr || budget == 0 || ++visits_ > kMaxVisits) return;
    if (const auto* weight = op->as<Weight>()) {
      read.id = weight->id;
      by_bytes.emplace(estimate(function_.type(value).stored_bytes()), std::move(read));
    } else if (op->is<Elementwise>()) {
      read.is_direct = false;
      for (const Value operand : op->operands) follow(operand, read, budget - 1);
    } else if (op->is<View, Gather>()) {
      const auto* gather = op->as<Gather>();
      const IndexMap& map = gather ? gather->source : op->as<View>()->source;
      Axes moved;
      for (int a = 0; a < map.size(); ++a) {
        const bool starts_here = gather && std::ranges::count(gather->starts, a, &Start::axis) > 0;
        if (starts_here || depends_on_any({map[a]}, read.moved)) moved.push_back(a);
      }
      read.index = read.facts.simplify(apply_map(map, read.index));
      read.moved = std::move(moved);
      follow(op->operands[0], std::move(read), budget - 1);
    }
  }

  std::multimap<double, WeightRead, std::greater<>> by_bytes;

 private:
  static constexpr int kMaxVisits = 4 * kMaxDecodingCost;

  const Function& function_;
  const ValueMap<const Op*>& definitions_;
  int visits_ = 0;
};

// The ops behind a value, in their order, if a kernel can afford them for each element that it
// reads.
std::vector<const Op*> cheap_ops_behind(const Function& function, Value value,
                                        const ValueMap<const Op*>& definitions) {
  std::vector<const Op*> ops;
  std::set<Value> seen;
  int cost = 0;
  const std::function<bool(Value)> visit = [&](Value each) {
    const Op& op = *definitions[each];
    if (op.operands.empty() || !seen.insert(each).second) return true;
    const auto* elementwise = op.as<Elementwise>();
    if (!elementwise && !op.is<View>() && !is_uniform_gather(function, op)) return false;
    if (elementwise || !function.type(op.operands[0]).shape.empty())
      cost += elementwise ? std::max(1, info(elementwise->op).cost) : 1;
    const auto sources = std::span(op.operands).first(elementwise ? op.operands.size() : 1);
    if (cost > kMaxDecodingCost || !std::ranges::all_of(sources, visit)) return false;
    ops.push_back(&op);
    return true;
  };
  if (!visit(value)) ops.clear();
  return ops;
}

// Whether an op takes rows of a table, and as far as is known fewer than all.
bool looks_up_rows(const Function& function, const Op& op) {
  if (!op.is<Gather>() || is_uniform_gather(function, op)) return false;
  const auto count = [&](Value x) { return element_count(function.type(x).shape).constant(); };
  return count(op.results[0]).value_or(0) < count(op.operands[0]).value_or(0);
}

}  // namespace

bool WeightRead::streams_through(const Type& weight) const {
  if (weight.layout.kind == Layout::RowMajor || !is_direct) return false;
  const Index at = facts.simplify(weight.panel_index(index));
  const auto is_batch = [&](int a) { return a < weight.layout.batch_rank; };
  return std::ranges::all_of(moved, is_batch) && at[2] == kProductStep &&
         !at[0].depends_on(kProductStep) && !at[0].depends_on(kLane) &&
         !at[1].depends_on(kProductStep) && facts.simplify(mod(at[1], kPanelWidth)) == kLane;
}

std::vector<WeightRead> find_weight_reads(const Function& function, const Op& dot,
                                          const ValueMap<const Op*>& definitions, Facts facts) {
  const DotGeometry axes(function, dot);
  facts.assume_axes_within({element_count(axes.batch),
                            ceil_div(element_count(axes.columns), kPanelWidth),
                            element_count(axes.depth)});
  facts.assume_in_range(kLane, 0, kPanelWidth);
  const Index index =
      axes.rhs_index(delinearize(kProductBatch, axes.batch), delinearize(kProductStep, axes.depth),
                     delinearize(Dim(kProductPanel) * kPanelWidth + kLane, axes.columns));
  Tracer tracer(function, definitions);
  tracer.follow(dot.operands[1], {.index = index, .is_direct = true, .facts = std::move(facts)});
  std::vector<WeightRead> reads;
  for (auto& [bytes, read] : tracer.by_bytes) reads.push_back(std::move(read));
  return reads;
}

ValueMap<bool> find_decoded_weights(const Function& function) {
  const ValueMap<const Op*> definitions = find_definitions(function.body);
  const BindingTimes bindings(function, definitions);
  const auto is_of_weights = [&](Value x) {
    return bindings[x].source_time == BindingTime::Packing;
  };
  ValueMap<bool> decoded;
  for_each_op(function.body, [&](const Op& user) {
    if (!user.is<Dot>() && !looks_up_rows(function, user)) return;
    const Value read = user.operands[user.is<Dot>() ? 1 : 0];
    if (!is_of_weights(read)) return;
    for (const Op* op : cheap_ops_behind(function, read, definitions)) {
      decoded[op->results[0]] =
          is_of_weights(op->results[0]) && (op->is<Elementwise>() || decoded[op->operands[0]]);
    }
  });
  return decoded;
}

}  // namespace tenon::optimize
