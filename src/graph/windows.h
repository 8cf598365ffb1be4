// Convolutions and pooling are a Dot or a Reduce of a sliding-window View. These find that
// structure.
#pragma once

#include <optional>

#include "graph/rewrite.h"

namespace tenon::graph {

inline Definitions definitions_in(const Rewriter& r) {
  return [&r](Value value) { return r.definition(value); };
}

// If a Dot is a convolution: which of its operands holds the windows.
std::optional<size_t> find_patches(const Function& function, const Op& dot,
                                   const Definitions& definition);

// Whether one View takes overlapping windows of another, along an axis on which that one's elements
// are not evenly spaced, as with a mirrored border. Composed, the two would not look like windows.
bool slides_unevenly(const Function& function, const Op& windows, const Op& image);

// A Reduce of small windows whose channels lie last: pooling, or a depthwise convolution.
struct WindowTotal {
  const Op* windows;  // the View
  const Op* pad;      // behind it, or null
  int across;         // the last axis that they slide along
  int channels;
};
std::optional<WindowTotal> find_window_total(const Function& function, const Op& reduce,
                                             const Definitions& definition);

// How such windows move down an image of [..., lines, width, channels], which is what they read.
struct WindowLines {
  Value image;
  int down;  // the result's axis
  // Windows at `down` = i read `reach` lines, from `first + i * stride` on. Some may be padding.
  Dim first;
  int64_t stride, reach;

  int64_t lines_for(int64_t windows) const { return (windows - 1) * stride + reach; }
};
std::optional<WindowLines> find_window_lines(const Function& function, const WindowTotal& total);

}  // namespace tenon::graph
