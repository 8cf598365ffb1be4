// Settles, where a tensor is defined, whether each access is in bounds. So no schedule, and no
// inlining, changes which programs are refused and which calls fail.
#pragma once

#include "graph/graph.h"
#include "kernel/statement.h"

namespace tenon::kernel {

// Something that a call's sizes must satisfy.
using Requirement = graph::EntryCheck;

// Whether a Load is in bounds, given its symbols' ranges and these conditions.
bool is_in_bounds(const Node& load, const std::vector<Dim>& conditions);

// Sets a new Select's `is_lazy` and `is_unproved`.
void examine_select(Node& select);

// Refuses an access that is certain to leave its tensor, with an example. One that only some sizes
// would make do so adds a requirement, and any other gets a check at run time.
void settle_accesses(Block& block, std::vector<Requirement>& requirements);

}  // namespace tenon::kernel
