#include "lower/kernel_library.h"

#include <algorithm>

#include "graph/indexing.h"
#include "graph/printer.h"
#include "lower/generators.h"

namespace tenon::lower {
namespace {

using namespace graph;

constexpr int64_t kMostInlinedPoints = 256;

Op copy_as_fusion(const Function& source, const Op& copy) {
  const Shape& shape = source.type(copy.results[0]).shape;
  return {Fusion{shape, {}, {own_index(shape)}, {-1}},
          copy.operands,
          copy.results,
          {Block{copy.operands, {}, copy.operands}},
          copy.location};
}

bool is_tiny(const Op& fusion) {
  return element_count(fusion.as<Fusion>()->domain).constant().value_or(INT64_MAX) <=
         kMostInlinedPoints;
}

// Runs the generator that the fusion's members call for, and gives its family's name and its plan.
std::pair<std::string_view, plan::Plan> run_generator(Kernel& k) {
  if (std::optional<plan::Plan> plan = try_to_generate_chain(k)) return {"chain", *plan};
  for (const Op& op : k.members.ops) {
    const auto generator = op.is<Dot>()                 ? generate_matmul
                           : op.is<Winograd>()          ? generate_winograd
                           : op.is<Attention>()         ? generate_attention
                           : op.is<AttentionGradient>() ? generate_attention_gradient
                           : op.is<Fourier>()           ? generate_fourier
                           : op.is<LinearAlgebra>()     ? generate_linear_algebra
                           : op.is<Concatenate>()       ? generate_concatenate
                           : op.is<Copy>()              ? generate_quantize
                           : op.is<Scatter>()           ? generate_scatter
                           : op.is<WinogradGradient>()  ? generate_winograd_gradient
                           : op.is<Scan>()              ? generate_scan
                           : op.is<Sort>()              ? generate_sort
                                                        : nullptr;
    if (!generator || (op.is<Copy>() && !k.type_of(op.results[0]).is_quantized()) ||
        (op.is<Concatenate>() && &op != &k.members.ops.back()))
      continue;
    k.function().location = op.location;
    return {op.is<Dot>() ? "matmul" : op.is<Copy>() ? "quantize" : op.name(), generator(k, op)};
  }
  if (std::optional<plan::Plan> plan = try_to_generate_windows(k)) return {"windows", *plan};
  if (std::optional<plan::Plan> plan = try_to_generate_transpose(k)) return {"transpose", *plan};
  return {k.fusion.inner.empty() ? "map" : "rows", generate_rows(k)};
}

}  // namespace

KernelLibrary::Phases KernelLibrary::generate(const Function& source, const Op& fusion,
                                              bool inlines) {
  Phases phases;
  for (int phase = 0, count = 1; phase < count; ++phase) {
    loops::Function kernel = {.location = fusion.location};
    Kernel k(kernel, source, fusion, target_, facts_);
    k.phase = phase;
    const auto [family, plan] = run_generator(k);
    count = plan::phases_of(plan);
    kernel.name = fmt::format("{}_{}", family, program_.functions.size());
    kernel.always_inline = inlines && kernel.tiles == 1 && kernel.scratch_bytes() == 0;
    phases.push_back(static_cast<loops::FunctionId>(program_.functions.size()));
    plans_.try_emplace(phases[0], plan);
    program_.functions.push_back(std::move(kernel));
  }
  return phases;
}

const KernelLibrary::Phases& KernelLibrary::kernels_for(const Function& source, const Op& op,
                                                        bool in_loop) {
  if (op.is<Copy>()) return kernels_for(source, copy_as_fusion(source, op), in_loop);
  const bool inlines = in_loop && is_tiny(op);
  Phases& phases = by_fingerprint_[fmt::format("{} {}", inlines, fingerprint(source, op))];
  if (phases.empty()) phases = generate(source, op, inlines);
  return phases;
}

}  // namespace tenon::lower
