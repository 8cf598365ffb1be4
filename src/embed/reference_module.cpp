#include "embed/reference_module.h"

#include <utility>
#include "embed/host_functions.h"
#include "embed/random_counters.h"
#include "embed/specializer.h"
#include "embed/weights.h"
#include "reference/ports.h"
#include "runtime/abi/float_mode.h"
#include "runtime/os/process.h"
#include "support/polling.h"

namespace tenon {
namespace {

// Even one that computes nothing takes about as long as this many elements.
constexpr int64_t kStepsOfAStage = 100;

std::vector<size_t> weights_without_data(const graph::Module& module) {
  std::vector<size_t> numbers;
  for (size_t i = 0; i < module.weights.size(); ++i) {
    if (module.weights[i].data == nullptr) numbers.push_back(i);
  }
  return numbers;
}

graph::Module with_weights(graph::Module module, const auto& read) {
  if (module.ranks > 1) fail({}, "the reference back end runs on one rank, not {}", module.ranks);
  for (graph::WeightInfo& weight : module.weights) {
    if (weight.data == nullptr) weight.data = read(weight);
  }
  return module;
}

// Puts the globals back, unless the whole call succeeds.
class GlobalsUpdate {
 public:
  GlobalsUpdate(const graph::Module& module, reference::Evaluator& evaluator)
      : evaluator_(evaluator) {
    for (size_t i = 0; i < module.globals.size(); ++i) before_.push_back(evaluator.global(i));
  }
  GlobalsUpdate(const GlobalsUpdate&) = delete;
  ~GlobalsUpdate() {
    for (size_t i = 0; i < before_.size(); ++i) evaluator_.set_global(i, before_[i]);
  }

  void commit() { before_.clear(); }

 private:
  reference::Evaluator& evaluator_;
  std::vector<std::shared_ptr<const Tensor>> before_;
};

}  // namespace

ReferenceModule::ReferenceModule(graph::Module module, const tenon_weights* weights,
                                 std::optional<uint64_t> seed)
    : ReferenceModule(
          std::move(module),
          [read = read_weights_from(weights)](const auto& weight) {
            return std::make_shared<const Tensor>(read(weight));
          },
          seed) {}

ReferenceModule::ReferenceModule(graph::Module module, const ReferenceModule& earlier)
    : ReferenceModule(
          std::move(module),
          [&](const graph::WeightInfo& weight) {
            const auto found =
                std::ranges::find(earlier.module_.weights, weight.name, &graph::WeightInfo::name);
            TENON_ASSERT(found != earlier.module_.weights.end());
            return found->data;
          },
          earlier.seed_) {}

ReferenceModule::ReferenceModule(graph::Module module, const WeightReader& read,
                                 std::optional<uint64_t> seed)
    : supplied_(weights_without_data(module)),
      module_(with_weights(std::move(module), read)),
      specializations_(graph::specializations(module_)),
      evaluator_(module_, {}, call_registered),
      seed_(seed) {
  for (const auto& function : specializations_) entries_.push_back(graph::signature(function[0]));
  start_random_counters();
}

void ReferenceModule::start_random_counters() {
  for (const auto& [number, count] : first_random_counts(module_, seed_))
    evaluator_.set_global(number, count);
  seeds_generation_ = runtime::process_generation();
}

std::vector<Tensor> ReferenceModule::run_stages(graph::Specialization stages,
                                                std::vector<Tensor> inputs, Progress& progress) {
  std::map<int, Tensor> slots;
  for (const graph::Entry* stage = stages.data();; count_steps(kStepsOfAStage)) {
    std::vector<Tensor> arguments = stage->is_stage ? inputs : std::exchange(inputs, {});
    const size_t given = arguments.size();
    for (const int slot : stage->reads) arguments.push_back(slots.at(slot));
    for (const auto& [symbol, name, input, axis] : stage->sizes) {
      if (stage->reads.empty() || input < given) continue;
      const Tensor& slot = arguments[input];
      if (slot.shape().size() == stage->inputs[input].shape.size())
        progress.measured[name] = axis ? slot.shape()[*axis] : slot.at(0).to_int();
    }
    ++progress.stages;
    std::vector<Tensor> results = evaluator_.call(*stage, std::move(arguments));
    if (!stage->is_stage) return results;
    const int next = stage->next[stage->next.size() > 1 ? results[0].at(0).to_int() & 1 : 0];
    for (size_t i = 0; i < results.size(); ++i)
      slots.insert_or_assign(stage->writes[i], std::move(results[i]));
    stage = &stages[next];
  }
}

std::vector<Tensor> ReferenceModule::call(size_t entry, std::vector<Tensor> inputs,
                                          size_t* chosen) {
  const runtime::DefaultFloatMode float_mode;
  if (has_globals() && !seed_ && seeds_generation_ != runtime::process_generation())
    start_random_counters();
  const std::vector<graph::Specialization>& all = specializations_.at(entry);
  ExampleCall example;
  for (size_t i = 0; i < std::min(inputs.size(), all[0][0].inputs.size()); ++i)
    example.shapes[all[0][0].inputs[i].name] = inputs[i].shape();
  std::string reason;
  size_t most_stages = 0;
  for (const graph::Specialization& stages : all) {
    GlobalsUpdate update(module_, evaluator_);
    Progress progress;
    try {
      const bool is_last = &stages == &all.back();
      auto results = run_stages(stages, is_last ? std::exchange(inputs, {}) : inputs, progress);
      update.commit();
      if (chosen != nullptr) *chosen = &stages - all.data();
      return results;
    } catch (const reference::BrokenAssumption& broken) {
      if (progress.stages > most_stages) {
        most_stages = progress.stages;
        reason = broken.message();
        std::swap(example.sizes, progress.measured);
      }
      example.sizes.merge(progress.measured);
    }
  }
  throw UnexpectedCall(reason, reason, entries_[entry].name, std::move(example));
}

std::vector<const graph::WeightInfo*> ReferenceModule::supplied_weights() const {
  std::vector<const graph::WeightInfo*> weights;
  for (const size_t number : supplied_) weights.push_back(&module_.weights[number]);
  return weights;
}

std::vector<Tensor> ReferenceModule::globals() const {
  std::vector<Tensor> values;
  for (size_t i = 0; i < module_.globals.size(); ++i) values.push_back(*evaluator_.global(i));
  return values;
}

void ReferenceModule::take_globals(const ReferenceModule& earlier) {
  const auto names = [](const graph::Module& module) {
    std::vector<std::string_view> all;
    for (const graph::Global& global : module.globals) all.push_back(global.name);
    return all;
  };
  for (const auto [from, to] : match_globals(names(earlier.module_), names(module_)))
    evaluator_.set_global(to, earlier.evaluator_.global(from));
  seeds_generation_ = earlier.seeds_generation_;
}

void ReferenceModule::reset_globals() {
  for (size_t i = 0; i < module_.globals.size(); ++i)
    evaluator_.set_global(i, module_.globals[i].initial);
  start_random_counters();
}

void ReferenceModule::set_globals(std::vector<Tensor> values) {
  for (size_t i = 0; i < values.size(); ++i)
    evaluator_.set_global(i, std::make_shared<const Tensor>(std::move(values[i])));
  if (!seed_) start_random_counters();
}

}  // namespace tenon
