// Marks the places in a host program between which time is measured. The marks go in after memory
// is planned, so the kernels and their buffers are those of any other compilation.
#pragma once

#include <optional>
#include <span>

#include "lower/lower.h"
#include "profile/work.h"

namespace tenon::profile {

// A host function, which gets the number of the site that comes next.
inline constexpr const char* kMarkFunction = "tenon.profile.mark";

struct Site {
  graph::FunctionId function;
  graph::Op op;
  bool is_return = false;          // it comes after its op, which is a Call
  std::string name;                // of its kernel or host function; empty if it runs none itself
  std::optional<plan::Plan> plan;  // of its kernel
};

std::vector<Site> mark_sites(graph::Module& module);

// Gives sites the names and the plans that their kernels got when they were lowered.
void find_kernels(const lower::Lowered& lowered, std::span<Site> sites);

// For each site that a call has visited: the bytes of the arena's tensors that are then alive.
std::vector<double> trace_arena(std::span<const optimize::MemoryPlan> plans,
                                std::span<const Site> sites, std::span<const uint32_t> visits,
                                const Measure& measure);

}  // namespace tenon::profile
