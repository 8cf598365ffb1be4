// From the command line to something that runs. A null compiler, as in tenon-run, refuses sources.
#pragma once

#include "tools/runner/engine.h"
#include "tools/runner/programs.h"

namespace tenon::tools {

class Compiler {
 public:
  virtual ~Compiler() = default;

  // Adds the weights that programs carry to the set, as it reads them.
  virtual ProgramReader reader(tenon_weights& weights) const = 0;

  // The bytes of a module that is to run on this machine.
  virtual std::string compile(std::vector<ProgramSource> sources, const Options& options,
                              const tenon_weights& weights) const = 0;
  virtual std::unique_ptr<Engine> interpret(std::vector<ProgramSource> sources,
                                            const Options& options,
                                            const tenon_weights& weights) const = 0;
};

// On the back end that the options name.
std::unique_ptr<Engine> open_engine(const Options& options, const Compiler* compiler);

// With all of its data checked, and no code or weights loaded.
Owned<tenon_module> open_for_inspection(const Options& options, const Compiler* compiler);

// With no code and no weights loaded: the operand, or else a module that was just compiled.
Owned<tenon_module> open_for_packing(const Options& options, const tenon_weights& weights,
                                     const std::string* module_bytes = nullptr);

// Loads what was just compiled, with the options' threads, guard and memory limit.
std::unique_ptr<Engine> load_engine(const std::string& module_bytes, const Options& options,
                                    const tenon_weights* weights = nullptr);

}  // namespace tenon::tools
