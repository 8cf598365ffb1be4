// A group norm or a pixel shuffle sees an image through a View that splits its channels or joins
// them to the pixels. No axis of that is long and dense, so these rules work on the image itself.
#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

// Such a View, of a tensor that has its channels last.
struct GroupedImage {
  static std::optional<GroupedImage> find(const graph::Rewriter& r, graph::Value view,
                                          Facts& facts);

  graph::Value image;
  int channels;     // its axis
  IndexMap source;  // the image's element, for each of the View's
  IndexMap back;    // and the reverse
};

// An Elementwise op of that View, on the image. A number for each group is stored for each channel.
std::optional<graph::Value> compute_ungrouped(graph::Rewriter& r, const graph::Op& op,
                                              const GroupedImage& grouped, Facts& facts);

// A Reduce of that View: first the total of each channel, and then that of each group.
std::optional<graph::Value> reduce_ungrouped(graph::Rewriter& r, const graph::Op& op,
                                             const GroupedImage& grouped, Facts& facts);

}  // namespace tenon::optimize
