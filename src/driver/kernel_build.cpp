// tenon::kernel::build and its kin: a schedule becomes a module of one call, and takes the usual
// pipeline.

#include "driver/pipeline.h"
#include "driver/targets.h"
#include "kernel/emit/scheduled_kernel.h"
#include "kernel/schedule/automatic.h"
#include "kernel/schedule/steps.h"
#include "support/large_stack.h"

namespace tenon::kernel {

CallTarget as_call_target(const Schedule& schedule, const BuildOptions& options) {
  return {options.name, on_own_thread([=] { return make_kernel(schedule.state().plan, options); })};
}

std::string build(const Schedule& schedule, const BuildOptions& options, const CompileOptions& how,
                  Artifact artifact) {
  return on_own_thread([=] {
    return compile_module(module_around(as_call_target(schedule, options).kernel), how, artifact);
  });
}

LinkedModule build_object(const Schedule& schedule, const std::string& name,
                          const BuildOptions& options, const CompileOptions& how) {
  return on_own_thread([=] {
    return compile_module_to_object(module_around(as_call_target(schedule, options).kernel), name,
                                    how);
  });
}

Schedule auto_schedule(const Schedule& schedule, const std::string& target) {
  Schedule chosen = schedule;  // NOLINT(performance-unnecessary-copy-initialization): it changes
  chosen.state().plan = on_own_thread([=] {
    Choices defaults;
    return schedule_automatically(without_loop_steps(schedule.state()),
                                  resolve_targets({target}, "")[0], defaults);
  });
  return chosen;
}

}  // namespace tenon::kernel
