#include "driver/explain.h"

#include "driver/pipeline.h"
#include "support/remarks.h"

namespace tenon {
namespace {

void remark_on_checks(const loops::Block& block, const loops::Function& kernel) {
  for (const loops::Instruction& instruction : block) {
    if (instruction.as<loops::Check>()) {
      remark(instruction.location.file ? instruction.location : kernel.location,
             "an index is checked as the code runs, since its bounds could not be proved",
             "fix the symbolic sizes, with --dim or dims=");
    }
    for (const loops::Block& region : instruction.regions) remark_on_checks(region, kernel);
  }
}

}  // namespace

std::string list_plans(const lower::Lowered& lowered) {
  LineIndex lines;
  std::string text;
  for (const auto& [id, plan] : lowered.plans) {
    const loops::Function& kernel = lowered.program.function(id);
    text += fmt::format("{}{}  // {}\n  tasks: {}\n{}", text.empty() ? "" : "\n", kernel.name,
                        lines.users_name(kernel.location), to_string(kernel.tiles),
                        plan::to_string(plan));
  }
  return text;
}

std::string explain(graph::Module module, const CompileOptions& options) {
  Remarks remarks;
  const std::vector<optimize::MemoryPlan> plans = optimize_module(module, options);
  for (const Target& target : targets_of(options)) {
    const CompiledVariant variant = lower_and_prove(module, plans, target);
    for (const loops::Function& kernel : variant.lowered.program.functions)
      remark_on_checks(kernel.body, kernel);
  }
  return remarks.text();
}

}  // namespace tenon
