#include "pjrt/costs.h"

#include "driver/pipeline.h"
#include "profile/work.h"

namespace tenon::pjrt {
namespace {

double size_or_one(const Dim& size) { return static_cast<double>(size.constant().value_or(1)); }

// `of_functions` has those of its callees.
Cost cost_of(const graph::Function& function, const optimize::MemoryPlan& plan,
             const std::vector<Cost>& of_functions) {
  Cost total;
  graph::for_each_op(function.body, [&](const graph::Op& op) {
    Cost more;
    if (const auto* call = op.as<graph::Call>()) {
      more = of_functions[static_cast<size_t>(call->callee)];
    } else if (op.is<graph::Fusion, graph::Copy>() && plan.buffer_of[op.results[0]]) {
      const profile::Work work = profile::count_work(function, plan, op, size_or_one);
      more = {work.flops, work.bytes()};
    }
    total = {total.flops + more.flops, total.bytes + more.bytes};
  });
  return total;
}

}  // namespace

Footprint measure_memory(Program& program) {
  LoadedCode& code = program.main_code();
  const LoadedCode::Lease lease(code);
  const tenon_plan* plan = nullptr;
  check(tenon_context_plan_symbols(lease.context, 0, nullptr, 0, &plan));
  Footprint bytes = {.code = static_cast<int64_t>(code.info().file_bytes),
                     .temporary = static_cast<int64_t>(plan->arena_bytes + plan->scratch_bytes)};
  for (const Port& result : program.results()) bytes.results += static_cast<int64_t>(result.bytes);
  const tenon_port_info* input = code.info().functions[0].inputs;
  for (const Port& argument : program.arguments()) {
    if (argument.type == kToken) continue;
    bytes.arguments += static_cast<int64_t>(argument.bytes);
    if (input++->donated_to >= 0) bytes.donated += static_cast<int64_t>(argument.bytes);
  }
  return bytes;
}

// A module has no graph, so the passes run again.
Cost estimate_cost(const Program& program) {
  const CompileOptions options = compile_options();
  graph::Module module = read_programs({program.source()}, options);
  const std::vector<optimize::MemoryPlan> plans = optimize_module(module, options);
  std::vector<Cost> costs(module.functions.size());
  for (size_t i = 0; i < costs.size(); ++i)
    costs[i] = cost_of(module.functions[i], plans[i], costs);

  Cost total;
  for (const graph::Entry& entry : module.entries) {
    const bool serves_all = &entry == module.entries.data() && !program.is_called_by_each_rank();
    const double share = serves_all ? 1.0 / program.ranks() : 1;
    total.flops += share * costs[static_cast<size_t>(entry.function)].flops;
    total.bytes += share * costs[static_cast<size_t>(entry.function)].bytes;
  }
  return total;
}

}  // namespace tenon::pjrt
