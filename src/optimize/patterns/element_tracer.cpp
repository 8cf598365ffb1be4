#include "optimize/patterns/element_tracer.h"

#include "graph/indexing.h"

namespace tenon::optimize {

using namespace graph;

bool Element::depends_on(int along) const { return depends_on_any(index, {along}); }

Element ElementTracer::at(Value value, const Index& index) const {
  return {value, normalize(index, space, facts)};
}

Element ElementTracer::operand(const Element& made, size_t number) const {
  const Op& op = *r.definition(made.value);
  return at(op.operands[number], operand_index(r.function(), op, number, made.index).value());
}

Element ElementTracer::origin(Element element, Values* passed) const {
  const auto is_wide = [&](Value x) { return r.element(x).is_float() && r.element(x).bits >= 16; };
  for (;;) {
    if (passed) passed->push_back(element.value);
    const Op* op = r.definition(element.value);
    const bool converts =
        op && op->is(ScalarOp::Convert) && is_wide(op->operands[0]) && is_wide(op->results[0]);
    if (!converts && !(op && op->is<View>())) return element;
    element = operand(element, 0);
  }
}

bool ElementTracer::is(const Element& element, ScalarOp kind) const {
  const Op* op = r.definition(element.value);
  return op && op->is(kind);
}

std::optional<double> ElementTracer::constant(const Element& element) const {
  const std::optional<Scalar> scalar = r.splat_constant(element.value);
  return scalar ? std::optional(scalar->to_double()) : std::nullopt;
}

}  // namespace tenon::optimize
