// The graph IR as text, which parser.h reads back. docs/ir.md has the notation.
#pragma once

#include <string>

#include "graph/graph.h"

namespace tenon::graph {

struct PrintOptions {
  bool whole_constants = false;  // without this, a large one is cut short, and does not parse
  bool locations = true;         // as comments
};

// Values are numbered in the order of their definitions, so equal modules give equal text.
std::string to_string(const Module& module, const PrintOptions& options = {});

// One line, without the regions.
std::string to_string(const Function& function, const Op& op);

// The canonical text of an op whose regions see only their parameters. It holds the op's types and
// constants but no value numbers or locations, so two ops with equal text are the same kernel.
std::string fingerprint(const Function& function, const Op& fusion);

// The same, of a Derivation's function. Packed files name weights by a hash of this, so the text of
// the ops that it may hold must never change.
std::string fingerprint(const Function& function);

}  // namespace tenon::graph
