// What a kernel's callers see.
#pragma once

#include "kernel/schedule/plan.h"

namespace tenon::kernel {

struct Interface {
  graph::Entry signature;  // over Size symbols of its own
  Substitution sizes;      // each var, in terms of those
  std::vector<std::shared_ptr<const tenon::Tensor>> constants;
};

// Throws if the inputs do not determine a var.
Interface interface_of(const Plan& plan, const BuildOptions& options);

// The inputs that are tensors.
std::vector<ArrayRef> input_arrays(const Plan& plan);

// A table's elements, as they are stored.
std::vector<uint64_t> table_bits(const Definition& table);

// The value of each var. Throws if one has none, or a requirement fails.
Substitution fix_sizes(const Plan& plan, const Sizes& sizes);

}  // namespace tenon::kernel
