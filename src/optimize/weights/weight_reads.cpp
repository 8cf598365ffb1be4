#include "optimize/weights/weight_reads.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/indexing.h"
#include "graph/sizes.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Enough to unpack, shift and scale an element. A product of many rows pays it once for a block.
constexpr int kMaxDecodingCost = 48;

// Counted as a tree.
constexpr int kMaxFixedOps = 1024;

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

struct Decoding {
  std::map<Value, int> costs;  // of each op behind it, which a kernel computes once
  bool reads_weight = false;
  bool computes = false;
};

std::optional<Decoding> decoding_of(const Function& function, const Op& op,
                                    const ValueMap<std::optional<Decoding>>& known) {
  if (op.is<Weight, Constant, Iota>()) return Decoding{.reads_weight = op.is<Weight>()};
  if (!op.is<View, Elementwise>() && !is_uniform_gather(function, op)) return std::nullopt;
  const auto* elementwise = op.as<Elementwise>();
  Decoding made = {.computes = elementwise != nullptr};
  if (elementwise || !function.type(op.operands[0]).shape.empty())
    made.costs[op.results[0]] = elementwise ? std::max(1, info(elementwise->op).cost) : 1;
  for (const Value operand : std::span(op.operands).first(elementwise ? op.operands.size() : 1)) {
    if (!known[operand]) return std::nullopt;
    made.costs.insert(known[operand]->costs.begin(), known[operand]->costs.end());
    made.reads_weight |= known[operand]->reads_weight;
    made.computes |= known[operand]->computes;
  }
  int total = 0;
  for (const auto& [value, cost] : made.costs) total += cost;
  return total <= kMaxDecodingCost ? std::optional(std::move(made)) : std::nullopt;
}

// Whether an op takes rows of a table, and as far as is known fewer than all.
bool looks_up_rows(const Function& function, const Op& op) {
  if (!op.is<Gather>() || is_uniform_gather(function, op)) return false;
  const auto count = [&](Value x) { return element_count(function.type(x).shape).constant(); };
  return count(op.results[0]).value_or(0) < count(op.operands[0]).value_or(0);
}

}  // namespace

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

std::optional<WeightId> weight_behind(Value value, const ValueMap<const Op*>& definitions) {
  const Op* op = definitions[value];
  while (op && (op->is<View, Gather>() || op->is(ScalarOp::Convert)))
    op = definitions[op->operands[0]];
  return op && op->is<Weight>() ? std::optional(op->as<Weight>()->id) : std::nullopt;
}

bool is_fixed(Rewriter& r, Value value) {
  int visits = 0;
  for (Values pending = {value}; !pending.empty(); ++visits) {
    const Op* op = r.definition(pending.back());
    pending.pop_back();
    if (!op || visits == kMaxFixedOps ||
        !op->is<Weight, Constant, Iota, Elementwise, View, Pad, Concatenate>() ||
        !sizes_in(r.function(), *op).empty()) {
      return false;
    }
    pending = join(std::move(pending), op->operands);
  }
  return true;
}

ValueMap<bool> find_decoded_weights(const Function& function) {
  ValueMap<std::optional<Decoding>> decodings;
  ValueMap<const Op*> definitions;
  ValueMap<bool> decoded;
  const std::function<void(Value)> mark = [&](Value value) {
    const std::optional<Decoding>& decoding = decodings[value];
    if (!decoding || !decoding->reads_weight || !decoding->computes ||
        std::exchange(decoded[value], true))
      return;
    const Op& op = *definitions[value];
    for (const Value operand :
         std::span(op.operands).first(op.is<Gather>() ? 1 : op.operands.size()))
      mark(operand);
  };
  for_each_op(function.body, [&](const Op& op) {
    if (op.is<Dot>()) return mark(op.operands[1]);
    if (looks_up_rows(function, op)) mark(op.operands[0]);
    if (op.results.size() != 1) return;
    definitions[op.results[0]] = &op;
    decodings[op.results[0]] = decoding_of(function, op, decodings);
  });
  return decoded;
}

}  // namespace tenon::optimize
