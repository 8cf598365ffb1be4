// The structure of a module's entries: stages make a specialization, and those of one name make the
// function that callers see.
#pragma once

#include <span>

#include "graph/verifier.h"

namespace tenon::graph {

// Its stages, and last the entry itself.
using Specialization = std::span<const Entry>;

// For each function that callers see, in the order in which a call tries them.
std::vector<std::vector<Specialization>> specializations(const Module& module);

// The last entry, with the inputs of the call.
Entry signature(Specialization stages);

// An assumption that never holds. It marks a stub: the importer could not go on without an example.
const EntryCheck* find_dead_end(Specialization stages);

// The rules for how entries fit together. Each entry keeps its own already.
std::optional<BrokenRule> find_broken_stage_rule(const Module& module);

}  // namespace tenon::graph
