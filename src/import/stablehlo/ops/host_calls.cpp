#include "import/stablehlo/ops/host_calls.h"

#include <algorithm>

#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

bool is_sub_byte(ElementType element) { return element.bits % 8 > 1; }

}  // namespace

Expr to_bytes(Expr x) { return is_sub_byte(x.element()) ? x.bits().to(unsigned_integer(8)) : x; }

Expr from_bytes(Expr bytes, ElementType element) {
  return is_sub_byte(element) ? bytes.to(unsigned_integer(element.bits)).bitcast(element) : bytes;
}

Arrays declared_arrays(const Op& op) {
  Arrays arrays;
  for (const mlir::Value* result : op.syntax.results) {
    for (const mlir::Type* type : leaves(*result->type)) {
      op.require(std::ranges::count(type->shape, mlir::kDynamic) == 0,
                 "gives {}; expected a static shape", *type);
      arrays.push_back({Element(*type), {type->shape.begin(), type->shape.end()}});
    }
  }
  return arrays;
}

Arrays call_host(const Op& op, graph::CustomCall call, const Arrays& operands,
                 const Arrays& models) {
  Frame& frame = op.translator.frame();
  if (frame.inlines_calls) op.unsupported("is within a region of scalars");
  Values values;
  for (const Array& x : operands) values.push_back(to_bytes(interleave(x)).value());
  std::vector<graph::Type> types;
  for (const Array& x : models) {
    types.push_back({is_sub_byte(x.element.type) ? unsigned_integer(8) : x.element.part(),
                     x.element.is(kComplex) ? join(x.shape, {2}) : x.shape});
  }
  Array* effects = nullptr;
  if (call.has_side_effects) {
    effects = &frame.state[op.translator.program().mutable_globals().size()];
    values.push_back(effects->expr().value());
    types.push_back({kU64});
  }
  if (types.empty()) return {};
  const Exprs given = exprs_of(op.builder, op.builder.append(std::move(call), values, types));
  if (effects != nullptr) *effects = make_array({given.back()});
  Arrays results;
  for (const Array& x : models)
    results.push_back(deinterleave(from_bytes(given[results.size()], x.element.part()), x.element));
  return results;
}

}  // namespace tenon::stablehlo
