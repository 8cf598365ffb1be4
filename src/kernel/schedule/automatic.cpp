// Which stages are inlined, and which are computed within others. sketcher.h has the loops.

#include "kernel/schedule/automatic.h"

#include <algorithm>

#include "kernel/schedule/sketcher.h"

namespace tenon::kernel {
namespace {

// A chain of stages that is inlined whole makes one expression, which must stay compilable.
constexpr size_t kLargestInlined = 256;
// A strip recomputes its edges, by more with each stage that is computed within it.
constexpr int kMostStagesInStrip = 8;

// So few operations for each element of a reader take less time than a store and its loads.
constexpr size_t kCheaperThanMemory = 32;

bool is_costly(const Expr& x) {
  return x->op == Op::Math || (x->op >= Op::Divide && x->op <= Op::Remainder) || x->is_lazy;
}

struct Use {
  const StagePlan* reader;
  Expr access;
};

std::vector<Use> uses_of(const StagePlan& stage, const Plan& plan) {
  std::vector<Use> uses;
  for (const StagePlan& reader : std::span(&stage + 1, plan.stages.data() + plan.stages.size())) {
    for (const Expr& x : in_order(reader.operands())) {
      if (x->array && stage.writes(x->array->id)) uses.push_back({&reader, x});
    }
  }
  return uses;
}

bool keeps_its_order(const StagePlan& stage) {
  return stage.kind != Definition::Compute ||
         std::ranges::any_of(in_order(stage.values),
                             [](const Expr& x) { return x->op == Op::Call; });
}

bool can_move(const StagePlan& stage, const Plan& plan, const std::vector<Use>& uses) {
  const auto is_output = [&](const ArrayRef& result) { return plan.is_output(result->id); };
  const auto pins = [](const Use& use) {
    return use.access->op == Op::Whole || keeps_its_order(*use.reader);
  };
  // An index that is checked must fail, or not, wherever it is.
  const auto may_fail = [](const Expr& x) { return x->op == Op::Let && !x->text.empty(); };
  return !keeps_its_order(stage) && !stage.is_seed && !uses.empty() &&
         std::ranges::none_of(stage.results, is_output) && std::ranges::none_of(uses, pins) &&
         std::ranges::none_of(in_order(stage.values), may_fail);
}

// Whether each index follows the reader's axis of the same position, and no other.
bool is_local(const Use& use) {
  const std::vector<Symbol>& axes = use.reader->axes;
  for (size_t k = 0; k < use.access->dims.size() && k < axes.size(); ++k) {
    const Dim& index = use.access->dims[k];
    const auto is_far = [&](Symbol symbol) {
      const Dim extent = info(symbol).end - info(symbol).begin;
      return symbol != axes[k] && symbol.kind != Symbol::Size &&
             (info(symbol).role != SymbolInfo::Reduction ||
              extent.constant().value_or(INT64_MAX) > 16);
    };
    if ((!index.depends_on(axes[k]) && use.access->array->shape[k] != 1) ||
        std::ranges::any_of(index.symbols(), is_far))
      return false;
  }
  return use.access->dims.size() == axes.size();
}

bool should_inline(const StagePlan& stage, const Plan& plan, Choices& choices) {
  const std::vector<Use> uses = uses_of(stage, plan);
  const Exprs nodes = in_order(stage.values);
  if (!can_move(stage, plan, uses) || nodes.size() > kLargestInlined) return false;
  const StagePlan& reader = *uses[0].reader;
  const auto is_like_first = [&](const Use& use) {
    return use.reader == &reader && use.access->dims == uses[0].access->dims;
  };
  const Index& index = uses[0].access->dims;
  const auto is_an_index = [&](Symbol axis) {
    return std::ranges::count(index, Dim(axis)) > 0 || info(axis).end == 1;
  };
  const bool is_read_once =
      std::ranges::all_of(uses, is_like_first) &&
      std::ranges::all_of(reader.bands[0], is_an_index) &&
      std::ranges::all_of(uses[0].access->free, [&](Symbol s) {
        return s.kind == Symbol::Size || std::ranges::count(reader.bands[0], s) > 0;
      });
  if (std::ranges::any_of(stage.values, [](const Expr& x) { return x->is_risky; })) {
    const auto is_lazy = [](const Expr& x) { return x->op == Op::Select && x->is_lazy; };
    return is_read_once && reader.reduce_axes.empty() &&
           std::ranges::none_of(in_order(reader.values), is_lazy);
  }
  const auto is_free = [](const Expr& x) {
    return x->op <= Op::Load || (x->op == Op::Cast && x->operands[0]->op != Op::Load);
  };
  const bool is_constant =
      std::ranges::all_of(nodes, [&](const Expr& x) { return is_free(x) && x->op != Op::Load; });
  const bool is_view = nodes.size() == 1 &&
                       std::ranges::all_of(nodes[0]->dims, &Dim::is_polynomial) &&
                       reader.reduce_axes.empty();
  if (is_read_once || is_constant || is_view) return true;
  const size_t work = nodes.size() * uses.size();
  const bool is_cheap = work <= kCheaperThanMemory && reader.reduce_axes.empty() &&
                        std::ranges::none_of(nodes, is_costly);
  return work <= kLargestInlined &&
         choices.choose<int>(stage.name + ": inline", {is_cheap, !is_cheap}) == 1;
}

class Scheduler {
 public:
  Scheduler(Plan plan, const Target& target, Choices& choices, bool checks_each_stage)
      : plan_(std::move(plan)),
        target_(target),
        choices_(choices),
        checks_each_stage_(checks_each_stage) {}

  Plan run() && {
    for (size_t i = 0; i < plan_.stages.size();) {
      if (!should_inline(plan_.stages[i], plan_, choices_)) {
        ++i;
      } else {
        apply_step(plan_, {"inline", plan_.stages[i].name});
      }
    }
    std::vector<std::string> names;
    for (const StagePlan& stage : plan_.stages) names.insert(names.begin(), stage.name);
    for (const std::string& name : names) {
      if (keeps_its_order(plan_.stage(name))) continue;
      attempt(name, [&] { schedule(name); }) ||
          attempt(name, [&] { Sketcher(plan_, name, target_, choices_).schedule(); });
    }
    check_plan(plan_);
    return std::move(plan_);
  }

 private:
  // The rules do not foresee every refusal. A stage whose steps meet one keeps its plain loops.
  bool attempt(const std::string& name, const std::function<void()>& steps) {
    if (!checks_each_stage_) return steps(), true;
    const Plan before = plan_;
    try {
      steps();
      check_plan(plan_);
      return true;
    } catch (const Error&) {
      plan_ = before;
      anchors_.erase(name);
      return false;
    }
  }

  std::optional<Anchor> common_anchor(const StagePlan& stage) const {
    const std::vector<Use> uses = uses_of(stage, plan_);
    if (!can_move(stage, plan_, uses) || !anchors_.contains(uses[0].reader->name))
      return std::nullopt;
    const Anchor& anchor = anchors_.at(uses[0].reader->name);
    const auto is_within = [&](const Use& use) {
      return anchors_.contains(use.reader->name) && anchors_.at(use.reader->name) == anchor &&
             is_local(use);
    };
    const auto shares_it = [&](const auto& other) { return other.second == anchor; };
    return std::ranges::all_of(uses, is_within) &&
                   std::ranges::count_if(anchors_, shares_it) <= kMostStagesInStrip
               ? std::optional(anchor)
               : std::nullopt;
  }

  void schedule(const std::string& name) {
    enum Place : uint8_t { Sliding, Strip, Root };
    const StagePlan& stage = plan_.stage(name);
    Sketcher sketcher(plan_, name, target_, choices_);
    const bool is_short = std::ranges::all_of(stage.reduce_axes, [](Symbol axis) {
      return (info(axis).end - info(axis).begin).constant().value_or(INT64_MAX) <= 16;
    });
    const std::optional<Anchor> anchor =
        is_short && !sketcher.is_contraction() ? common_anchor(stage) : std::nullopt;
    Place place = anchor ? choices_.choose<Place>(name + ": place", {Sliding, Strip, Root}) : Root;
    if (place == Root) {
      if (const std::optional<Anchor> own = sketcher.schedule()) anchors_[name] = *own;
      return;
    }
    for (const Use& use : uses_of(stage, plan_)) {
      const std::optional<Level>& level = use.reader->compute_at;
      if (anchor->row == anchor->strip ||
          (level && plan_.stage(level->stage).loop(level->axis).name == anchor->strip))
        place = Strip;
    }
    apply_step(plan_,
               {"compute_at", name, anchor->stage, place == Sliding ? anchor->row : anchor->strip});
    if (place == Sliding) apply_step(plan_, {"store_at", name, anchor->stage, anchor->strip});
    sketcher.schedule_inner();
    anchors_[name] = *anchor;
  }

  Plan plan_;
  const Target& target_;
  Choices& choices_;
  bool checks_each_stage_;
  std::map<std::string, Anchor> anchors_;
};

}  // namespace

Plan schedule_automatically(const Plan& plan, const Target& target, Choices& choices) {
  try {
    return Scheduler(plan, target, choices, false).run();
  } catch (const Error&) {
    return Scheduler(plan, target, choices, true).run();
  }
}

}  // namespace tenon::kernel
