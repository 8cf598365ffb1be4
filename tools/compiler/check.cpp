#include <cstdio>

#include "driver/pipeline.h"
#include "import/import.h"
#include "import/test_case.h"
#include "tools/compiler/commands.h"
#include "tools/compiler/reference_engine.h"
#include "tools/compiler/toolchain.h"

namespace tenon::tools {
namespace {

std::unique_ptr<Engine> open_test(graph::Module module, const Options& options) {
  if (options.backend == Backend::Reference)
    return make_reference_engine(std::move(module), options.seed);
  CompileOptions how = compile_options(options);
  how.fold_constants = false;  // or the back end would have nothing to do
  return load_engine(compile_module(std::move(module), how, Artifact::Module), options);
}

struct Tally {
  size_t functions = 0;
  size_t passed = 0;
  size_t failed = 0;

  void report(const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    ++failed;
  }
};

void run_test(TestCase test, const Options& options, Tally& tally) {
  const std::vector<Tensor> results = open_test(std::move(test.module), options)->call(0, {});
  ++tally.functions;
  for (size_t i = 0; const Expectation& expectation : test.expectations) {
    const std::optional<std::string> miss = first_miss(expectation, results[i], results[i + 1]);
    if (miss) tally.report(Error(*miss, expectation.location));
    if (!miss) ++tally.passed;
    i += 2;
  }
}

void check_file(const std::shared_ptr<SourceFile>& source, const Options& options, Tally& tally) {
  if (is_model(source->contents)) {
    return tally.report(
        Error(fmt::format("{}: only StableHLO has check ops; `tenon verify` checks a model, and "
                          "`tenon diff` its results",
                          source->name)));
  }
  const size_t before = tally.functions + tally.failed;
  for (const mlir::Part part : mlir::split(*source)) {
    try {
      for (TestCase& test : import_test_cases(source, part))
        run_test(std::move(test), options, tally);
    } catch (const Error& error) {
      tally.report(error);
    }
  }
  if (tally.functions + tally.failed > before) return;
  tally.report(
      Error(fmt::format("{}: there is no public function without arguments to run", source->name)));
}

ExitStatus check(const Options& options) {
  if (options.backend == Backend::Reference) limit_heap(options.memory_limit);
  Tally tally;
  for (ProgramSource& program : read_sources(options)) {
    check_file(
        std::make_shared<SourceFile>(SourceFile{program.file_name, std::move(program.contents)}),
        options, tally);
  }
  fmt::print("{} functions ran; {} checks passed, {} failed\n", tally.functions, tally.passed,
             tally.failed);
  return tally.failed == 0 ? ExitStatus::Success : ExitStatus::Failure;
}

}  // namespace

Command check_command() {
  return {"check",
          "Run the check ops of StableHLO test files",
          {"--backend", "--target", "--strict", "--precision", "--threads", "--cpus", "--max-isa",
           "--loader", "--guard", "--memory-limit", "--seed"},
          check,
          "FILE",
          "A test file, in parts between `// -----` lines"};
}

}  // namespace tenon::tools
