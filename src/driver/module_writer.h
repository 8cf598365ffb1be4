// Writes the .tenon file that runtime/abi/module_format.h and runtime/abi/module.fbs describe.
#pragma once

#include "codegen/image.h"
#include "loops/prover.h"
#include "lower/lower.h"

namespace tenon {

// A module's code for one target.
struct CompiledVariant {
  Target target;
  lower::Lowered lowered;
  loops::ProofCounts accesses;
  codegen::Image image;
  bool is_linked = false;  // the code is in an object file, and not in the image
};

// Equal input gives equal bytes.
std::string write_module(const graph::Module& module, const std::vector<CompiledVariant>& variants);

}  // namespace tenon
