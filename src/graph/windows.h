// Convolutions and pooling are a Dot or a Reduce of a sliding-window View. These find that
// structure.
#pragma once

#include <functional>
#include <optional>

#include "graph/rewrite.h"

namespace tenon::graph {

// The op that makes a value, or null.
using Definitions = std::function<const Op*(Value)>;

inline Definitions definitions_in(const Rewriter& r) {
  return [&r](Value value) { return r.definition(value); };
}

// If a Dot is a convolution: which of its operands holds the windows.
std::optional<size_t> find_patches(const Function& function, const Op& dot,
                                   const Definitions& definition);

// A Reduce of small windows whose channels lie last: pooling, or a depthwise convolution.
struct WindowTotal {
  const Op* windows;  // the View
  const Op* pad;      // behind it, or null
  int across;         // the last axis that they slide along
  int channels;
};
std::optional<WindowTotal> find_window_total(const Function& function, const Op& reduce,
                                             const Definitions& definition);

}  // namespace tenon::graph
