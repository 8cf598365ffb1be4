// The rules of the graph IR, as a program.
#pragma once

#include "graph/graph.h"

namespace tenon::graph {

// Throws InternalError unless each value is defined once, before its uses, and each op has the
// operands, regions and results that ops.h describes. Takes linear time, so it proves nothing about
// symbolic sizes: two of them clash only if they differ by a constant.
void verify(const Module& module);

struct BrokenRule {
  std::string_view rule;   // "the shapes match"
  const Op* op = nullptr;  // unless it is the function's or the entry's own fault
};

// The same rules for one of a module's parts, where a fault need not be a bug of ours.
std::optional<BrokenRule> find_broken_rule(const Module& module, const Function& function);
std::optional<BrokenRule> find_broken_rule(const Module& module, const Entry& entry);

}  // namespace tenon::graph
