#include "tools/data/value.h"
#include "tools/runner/commands.h"
#include "tools/runner/open.h"
#include "tools/runner/script.h"

namespace tenon::tools {
namespace {

ExitStatus run(const Options& options, Engine& engine, Script& script) {
  const std::vector<Tensor> results = script.run(engine);
  if (!engine.is_first_rank()) return ExitStatus::Success;
  const ExitStatus status = script.deliver(results);
  if (options.expects.empty()) script.print(results);
  return status;
}

}  // namespace

Command run_command(const Compiler* compiler) {
  return {"run", "Call a function, and print, save or check its results",
          run_flags(compiler != nullptr), [compiler](const Options& options) {
            return with_engine(options, compiler, [&](Engine& engine, Script& script, double) {
              return run(options, engine, script);
            });
          }};
}

}  // namespace tenon::tools
