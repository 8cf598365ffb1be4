#include "driver/pipeline.h"

#include <fmt/ranges.h>

#include <set>

#include "codegen/llvm/llvm_backend.h"
#include "codegen/portable/portable_backend.h"
#include "driver/bind_weights.h"
#include "driver/compile_cache.h"
#include "driver/constant_copies.h"
#include "driver/explain.h"
#include "driver/fix_sizes.h"
#include "driver/peak_memory.h"
#include "driver/take_shards.h"
#include "driver/targets.h"
#include "graph/entry_check.h"
#include "graph/indexing.h"
#include "graph/printer.h"
#include "graph/stages.h"
#include "graph/verifier.h"
#include "import/import.h"
#include "import/onnx/syntax.h"
#include "loops/printer.h"
#include "loops/verifier.h"
#include "lower/math/legalize.h"
#include "optimize/convolution/arrange_convolutions.h"
#include "optimize/convolution/fold_norms.h"
#include "optimize/fusion/fuse.h"
#include "optimize/memory/hoist_updates.h"
#include "optimize/memory/read_from_results.h"
#include "optimize/memory/slice_intermediates.h"
#include "optimize/memory/unroll_short_loops.h"
#include "optimize/memory/update_in_place.h"
#include "optimize/patterns/batch_steps.h"
#include "optimize/patterns/expand_top_k.h"
#include "optimize/patterns/generate_small_matrices.h"
#include "optimize/patterns/join_sums.h"
#include "optimize/patterns/prepare_dots.h"
#include "optimize/patterns/raise_attention.h"
#include "optimize/patterns/raise_dots.h"
#include "optimize/patterns/split_columns.h"
#include "optimize/patterns/split_reductions.h"
#include "optimize/patterns/unflatten_reductions.h"
#include "optimize/quantized/choose_signs.h"
#include "optimize/quantized/fold_scales.h"
#include "optimize/quantized/fold_zero_points.h"
#include "optimize/quantized/join_ranges.h"
#include "optimize/quantized/move_bytes.h"
#include "optimize/quantized/raise_byte_dots.h"
#include "optimize/quantized/tabulate.h"
#include "optimize/quantized/widen_depthwise.h"
#include "optimize/simplify/cut_index_chains.h"
#include "optimize/simplify/inline_calls.h"
#include "optimize/simplify/share_kernels.h"
#include "optimize/simplify/simplify.h"
#include "optimize/weights/assign_layouts.h"
#include "optimize/weights/derive_weights.h"
#include "optimize/weights/quantize.h"
#include "optimize/weights/quantize_rows.h"
#include "optimize/weights/shape_flat_weights.h"
#include "support/cancellation.h"
#include "support/compiling.h"
#include "support/parallel.h"

namespace tenon {
namespace {

// Of the room in the arena. Several slices live at once, and only a plan can tell how many.
constexpr std::array kSharesOfOneIntermediate = {1 / 3.0, 1 / 8.0, 1 / 32.0};
constexpr double kLargestUsefulSlice = 1 << 30;
// For the threads' scratch, whose size is not known until the kernels are.
constexpr double kScratchAllowance = 4 << 20;

double bytes_of_weights(const graph::Module& module) {
  double bytes = 0;
  for (const graph::WeightInfo& weight : module.weights)
    bytes += graph::estimate(weight.type.stored_bytes());
  return bytes;
}

bool are_too_large_to_pack(double bytes, const CompileOptions& options) {
  return options.weight_memory > 0 && bytes > static_cast<double>(options.weight_memory) &&
         options.quantization == Quantization::None;
}

MemoryTradeoffs tradeoffs_for_weights(const graph::Module& module, const CompileOptions& options) {
  return {.leaves_weights_unpacked = are_too_large_to_pack(bytes_of_weights(module), options)};
}

// Adds to `tradeoffs` the slicing, if any, that makes a call fit.
std::vector<optimize::MemoryPlan> optimize_within_limit(graph::Module& module,
                                                        const CompileOptions& options,
                                                        MemoryTradeoffs& tradeoffs,
                                                        MemoryDemand* demand) {
  graph::verify(module);
  const double weights = bytes_of_weights(module);
  const auto limit = static_cast<double>(options.memory_limit);
  const bool surely_fits = limit == 0 || upper_bound_of_peak(module) <= limit;

  const graph::Module original = surely_fits ? graph::Module() : module;
  std::vector<optimize::MemoryPlan> plans = run_passes(module, options, tradeoffs);
  const PeakMemory peak = estimate_peak(module, plans);
  const MemoryDemand wanted = {
      weights, peak.total() + kScratchAllowance,
      estimate_peak(module, plans, CallSize::Smallest).total() + kScratchAllowance};
  if (demand) *demand = wanted;
  if (surely_fits || wanted.call_fits(options)) return plans;
  const double room = limit - peak.ports - (tradeoffs.leaves_weights_unpacked ? 0 : peak.weights);
  const double arena_room = room - std::min(room / 2, kScratchAllowance);
  for (const double share : kSharesOfOneIntermediate) {
    if (peak.arena <= arena_room || room <= 0) break;
    graph::Module sliced = original;
    tradeoffs.largest_intermediate = std::min(arena_room, kLargestUsefulSlice) * share;
    std::vector<optimize::MemoryPlan> sliced_plans = run_passes(sliced, options, tradeoffs);
    if (estimate_peak(sliced, sliced_plans).arena > arena_room) continue;
    module = std::move(sliced);
    return sliced_plans;
  }
  tradeoffs.largest_intermediate.reset();
  return plans;  // if that is over the limit, the runtime says so, with the whole footprint
}

std::string listing(const CompiledVariant& variant, Artifact artifact) {
  const loops::Program& program = variant.lowered.program;
  if (artifact == Artifact::Plan) return list_plans(variant.lowered);
  if (artifact == Artifact::Loops) return loops::to_string(program);
  if (variant.target.architecture != Target::Portable) {
    return artifact == Artifact::Llvm ? codegen::emit_llvm(program, variant.target)
                                      : codegen::emit_assembly(program, variant.target);
  }
  if (artifact == Artifact::Llvm)
    fail({}, "the portable target has no LLVM IR; emit asm to see its bytecode");
  return codegen::emit_bytecode_listing(program);
}

// A sanitized image needs the system's loader, and Apple's does not read ELF.
void require_loadable(const Target& target) {
  if (!target.sanitize_address || target.triple.find("-apple-") == std::string::npos) return;
  fail({}, "sanitized code for '{}' cannot be loaded from a module; emit an object", target.name);
}

void refuse_stubs(const graph::Module& module) {
  for (const auto& function : graph::specializations(module)) {
    if (!std::ranges::all_of(function, graph::find_dead_end)) continue;
    const graph::Entry& entry = function[0].back();
    std::string note = fmt::format(
        "note: {} cannot be compiled for calls in general, so give an example of one: "
        "examples=[{{...}}] "
        "in Python, or --example 'INPUT=[2,3] SIZE=1' with the shape of each input",
        entry.name);
    std::set<std::string> measured;
    for (const graph::Entry& stage : function[0]) {
      for (const graph::SizeBinding& size : stage.sizes) {
        if (size.input >= std::ssize(function[0][0].inputs)) measured.insert(size.name);
      }
    }
    if (!measured.empty()) note += fmt::format(", and the sizes {}", fmt::join(measured, ", "));
    fail({}, "{}\n{}", graph::describe(*graph::find_dead_end(function[0])), note);
  }
}

}  // namespace

std::vector<Target> targets_of(const CompileOptions& options) {
  std::vector<Target> targets = resolve_targets(options.targets, options.max_isa);
  for (Target& target : targets) {
    target.debug_info = options.debug_info;
    target.rounds_to_bf16 = options.precision == Precision::BF16;
    // These instructions flush subnormals, and Arm's round to odd.
    if (options.strict)
      std::erase_if(target.dots, [](const DotInstruction& dot) { return dot.first == kBF16; });
  }
  if (options.sanitizer == Sanitizer::None) return targets;
  for (Target& target : targets) {
    if (target.architecture == Target::Portable) {
      fail({},
           "portable code cannot be sanitized: build the runtime, which interprets it, with the "
           "sanitizer");
    }
    target.sanitize_address = true;
  }
  return targets;
}

graph::Module read_programs(std::vector<ProgramSource> programs, const CompileOptions& options) {
  const Compiling compiling;
  if (options.strict && options.precision == Precision::BF16)
    fail({}, "precision bf16 rounds the operands of products, which strict forbids; choose one");
  graph::Module module;
  for (const auto& [name, kernel] : options.call_targets) module.call_targets[name] = kernel;
  for (const auto& [name, size] : options.dims) {
    if (size < 0) fail({}, "the size {} is {}, expected 0 or more", name, size);
  }
  for (ProgramSource& program : programs) {
    if (!program.examples.empty() && !onnx::syntax::is_model(program.contents))
      fail({}, "{}: only an ONNX model takes examples", program.file_name);
    const auto source =
        std::make_shared<SourceFile>(std::move(program.file_name), std::move(program.contents));
    import_program(source, program.function_name, module, {options.dims, program.examples});
  }
  fix_sizes(module, options.dims);
  if (!options.allow_stubs) refuse_stubs(module);
  bind_weights(module, options.weights);
  take_shards(module);
  return module;
}

std::vector<GraphPass> graph_passes(const CompileOptions& options,
                                    const MemoryTradeoffs& tradeoffs) {
  using namespace optimize;
  const GraphPass tidy = {"simplify", [fold = options.fold_constants](graph::Module& module) {
                            simplify(module, fold);
                          }};
  const int bits = options.quantization == Quantization::Int4 ? 4 : 8;
  const bool quantizes = options.quantization != Quantization::None;
  const bool packs = !tradeoffs.leaves_weights_unpacked;
  const bool folds = options.fold_constants;
  const bool derives = packs && folds;
  const ConvolutionOptions convolutions = {derives, !options.strict && !quantizes,
                                           options.large_winograd};
  const double largest = tradeoffs.largest_intermediate.value_or(0);
  return {
      {"inline_calls", inline_calls, options.inline_calls},
      tidy,
      {"generate_small_matrices", generate_small_matrices},
      {"unroll_short_loops", unroll_short_loops},
      {"cut_index_chains", cut_index_chains},
      {"expand_top_k", expand_top_k},
      {"split_columns", split_columns},
      {"raise_dots",
       [strict = options.strict](graph::Module& module) { raise_dots(module, strict); }},
      {"raise_attention", raise_attention, !options.strict},
      {"batch_steps", batch_steps, !options.strict},
      tidy,
      {"raise_byte_dots", raise_byte_dots, derives && !options.strict},
      {"fold_norms", fold_norms, derives && !options.strict},
      {"move_bytes", move_bytes, folds},
      {"choose_signs", choose_signs, derives},
      {"fold_zero_points", fold_zero_points, folds},
      {"widen_depthwise", widen_depthwise, folds && !options.strict},
      {"fold_scales", fold_scales, derives && !options.strict},
      {"arrange_convolutions",
       [=](graph::Module& module) { arrange_convolutions(module, convolutions); }},
      {"shape_flat_weights", shape_flat_weights, derives},
      {"tabulate", tabulate, folds && !options.strict},
      {"join_ranges", join_ranges},
      {"evaluate_constant_copies", evaluate_constant_copies, derives},
      {"derive_weights", [=](graph::Module& module) { derive_weights(module, quantizes); },
       derives},
      {"slice_intermediates", [=](graph::Module& module) { slice_intermediates(module, largest); },
       largest > 0},
      {"join_sums", join_sums},
      {"split_reductions", split_reductions},
      {"prepare_dots", prepare_dots},
      tidy,
      {"unflatten_reductions", unflatten_reductions},
      {"assign_layouts", [=](graph::Module& module) { assign_layouts(module, packs); }},
      {"quantize",
       [=, ask = options.holds_infinity](graph::Module& module) { quantize(module, bits, ask); },
       quantizes},
      {"quantize_rows",
       [strict = options.strict](graph::Module& module) { quantize_rows(module, strict); }},
      {"read_from_results", read_from_results},
      {"fuse", [=](graph::Module& module) { fuse(module, tradeoffs.recomputes); }},
      {"update_in_place", update_in_place},
      {"hoist_updates", hoist_updates},
      {"share_kernels", share_kernels},
  };
}

std::vector<optimize::MemoryPlan> run_passes(graph::Module& module, const CompileOptions& options,
                                             const MemoryTradeoffs& tradeoffs) {
  for (const GraphPass& pass : graph_passes(options, tradeoffs)) {
    stop_if_cancelled();
    if (pass.is_enabled) pass.run(module);
  }
  std::vector<optimize::MemoryPlan> plans = optimize::plan_memory(module);
  graph::verify(module);
  for (size_t i = 0; i < plans.size(); ++i)
    optimize::verify_memory_plan(module.functions[i], plans[i]);
  return plans;
}

bool MemoryDemand::call_fits(const CompileOptions& options) const {
  const double peak = options.limits_typical_call ? typical_peak : smallest_peak;
  return options.memory_limit == 0 || peak <= static_cast<double>(options.memory_limit);
}

bool MemoryDemand::fits(const CompileOptions& options) const {
  return !are_too_large_to_pack(weights, options) && call_fits(options);
}

std::vector<optimize::MemoryPlan> optimize_module(graph::Module& module,
                                                  const CompileOptions& options,
                                                  MemoryDemand* demand) {
  MemoryTradeoffs tradeoffs = tradeoffs_for_weights(module, options);
  return optimize_within_limit(module, options, tradeoffs, demand);
}

MemoryTradeoffs choose_tradeoffs(const graph::Module& module, const CompileOptions& options) {
  MemoryTradeoffs tradeoffs = tradeoffs_for_weights(module, options);
  if (options.memory_limit == 0) return tradeoffs;
  graph::Module trial = module;
  optimize_within_limit(trial, options, tradeoffs, nullptr);
  return tradeoffs;
}

CompiledVariant lower_and_prove(const graph::Module& module,
                                const std::vector<optimize::MemoryPlan>& plans,
                                const Target& target, LoopPass last) {
  CompiledVariant variant = {target, lower::lower_module(module, plans, target)};
  if (last == LoopPass::Lower) return variant;
  loops::Program& program = variant.lowered.program;
  std::vector<loops::ProofCounts> counts(program.functions.size());
  parallel_for(counts.size(), [&](size_t i) {
    lower::legalize(program.functions[i], target);
    loops::verify(program.functions[i], program);
    if (last == LoopPass::Prove) counts[i] = loops::prove_in_bounds(program.functions[i], program);
  });
  for (const loops::ProofCounts& count : counts) {
    variant.accesses.proved += count.proved;
    variant.accesses.checked += count.checked;
  }
  return variant;
}

void generate_code(CompiledVariant& variant) {
  const loops::Program& program = variant.lowered.program;
  variant.image = variant.target.architecture == Target::Portable
                      ? codegen::compile_portable(program)
                      : codegen::compile_native(program, variant.target);
}

std::string compile_module(graph::Module module, const CompileOptions& options, Artifact artifact,
                           MemoryDemand* demand) {
  const Compiling compiling;
  const std::vector<Target> targets = targets_of(options);
  if (artifact == Artifact::Module) std::ranges::for_each(targets, require_loadable);
  if (artifact == Artifact::Remarks) return explain(std::move(module), options);
  const std::vector<optimize::MemoryPlan> plans = optimize_module(module, options, demand);
  if (artifact == Artifact::Graph) return graph::to_string(module);

  std::vector<CompiledVariant> variants;
  std::string listings;
  for (const Target& target : targets) {
    CompiledVariant& variant = variants.emplace_back(lower_and_prove(module, plans, target));
    if (artifact == Artifact::Module) {
      generate_code(variant);
    } else {
      listings += listing(variant, artifact);
    }
  }
  return artifact == Artifact::Module ? write_module(module, variants) : listings;
}

std::string compile(std::vector<ProgramSource> programs, const CompileOptions& options,
                    Artifact artifact) {
  // A kernel is code in memory, which has no key.
  const auto is_kernel = [](const CallTarget& callee) { return callee.kernel != nullptr; };
  if (artifact == Artifact::Module && !options.cache_folder.empty() &&
      std::ranges::none_of(options.call_targets, is_kernel))
    return compile_with_cache(std::move(programs), options);
  return compile_module(read_programs(std::move(programs), options), options, artifact);
}

}  // namespace tenon
