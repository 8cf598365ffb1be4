// The compiler's stages, in order. tenon::compile runs them all.
#pragma once

#include "driver/module_writer.h"
#include "graph/graph.h"
#include "tenon/compiler.h"

namespace tenon {

// The variants that the options ask for, best first.
std::vector<Target> targets_of(const CompileOptions& options);

// Imports the programs into one module, fixes its `dims`, and binds its weights.
graph::Module read_programs(std::vector<ProgramSource> programs, const CompileOptions& options);

struct GraphPass {
  std::string_view name;
  std::function<void(graph::Module&)> run;
  bool is_enabled = true;
};

// What the compiler gives up to stay within memory.
struct MemoryTradeoffs {
  bool leaves_weights_unpacked = false;
  bool recomputes = false;                     // rather than store what is used twice
  std::optional<double> largest_intermediate;  // in bytes
};

// The passes that rewrite the graph into kernels, in order, with those that the options turn off.
std::vector<GraphPass> graph_passes(const CompileOptions& options,
                                    const MemoryTradeoffs& tradeoffs = {});

// Runs the others, and gives each function's memory plan.
std::vector<optimize::MemoryPlan> run_passes(graph::Module& module, const CompileOptions& options,
                                             const MemoryTradeoffs& tradeoffs);

// The bytes that a module wants if it gives up nothing. Under limits that allow those, it is
// compiled just as under none.
struct MemoryDemand {
  double weights = 0;
  double typical_peak = 0;
  double smallest_peak = 0;

  bool call_fits(const CompileOptions& options) const;
  bool fits(const CompileOptions& options) const;
};

// Runs the passes with the trade-offs that the options' limits call for.
std::vector<optimize::MemoryPlan> optimize_module(graph::Module& module,
                                                  const CompileOptions& options,
                                                  MemoryDemand* demand = nullptr);

// The trade-offs that it would make. Passes run only if there is a memory limit to try.
MemoryTradeoffs choose_tradeoffs(const graph::Module& module, const CompileOptions& options);

enum class LoopPass : uint8_t { Lower, Legalize, Prove };

// Gives loops that a back end can translate, and in which every access is proved or checked, unless
// it is told to stop before that.
CompiledVariant lower_and_prove(const graph::Module& module,
                                const std::vector<optimize::MemoryPlan>& plans,
                                const Target& target, LoopPass last = LoopPass::Prove);

// Gives the variant its image.
void generate_code(CompiledVariant& variant);

std::string compile_module(graph::Module module, const CompileOptions& options,
                           Artifact artifact = Artifact::Module, MemoryDemand* demand = nullptr);
LinkedModule compile_module_to_object(graph::Module module, const std::string& name,
                                      const CompileOptions& options);

}  // namespace tenon
