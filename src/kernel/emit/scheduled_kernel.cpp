#include "kernel/emit/scheduled_kernel.h"

#include <algorithm>

#include "graph/builder.h"
#include "kernel/emit/signature.h"
#include "kernel/emit/statements.h"
#include "kernel/schedule/automatic.h"
#include "kernel/temporary_symbols.h"
#include "support/large_stack.h"

namespace tenon::kernel {
namespace {

// A temporary takes the first slot of the arena that no other needs from its first phase to its
// last.
size_t place_temporaries(const Nest& nest, StatementEmitter& host) {
  std::map<uint64_t, std::pair<size_t, size_t>> lives;
  for (size_t phase = 0; phase < nest.phases.size(); ++phase) {
    for (const Expr& x : in_order(all_operands(nest.phases[phase].body))) {
      if (x->array) lives.try_emplace(x->array->id, phase, phase).first->second.second = phase;
    }
  }
  std::vector<size_t> busy_until;
  for (size_t phase = 0; phase < nest.phases.size(); ++phase) {
    for (const Allocate& memory : nest.temporaries) {
      const auto life = lives.find(memory.array->id);
      if (life == lives.end() || life->second.first != phase) continue;
      const size_t slot =
          std::ranges::find_if(busy_until, [&](size_t last) { return last < phase; }) -
          busy_until.begin();
      busy_until.resize(std::max(busy_until.size(), slot + 1));
      busy_until[slot] = life->second.second;
      host.add_temporary(memory, slot, nest.phases[phase].location);
    }
  }
  return busy_until.size();
}

// Adds a first phase that clears it.
ArrayRef add_read_counter(const ArrayRef& input, Nest& nest, const Context& context) {
  ArrayRef counts = nest.new_array(input->name + "_reads", Int(64), input->shape);
  Definition zeros = copy_definition(counts, counts, nullptr);
  zeros.values = {cast(Int(64), 0)};
  Box box;
  for (const Dim& size : counts->shape) box.push_back({0, size - 1});
  nest.phases.insert(nest.phases.begin(),
                     {counts->name, {}, make_stage_loops(StagePlan(zeros), box, context, nest)});
  return counts;
}

class ScheduledKernel final : public lower::CustomKernel {
 public:
  ScheduledKernel(const Plan& plan, const BuildOptions& options) : plan_(plan), options_(options) {
    Interface interface = interface_of(plan, options);
    signature = std::move(interface.signature);
    constants = std::move(interface.constants);
    sizes_ = std::move(interface.sizes);
  }

  loops::FunctionId lower(const lower::CallSite& site) const override {
    return on_large_stack([&] {
      const bool chooses =
          options_.chooses_schedule && !options_.counts_reads && !plan_.has_loop_steps();
      Choices defaults;
      loops::FunctionId lowered{};
      TemporarySymbols().collect([&] {
        lowered =
            lower(chooses ? schedule_automatically(plan_, site.target, defaults) : plan_, site);
      });
      return lowered;
    });
  }

 private:
  loops::FunctionId lower(const Plan& plan, const lower::CallSite& site) const {
    Nest nest = make_nest(plan);
    Emission emission = {site, sizes_, options_.counts_reads};
    for (auto& [var, value] : emission.sizes)
      value = value.substitute([&](Symbol own) { return site.sizes[own.index]; });
    loops::Function function = {.location = plan.location};
    StatementEmitter host(emission, function, true);
    for (const Expr& input : plan.inputs)
      host.add_argument(
          Allocate::whole(input->array ? input->array : make_array("size", input->type, {})));
    for (const Definition& table : plan.tables)
      host.add_argument(Allocate::whole(table.results[0]));
    for (const uint64_t output : plan.outputs)
      host.add_argument(Allocate::whole(plan.arrays.at(output)));
    for (const ArrayRef& input :
         options_.counts_reads ? input_arrays(plan) : std::vector<ArrayRef>()) {
      const ArrayRef counts = add_read_counter(input, nest, {plan.facts()});
      host.add_argument(Allocate::whole(counts));
      host.workspace.memories.at(input->id).read_counter = counts->id;
    }
    emission.free_slot = place_temporaries(nest, host);
    for (const Phase& phase : nest.phases) host.emit(phase);
    function.name = fmt::format("{}_{}", options_.name, site.program.functions.size());
    site.program.functions.push_back(std::move(function));
    return static_cast<loops::FunctionId>(site.program.functions.size() - 1);
  }

  Plan plan_;
  BuildOptions options_;
  Substitution sizes_;
};

}  // namespace

std::shared_ptr<const graph::CustomKernel> make_kernel(const Plan& plan,
                                                       const BuildOptions& options) {
  return on_large_stack([&] { return std::make_shared<const ScheduledKernel>(plan, options); });
}

graph::Module module_around(const std::shared_ptr<const graph::CustomKernel>& kernel) {
  graph::Module module;
  const graph::Entry& entry = module.entries.emplace_back(kernel->signature);
  graph::Function& function = module.functions.emplace_back(graph::Function{entry.name});
  graph::Builder b(function, function.body);
  b.location = entry.results[0].location;
  for (const graph::Port& port : entry.inputs)
    function.body.parameters.push_back(function.new_value({port.element, port.shape}));
  graph::Values operands = function.body.parameters;
  for (const auto& constant : kernel->constants) operands.push_back(b.constant(*constant));
  std::vector<graph::Type> types;
  for (const graph::Port& port : entry.results) types.push_back({port.element, port.shape});
  graph::CustomCall call = {entry.name, kernel};
  while (call.sizes.size() < entry.sizes.size()) call.sizes.emplace_back(module.new_size());
  function.body.results = b.append(std::move(call), std::move(operands), types);
  return module;
}

}  // namespace tenon::kernel
