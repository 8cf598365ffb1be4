// Sizes that depend on data. A call is planned before it runs, so a function that has such sizes is
// cut into stages, each of which ends by giving sizes to the plan of the next.
#pragma once

#include "graph/graph.h"

namespace tenon::onnx {

struct MeasuredSize {
  Symbol symbol;       // above all that were measured earlier, and those of the inputs
  graph::Value value;  // an i64 scalar, made in the function's outermost block
  std::string name;
};
using Measurement = std::vector<MeasuredSize>;

// Appends an entry for each measurement, and then `whole` itself, as graph::Entry describes stages.
void add_in_stages(graph::Entry whole, graph::Function function,
                   const std::vector<Measurement>& measurements, graph::Module& module);

}  // namespace tenon::onnx
