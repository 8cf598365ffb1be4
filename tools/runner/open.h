// From the command line to something that runs. A null compiler, as in tenon-run, refuses sources.
#pragma once

#include "tools/runner/engine.h"
#include "tools/runner/programs.h"
#include "tools/runner/script.h"

namespace tenon::tools {

class Compiler {
 public:
  virtual ~Compiler() = default;

  // Adds the weights that programs carry to the set, as it reads them.
  virtual ProgramReader reader(tenon_weights& weights) const = 0;

  // Makes the attempt, and again with more examples for as long as a call is unexpected.
  using Attempt = std::function<void(std::vector<ProgramSource>, bool may_repeat)>;
  virtual void specializing(std::vector<ProgramSource> sources, const Options& options,
                            const tenon_weights& weights, const Attempt& attempt) const = 0;

  // The bytes of a module for this machine.
  virtual std::string compile(std::vector<ProgramSource> sources, const Options& options,
                              const tenon_weights& weights, bool is_to_run) const = 0;
  virtual std::unique_ptr<Engine> interpret(std::vector<ProgramSource> sources,
                                            const Options& options,
                                            const tenon_weights& weights) const = 0;
};

// Does the work on the back end that the options name. If a call needs a specialization, the work
// starts again on a new engine, so it must show nothing until its calls are over.
ExitStatus with_engine(const Options& options, const Compiler* compiler,
                       const std::function<ExitStatus(Engine&, Script&, double load_ms)>& work);

// With all of its data checked, and no code or weights loaded.
Owned<tenon_module> open_for_inspection(const Options& options, const Compiler* compiler);

// With no code and no weights loaded: the operand, or else a module that was just compiled.
Owned<tenon_module> open_for_packing(const Options& options, const tenon_weights& weights,
                                     const std::string* module_bytes = nullptr);

// Loads what was just compiled, with the options' threads, guard and memory limit.
std::unique_ptr<Engine> load_engine(const std::string& module_bytes, const Options& options,
                                    const tenon_weights* weights = nullptr);

}  // namespace tenon::tools
