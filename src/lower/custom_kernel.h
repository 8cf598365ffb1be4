// What a kernel from outside the graph does to become part of a module.
#pragma once

#include "graph/graph.h"
#include "loops/loops.h"
#include "support/target.h"

namespace tenon::lower {

struct CallSite {
  loops::Program& program;
  const Target& target;
  const Facts& facts;
  const std::vector<Dim>& sizes;  // the values of the kernel's Size symbols

  // Gives the table entry of a new buffer in the arena. Those of one `slot` share their memory.
  std::function<uint32_t(const graph::Type&, size_t slot, const Location&)> add_temporary;
};

struct CustomKernel : graph::CustomKernel {
  // Appends functions to the program. Returns one of one tile, whose arguments are the inputs, the
  // constants and the results.
  virtual loops::FunctionId lower(const CallSite& site) const = 0;
};

}  // namespace tenon::lower
