// Reads the text that printer.h writes, so that a test can be a short piece of IR. docs/ir.md says
// what a text that is written by hand may leave out.
#pragma once

#include <memory>
#include <string_view>

#include "graph/graph.h"

namespace tenon::graph {

// Gives a module that the verifier accepts, whose ops are located in the text. Throws Error, with
// the line and column, on any other text.
Module parse(std::shared_ptr<const SourceFile> source);
Module parse(std::string_view text);

}  // namespace tenon::graph
