// The compiler, as the commands use it.
#pragma once

#include "tools/runner/open.h"

namespace tenon::tools {

class Toolchain final : public Compiler {
 public:
  ProgramReader reader(tenon_weights& weights) const override;
  void specializing(std::vector<ProgramSource> sources, const Options& options,
                    const tenon_weights& weights, const Attempt& attempt) const override;
  std::string compile(std::vector<ProgramSource> sources, const Options& options,
                      const tenon_weights& weights, bool is_to_run) const override;
  std::unique_ptr<Engine> interpret(std::vector<ProgramSource> sources, const Options& options,
                                    const tenon_weights& weights) const override;
};

// From --target, --backend, --strict and the like. `weights` may be null.
CompileOptions compile_options(const Options& options, const tenon_weights* weights = nullptr);

// The operands, none of which may be a compiled module.
// Weights that the programs carry go to the set, if there is one. Otherwise they are constants.
std::vector<ProgramSource> read_sources(const Options& options, tenon_weights* weights = nullptr);

}  // namespace tenon::tools
