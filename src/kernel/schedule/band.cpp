#include "kernel/schedule/band.h"

#include <ranges>

namespace tenon::kernel {
namespace {

Symbol source_of(const Relation& relation) {
  const auto* split = std::get_if<Split>(&relation);
  return split != nullptr ? split->parent : std::get<Fuse>(relation).outer;
}

// Adds the span of each axis that the relations make, and returns those that are of this band.
std::vector<Relation> derive_spans(const std::vector<Relation>& relations,
                                   std::map<Symbol, Span>& spans, const Facts& facts) {
  std::vector<Relation> own;
  const auto extent = [&](Symbol axis) { return facts.simplify(max(spans.at(axis).extent(), 0)); };
  for (const Relation& relation : relations) {
    if (!spans.contains(source_of(relation))) continue;
    own.push_back(relation);
    if (const auto* split = std::get_if<Split>(&relation)) {
      const auto [outer, inner] = split_extents(*split, extent(split->parent));
      spans[split->outer] = {0, facts.simplify(outer) - 1};
      spans[split->inner] = {0, facts.simplify(inner) - 1};
    } else {
      const Fuse& fuse = std::get<Fuse>(relation);
      spans[fuse.fused] = {0, extent(fuse.outer) * extent(fuse.inner) - 1};
    }
  }
  return own;
}

}  // namespace

std::pair<Dim, Dim> split_extents(const Split& split, const Dim& extent) {
  if (split.counts_parts) return {split.factor, max(ceil_div(extent, split.factor), 1)};
  return {ceil_div(extent, split.factor), split.factor};
}

BandShape shape_band(const std::vector<Relation>& relations, std::map<Symbol, Span> spans,
                     const Substitution& counters, const Facts& facts) {
  BandShape band = {std::move(spans), counters};
  const std::vector<Relation> own = derive_spans(relations, band.spans, facts);
  for (auto& [axis, value] : band.values) {
    if (band.spans.at(axis).extent() == 1) value = band.spans.at(axis).low;
  }
  const auto set = [&](Symbol axis, const Dim& offset) {
    band.values[axis] = band.spans.at(axis).low + offset;
  };
  for (const Relation& relation : std::views::reverse(own)) {
    if (const auto* fuse = std::get_if<Fuse>(&relation)) {
      const Dim inner = band.spans.at(fuse->inner).extent();
      set(fuse->outer, floor_div(band.values.at(fuse->fused), inner));
      set(fuse->inner, mod(band.values.at(fuse->fused), inner));
      continue;
    }
    const Split& split = std::get<Split>(relation);
    const Dim extent = band.spans.at(split.parent).extent();
    const Dim width = band.spans.at(split.inner).extent();
    const Dim& inner = band.values.at(split.inner);
    Dim start = band.values.at(split.outer) * width;
    if (band.spans.at(split.outer).extent() * width == extent) {
      set(split.parent, start + inner);
      continue;
    }
    const bool overlaps = split.tail == Tail::Overlap;
    if (overlaps) start = min(start, facts.simplify(max(extent - width, 0)));
    if (split.tail == Tail::Peel) band.whole_counts[split.outer] = floor_div(max(extent, 0), width);
    band.constraints.push_back({extent - 1 - (overlaps ? inner : start + inner), split.reduces});
    set(split.parent, start + inner);
  }
  return band;
}

std::map<Symbol, Span> declared_spans(const std::vector<Symbol>& axes) {
  std::map<Symbol, Span> spans;
  for (const Symbol axis : axes) spans[axis] = {info(axis).begin, info(axis).end - 1};
  return spans;
}

Substitution derive_loops(const std::vector<Relation>& relations, const std::vector<Symbol>& axes) {
  std::map<Symbol, Span> spans = declared_spans(axes);
  Substitution offsets;
  for (const Symbol axis : axes) offsets[axis] = axis - info(axis).begin;
  for (const Relation& relation :
       derive_spans(relations, spans, facts_from(declared_ranges({axes.begin(), axes.end()})))) {
    if (const auto* split = std::get_if<Split>(&relation)) {
      offsets[split->outer] = floor_div(offsets.at(split->parent), spans.at(split->inner).extent());
      offsets[split->inner] = mod(offsets.at(split->parent), spans.at(split->inner).extent());
    } else {
      const Fuse& fuse = std::get<Fuse>(relation);
      offsets[fuse.fused] =
          offsets.at(fuse.outer) * spans.at(fuse.inner).extent() + offsets.at(fuse.inner);
    }
  }
  return offsets;
}

}  // namespace tenon::kernel
