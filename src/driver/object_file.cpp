// tenon::compile_object: the pipeline, ending in an object file and not in a module file.
#include "codegen/llvm/llvm_backend.h"
#include "codegen/portable/portable_backend.h"
#include "driver/c_header.h"
#include "driver/pipeline.h"
#include "support/compiling.h"

namespace tenon {
namespace {

// What all of the targets have in common. They are in order, so the portable one is last.
Target platform_of(const std::vector<Target>& targets) {
  const Target& first = targets.front();
  if (first.architecture == Target::Portable) {
    fail({}, "an object file is for one platform, so it needs a target besides 'portable'");
  }
  for (const Target& other : targets) {
    if (other.architecture == Target::Portable || other.triple == first.triple) continue;
    fail({}, "an object file is for one platform, and '{}' and '{}' are for two", first.name,
         other.name);
  }
  Target platform = first;
  platform.features.clear();  // each function has its own
  return platform;
}

}  // namespace

LinkedModule compile_module_to_object(graph::Module module, const std::string& name,
                                      const CompileOptions& options) {
  const Compiling compiling;
  const std::string symbol = linked_module_symbol(name);
  const std::vector<Target> targets = targets_of(options);
  const Target platform = platform_of(targets);

  const std::vector<optimize::MemoryPlan> plans = optimize_module(module, options);

  std::vector<CompiledVariant> variants;
  variants.reserve(targets.size());  // `linked` refers to them
  std::vector<codegen::LinkedVariant> linked;
  for (const Target& target : targets) {
    CompiledVariant& variant = variants.emplace_back(lower_and_prove(module, plans, target));
    const loops::Program& program = variant.lowered.program;
    if (target.architecture == Target::Portable) {
      variant.image = codegen::compile_portable(program);
      continue;
    }
    variant.is_linked = true;
    linked.push_back({program, target, variant.image});
  }
  const auto write_file = [&] { return write_module(module, variants); };
  return {codegen::compile_object(platform, linked, symbol, write_file),
          write_c_header(module, name)};
}

LinkedModule compile_object(std::vector<ProgramSource> programs, const std::string& name,
                            const CompileOptions& options) {
  return compile_module_to_object(read_programs(std::move(programs), options), name, options);
}

}  // namespace tenon
