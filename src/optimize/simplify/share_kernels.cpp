#include "optimize/simplify/share_kernels.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "graph/builder.h"
#include "graph/indexing.h"
#include "graph/printer.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Fewer, such as the gates of a cell, cost little to compile, and keep their constants.
constexpr size_t kFewestSteps = 8;
// In a loop, a Fusion of so few points is inlined, and constant offsets keep its data in registers.
constexpr double kMostRegisterPoints = 256;

using Numbers = std::vector<int64_t>;

// A number in one of a Fusion's ops: its offset along an axis, or the value of a Constant.
struct Site {
  size_t op;
  int axis;
};

struct Step {
  Function* function;
  Op* fusion;
  std::vector<Site> sites;
  Numbers numbers;  // at each site
};

IndexMap* offsets_of(Op& op) {
  if (auto* view = std::get_if<View>(&op.kind)) return &view->source;
  if (auto* gather = std::get_if<Gather>(&op.kind)) return &gather->source;
  auto* scatter = std::get_if<Scatter>(&op.kind);
  return scatter ? &scatter->target : nullptr;
}

// Within a panel or a quantized group, an unknown offset would part the lanes.
bool can_move(const Type& type, const Op& op, int along) {
  if (type.layout != Layout{} && along >= type.layout.batch_rank) return false;
  const auto* scatter = op.as<Scatter>();
  const auto* gather = op.as<Gather>();
  if (!scatter && !gather) return true;
  return std::ranges::count(scatter ? scatter->starts : gather->starts, along, &Start::axis) == 0;
}

Step survey(Function& function, Op& fusion) {
  Step step = {&function, &fusion};
  Block& region = fusion.regions[0];
  // Dividing by a constant is far cheaper than by a variable.
  const bool divides = std::ranges::any_of(region.ops, [&](const Op& op) {
    return (op.is(ScalarOp::Divide) || op.is(ScalarOp::Remainder)) &&
           function.type(op.results[0]).element.is_integer();
  });
  for (size_t i = 0; i < region.ops.size(); ++i) {
    Op& op = region.ops[i];
    const Type& made = function.type(op.results[0]);
    if (op.is<Constant>() && made.rank() == 0 && made.element.is_integer() && !divides) {
      step.sites.push_back({i, 0});
      step.numbers.push_back(op.as<Constant>()->tensor->at(0).to_int());
    }
    const IndexMap* map = offsets_of(op);
    if (!map || std::ranges::count(region.parameters, op.operands[0]) == 0) continue;
    for (int a = 0; a < std::ssize(*map); ++a) {
      if (!can_move(function.type(op.operands[0]), op, a)) continue;
      step.sites.push_back({i, a});
      step.numbers.push_back((*map)[a].offset());
    }
  }
  return step;
}

std::string fingerprint_without_numbers(const Step& step) {
  Op blank = *step.fusion;
  for (const auto [number, along] : step.sites) {
    Op& op = blank.regions[0].ops[number];
    if (IndexMap* map = offsets_of(op)) {
      (*map)[along] = (*map)[along] - (*map)[along].offset();
    } else {
      op.kind = Iota{};
    }
  }
  return fingerprint(*step.function, blank);
}

bool differ_often(const std::vector<Step>& steps) {
  std::set<Numbers> distinct;
  for (const Step& step : steps) distinct.insert(step.numbers);
  return distinct.size() >= kFewestSteps;
}

class KernelSharer {
 public:
  explicit KernelSharer(Module& module) : module_(module) {}

  void run() {
    for (Function& function : module_.functions) collect(function, function.body, false);
    for (auto& [outline, candidates] : by_outline_) {
      if (!differ_often(candidates)) continue;
      std::map<std::string, std::vector<Step>> alike;
      for (Step& step : candidates) {
        std::vector<Step>& group = alike[fingerprint_without_numbers(step)];
        group.push_back(std::move(step));
      }
      for (const auto& [text, steps] : alike) {
        if (differ_often(steps)) share(steps);
      }
    }
    if (loads_.empty()) return;
    for (Function& function : module_.functions) insert_loads(function.body);
  }

 private:
  // What the steps have at one site: `least`, and so much more in each.
  struct Variation {
    size_t site;
    int64_t least;
    Numbers excess;
  };

  void collect(Function& function, Block& block, bool is_in_loop) {
    for (Op& op : block.ops) {
      if (op.is<While, Case>()) {
        for (Block& region : op.regions) collect(function, region, is_in_loop || op.is<While>());
      }
      const auto* fusion = op.as<Fusion>();
      if (!fusion || (is_in_loop && estimate_count(fusion->domain) <= kMostRegisterPoints))
        continue;
      Step step = survey(function, op);
      std::vector<Step>& similar = by_outline_[{op.regions[0].ops.size(), step.sites.size()}];
      similar.push_back(std::move(step));
    }
  }

  void share(const std::vector<Step>& steps) {
    std::vector<Variation> variations;
    for (size_t site = 0; site < steps[0].sites.size(); ++site) {
      Numbers numbers;
      for (const Step& step : steps) numbers.push_back(step.numbers[site]);
      const auto [least, most] = std::ranges::minmax(numbers);
      if (least == most) continue;
      // Constants are passed as they are, and their differences might overflow.
      const Op& op = steps[0].fusion->regions[0].ops[steps[0].sites[site].op];
      const int64_t base = op.is<Constant>() ? 0 : least;
      for (int64_t& number : numbers) number -= base;
      variations.push_back({site, base, std::move(numbers)});
    }
    for (size_t k = 0; k < steps.size(); ++k) lift(steps[k], k, variations);
  }

  void lift(const Step& step, size_t number, const std::vector<Variation>& variations) {
    Function& function = *step.function;
    Block& region = step.fusion->regions[0];
    Builder builder(function, region);
    std::map<Numbers, Value> starts;  // slices that move together share one
    std::vector<Op> ops = std::exchange(region.ops, {});
    auto next = variations.begin();
    for (size_t i = 0; i < ops.size(); ++i) {
      Op& op = ops[i];
      builder.location = op.location;
      for (; next != variations.end() && step.sites[next->site].op == i; ++next) {
        const int64_t excess = next->excess[number];
        if (op.is<Constant>()) {
          op.operands = {pass(step, op.as<Constant>()->tensor->at(0))};
          op.kind = View{};
          continue;
        }
        const auto [start, is_new] = starts.try_emplace(next->excess);
        if (is_new) start->second = pass(step, Scalar::from_int(kI64, excess));
        const int along = step.sites[next->site].axis;
        Dim& position = (*offsets_of(op))[along];
        position = position - excess;
        move_by(builder, op, {along, std::ranges::max(next->excess)}, start->second);
      }
      region.ops.push_back(std::move(op));
    }
  }

  // A View stays one, of a dynamic slice, since generators know windows by their Views.
  static void move_by(Builder& builder, Op& op, const Start& start, Value amount) {
    if (auto* scatter = std::get_if<Scatter>(&op.kind)) {
      scatter->starts.push_back(start);
      op.operands.push_back(amount);
      return;
    }
    Shape rest = builder.shape(op.operands[0]);
    rest[start.axis] = rest[start.axis] - start.limit;
    op.operands[0] =
        builder.append_one(Gather{identity_map(rest.size()), {start}}, {op.operands[0], amount},
                           {builder.element(op.operands[0]), rest});
  }

  // Gives the Fusion one more operand, and returns its parameter.
  Value pass(const Step& step, Scalar scalar) {
    const Type type = {scalar.type};
    const auto [weight, is_new] =
        weights_.try_emplace(scalar, static_cast<WeightId>(module_.weights.size()));
    if (is_new) {
      module_.weights.push_back(
          {fmt::format("step.{}", weights_.size() - 1), type, std::make_shared<Tensor>(scalar)});
    }
    const Value operand = step.function->new_value(type);
    loads_[step.fusion].push_back(
        {Weight{weight->second}, {}, {operand}, {}, step.fusion->location});
    step.fusion->operands.push_back(operand);
    return step.fusion->regions[0].parameters.emplace_back(step.function->new_value(type));
  }

  void insert_loads(Block& block) {
    std::vector<Op> ops;
    for (Op& op : block.ops) {
      if (op.is<While, Case>()) {
        for (Block& region : op.regions) insert_loads(region);
      }
      if (auto loads = loads_.extract(&op))
        std::ranges::move(loads.mapped(), std::back_inserter(ops));
      ops.push_back(std::move(op));
    }
    block.ops = std::move(ops);
  }

  Module& module_;
  // By their numbers of ops and sites, which spares most Fusions a fingerprint.
  std::map<std::pair<size_t, size_t>, std::vector<Step>> by_outline_;
  std::map<Scalar, WeightId> weights_;
  std::unordered_map<const Op*, std::vector<Op>> loads_;  // to go before each Fusion
};

}  // namespace

void share_kernels(Module& module) { KernelSharer(module).run(); }

}  // namespace tenon::optimize
