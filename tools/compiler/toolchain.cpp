#include "tools/compiler/toolchain.h"

#include "driver/pipeline.h"
#include "driver/targets.h"
#include "embed/cache_settings.h"
#include "embed/compiler_memory.h"
#include "embed/host_functions.h"
#include "embed/infinities.h"
#include "embed/model_weights.h"
#include "embed/specializer.h"
#include "embed/weights.h"
#include "tools/compiler/reference_engine.h"
#include "tools/data/files.h"

namespace tenon::tools {

ProgramReader Toolchain::reader(tenon_weights& weights) const {
  return [&weights](const std::string& path, std::string_view start) -> std::optional<std::string> {
    if (!carries_weights(start)) return std::nullopt;
    std::string rest = move_weights_from_file(path, weights);
    note_inputs(weights);
    return rest;
  };
}

void Toolchain::specializing(std::vector<ProgramSource> sources, const Options& options,
                             const tenon_weights& weights, const Attempt& attempt) const {
  if (std::ranges::none_of(sources, can_specialize, &ProgramSource::contents))
    return attempt(std::move(sources), false);
  CompileOptions how = compile_options(options, &weights);
  how.allow_stubs = true;
  Specializer(sources, how)
      .serve([&] { attempt(std::move(sources), true); },
             [&](Specializer::Edition next) { sources = std::move(next.programs); });
}

std::string Toolchain::compile(std::vector<ProgramSource> sources, const Options& options,
                               const tenon_weights& weights, bool is_to_run) const {
  CompileOptions how = compile_options(options, &weights);
  how.allow_stubs = is_to_run;
  fit_to_this_machine(how, &weights);
  std::string module = tenon::compile(std::move(sources), how);
  shed_compiler_memory();
  return module;
}

std::unique_ptr<Engine> Toolchain::interpret(std::vector<ProgramSource> sources,
                                             const Options& options,
                                             const tenon_weights& weights) const {
  if (options.quantization != Quantization::None)
    throw UsageError("the reference back end does not quantize");
  CompileOptions how = compile_options(options, &weights);
  how.allow_stubs = true;
  graph::Module module = read_programs(std::move(sources), how);
  limit_heap(options.memory_limit);
  return make_reference_engine(std::move(module), options.seed, &weights);
}

CompileOptions compile_options(const Options& options, const tenon_weights* weights) {
  try {
    resolve_targets(options.targets, "host");  // a bad TENON_MAX_ISA is not wrong usage
  } catch (const Error& error) {
    throw UsageError(error.message());
  }
  if (options.strict && options.precision == Precision::BF16)
    throw UsageError("--precision bf16 rounds the operands of products, which --strict forbids");
  CompileOptions result = {.targets = options.targets,
                           .weights = available_weights(weights),
                           .strict = options.strict,
                           .max_isa = options.max_isa,
                           .sanitizer = options.sanitizer,
                           .quantization = options.quantization,
                           .memory_limit = options.memory_limit,
                           .debug_info = options.debug_info,
                           .holds_infinity = std::bind_front(holds_infinity, weights),
                           .large_winograd = options.large_winograd,
                           .precision = options.precision};
  for (const auto& [name, size] : options.dims) result.dims[name] = size;
  for (const std::string& name : join(registered_functions(), options.imports)) {
    result.call_targets.push_back({name});
  }
  if (result.targets.empty() && options.backend == Backend::Portable) result.targets = {"portable"};
  use_the_users_cache(result);
  return result;
}

std::vector<ProgramSource> read_sources(const Options& options, tenon_weights* weights) {
  Programs programs = read_operands(options, weights ? Toolchain().reader(*weights) : nullptr);
  if (!programs.is_module()) return std::move(programs.sources);
  throw Error(
      fmt::format("{}: this is a compiled module, expected a program", programs.module_name));
}

}  // namespace tenon::tools
