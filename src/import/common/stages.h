// Sizes that depend on data. A call is planned before it runs, so a function that has such sizes is
// cut into stages, each of which ends by giving sizes to the plan of the next.
#pragma once

#include "import/common/expr.h"
#include "import/common/sizes.h"

namespace tenon::importing {

// Each stage of a call takes the results of all before it.
inline constexpr size_t kMaxMeasurements = 1024;
// Data that become sizes are limited to this, so that adding or negating them does not overflow.
inline constexpr int64_t kBeyondAnySize = int64_t{1} << 60;

struct MeasuredSize {
  Symbol symbol;       // above all that were measured earlier, and those of the inputs
  graph::Value value;  // an i64 scalar, made in the function's outermost block
  std::string name;
};
using Measurement = std::vector<MeasuredSize>;

// Only there can a stage end: not in a loop or a branch.
inline bool is_outermost(Builder& builder) { return &builder.block() == &builder.function().body; }

MeasuredSize measured_size(Expr scalar, std::string name, graph::Module& module, Sizes& sizes);

// Appends an entry for each measurement, and then `whole` itself, as graph::Entry describes stages.
void add_in_stages(graph::Entry whole, graph::Function function,
                   const std::vector<Measurement>& measurements, graph::Module& module);

}  // namespace tenon::importing
