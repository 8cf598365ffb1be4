#pragma once

#include "graph/parser.h"
#include "graph/printer.h"

namespace tenon {

inline void require_text_reads_back(const graph::Module& module) {
  constexpr graph::PrintOptions kExact = {.whole_constants = true, .locations = false};
  const std::string printed = to_string(module, kExact);
  TENON_ASSERT(to_string(graph::parse(printed), kExact) == printed);
}

}  // namespace tenon
