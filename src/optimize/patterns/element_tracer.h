// Follows single elements back through a graph, so that a pattern is found by the elements that
// meet, whatever shapes they pass through.
#pragma once

#include "graph/rewrite.h"

namespace tenon::optimize {

// One element of a tensor, for each point of an iteration space.
struct Element {
  graph::Value value;
  Index index;

  bool depends_on(int along) const;
  bool operator==(const Element&) const = default;
};

class ElementTracer {
 public:
  ElementTracer(graph::Rewriter& rewriter, Facts& facts, Shape space)
      : r(rewriter), facts(facts), space(std::move(space)) {}

  Element at(graph::Value value, const Index& index) const;
  // What an element of an Elementwise op or a View is made from.
  Element operand(const Element& made, size_t number) const;
  // Looks through Views, and conversions among the floats that models compute in. `passed` gets
  // each value on the way, with both ends.
  Element origin(Element element, graph::Values* passed = nullptr) const;

  bool is(const Element& element, ScalarOp kind) const;
  std::optional<double> constant(const Element& element) const;

  graph::Rewriter& r;
  Facts& facts;
  Shape space;
};

}  // namespace tenon::optimize
