#include "tools/data/value.h"
#include "tools/runner/commands.h"
#include "tools/runner/open.h"
#include "tools/runner/script.h"

namespace tenon::tools {
namespace {

ExitStatus run(const Options& options, const Compiler* compiler) {
  const std::unique_ptr<Engine> engine = open_engine(options, compiler);
  Script script(options, engine->functions());
  const std::vector<Tensor> results = script.run(*engine);
  if (!engine->is_first_rank()) return ExitStatus::Success;
  const ExitStatus status = script.deliver(results);
  if (options.expects.empty()) script.print(results);
  return status;
}

}  // namespace

Command run_command(const Compiler* compiler) {
  return {"run", "Call a function, and print, save or check its results",
          run_flags(compiler != nullptr),
          [compiler](const Options& options) { return run(options, compiler); }};
}

}  // namespace tenon::tools
