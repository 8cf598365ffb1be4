#include "tools/runner/open.h"

#include "runtime/abi/file_kinds.h"
#include "tools/runner/module_engine.h"
#include "tools/runner/progress.h"
#include "tools/runner/timing.h"

namespace tenon::tools {
namespace {

constexpr const char* kPortable = "portable";

tenon_load_options load_options(const Options& options, const tenon_weights* weights) {
  return {.weights = weights,
          .threads = options.threads,
          .variant = options.backend == Backend::Portable ? kPortable : nullptr,
          .memory_limit = options.memory_limit,
          .guard = options.guard,
          .loader = options.loader,
          .max_isa = options.max_isa.c_str(),
          .cpus = options.cpus.empty() ? nullptr : options.cpus.c_str()};
}

Owned<tenon_module> load_bytes(const std::string& bytes, const tenon_load_options& load) {
  tenon_module* module = nullptr;
  check(tenon_module_load_memory(bytes.data(), bytes.size(), &load, &module));
  return Owned<tenon_module>(module);
}

Owned<tenon_module> load_file(const std::string& path, const tenon_load_options& load) {
  tenon_module* module = nullptr;
  check(tenon_module_load_file(path.c_str(), &load, &module));
  return Owned<tenon_module>(module);
}

const Compiler& require(const Compiler* compiler, const Programs& programs) {
  if (compiler != nullptr) return *compiler;
  const ProgramSource& source = programs.sources.front();
  const format::FileKind kind = format::kind_of_file(source.contents);
  fail({}, "{}: this is not a Tenon module{}; `tenon compile` makes one from a program",
       source.file_name,
       kind.use == format::FileKind::Zip ? fmt::format(", but {}", kind.description) : "");
}

const char* flag_for_programs(const Options& options) {
  if (options.strict) return "--strict";
  if (!options.targets.empty()) return "--target";
  if (!options.dims.empty()) return "--dim";
  if (!options.examples.empty()) return "--example";
  if (options.quantization != Quantization::None) return "--quantize";
  if (options.precision != Precision::F32) return "--precision";
  return options.backend == Backend::Reference ? "--backend reference" : nullptr;
}

Owned<tenon_module> open_module(Programs programs, const Options& options, const Compiler* compiler,
                                const tenon_load_options& load) {
  if (!programs.is_module()) {
    const Compiler& toolchain = require(compiler, programs);
    return load_bytes(
        toolchain.compile(std::move(programs.sources), options, *load.weights, !load.inspect_only),
        load);
  }
  const std::string& name = programs.module_name;
  if (const char* flag = flag_for_programs(options)) {
    throw Error(fmt::format("{}: this is a compiled module, and {} needs the program", name, flag));
  }
  Owned<tenon_module> module =
      programs.module_bytes ? load_bytes(*programs.module_bytes, load) : load_file(name, load);
  if (!options.params.empty() && tenon_module_get_info(module.get())->weight_count == 0) {
    throw Error(fmt::format(
        "{}: the module takes no weights, because it was compiled without --params", name));
  }
  return module;
}

std::unique_ptr<Engine> open_engine(Programs programs, const Options& options,
                                    const Compiler* compiler, const tenon_weights& weights) {
  if (options.backend == Backend::Reference && !programs.is_module()) {
    const Compiler& toolchain = require(compiler, programs);
    return toolchain.interpret(std::move(programs.sources), options, weights);
  }
  Progress progress("loading", Progress::Terminal);
  tenon_load_options load = load_options(options, &weights);
  load.progress = progress.callback();
  Owned<tenon_module> module = open_module(std::move(programs), options, compiler, load);
  const char* warning = tenon_module_get_info(module.get())->warning;
  if (*warning != '\0') fmt::print(stderr, "warning: {}\n", warning);
  std::unique_ptr<Engine> engine = make_module_engine(std::move(module), options.seed);
  if (options.backend == Backend::Native && engine->variant_name() == kPortable) {
    throw Error("the module has no native code that this machine can run, only portable code");
  }
  return engine;
}

}  // namespace

ExitStatus with_engine(const Options& options, const Compiler* compiler,
                       const std::function<ExitStatus(Engine&, Script&, double load_ms)>& work) {
  const Stopwatch loading;
  const Owned<tenon_weights> weights = open_weights(options.params);
  Programs programs = read_operands(options, compiler ? compiler->reader(*weights) : nullptr);
  ScriptReader scripts(options);
  ExitStatus status = ExitStatus::Success;
  const auto attempt = [&](std::vector<ProgramSource> sources, bool may_repeat) {
    programs.sources = std::move(sources);
    const auto engine = open_engine(std::exchange(programs, {}), options, compiler, *weights);
    const double load_ms = loading.milliseconds();
    Script script = scripts.read(*engine, may_repeat);
    status = work(*engine, script, load_ms);
  };
  if (compiler != nullptr && !programs.is_module()) {
    compiler->specializing(std::move(programs.sources), options, *weights, attempt);
  } else {
    attempt(std::move(programs.sources), false);
  }
  return status;
}

Owned<tenon_module> open_for_inspection(const Options& options, const Compiler* compiler) {
  const Owned<tenon_weights> weights = open_weights(options.params);
  Programs programs = read_operands(options, compiler ? compiler->reader(*weights) : nullptr);
  tenon_load_options load = load_options(options, weights.get());
  load.inspect_only = true;
  return open_module(std::move(programs), options, compiler, load);
}

Owned<tenon_module> open_for_packing(const Options& options, const tenon_weights& weights,
                                     const std::string* module_bytes) {
  tenon_load_options load = load_options(options, &weights);
  load.inspect_only = true;
  return module_bytes != nullptr ? load_bytes(*module_bytes, load)
                                 : open_module(read_operands(options), options, nullptr, load);
}

std::unique_ptr<Engine> load_engine(const std::string& module_bytes, const Options& options,
                                    const tenon_weights* weights) {
  return make_module_engine(load_bytes(module_bytes, load_options(options, weights)), options.seed);
}

}  // namespace tenon::tools
