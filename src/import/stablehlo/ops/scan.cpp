// chlo.scan: a loop along an axis, which carries values and gives a layer of each output.

#include <algorithm>

#include "import/common/control_flow.h"
#include "import/common/indexing.h"
#include "import/stablehlo/constraints/signature.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

// Runs the region on (layers..., carries...), and checks that it gives (layers..., carries...).
Arrays run_step(const Op& op, const Arrays& layers, const Arrays& carries) {
  const mlir::Region& body = op.syntax.regions[0];
  Arrays arguments = join(layers, carries);
  op.require(body.arguments.size() == arguments.size() &&
                 returned_types(body).size() == op.syntax.results.size() &&
                 op.syntax.results.size() >= carries.size(),
             "needs a region with a value for each of its operands and results");
  for (const mlir::Type* type : join(types_of(body.arguments), returned_types(body))) {
    op.require(type->kind == mlir::Type::Tensor, "has a region with a value of type {}", *type);
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = conform_result(op, arguments[i], *body.arguments[i]->type);
  }
  Arrays results = op.translator.inline_region(body, arguments);
  for (size_t i = 0; i < carries.size(); ++i) {
    Array& next = results[results.size() - carries.size() + i];
    op.require_same_element(next, carries[i]);
    next = op.conform(next, carries[i].shape, "a carry");
  }
  return results;
}

Arrays scan(Op& op) {
  const Dims segments = op.attributes.dims("operandSegmentSizes", 2);
  const int64_t input_count = segments[0].offset();
  op.require(input_count > 0 && input_count <= std::ssize(op.operands), "has no inputs");
  if (op.translator.program().traits_within(op.syntax) & kWritesState) {
    op.unsupported("has a region that writes a global or draws random numbers");
  }
  Builder& builder = op.builder;
  const Arrays inputs = op.operands_from(0, input_count);
  const Arrays initial = op.operands_from(input_count);
  const int along =
      op.attributes.axis("dimension", std::ranges::min(inputs, {}, &Array::rank).rank());
  const Dim length = inputs[0].shape[along];
  for (const Array& x : inputs)
    op.require_equal(length, x.shape[along], "scans lengths of $0 and $1");
  const auto layers_at = [&](Expr position) {
    Arrays layers;
    for (const Array& x : inputs) layers.push_back(x.map(take, along, position));
    return layers;
  };

  // Only building the region tells the shapes of the outputs. This copy of it is thrown away.
  Arrays state;
  builder.region({{kI64}}, [&](const Values& position) {
    state = run_step(op, layers_at({builder, position[0]}), initial);
    return Values();
  });
  const auto output_count = std::ssize(state) - std::ssize(initial);
  state.resize(output_count);
  for (Array& output : state) {
    op.require(along <= output.rank(), "stacks {} along dimension {}", output, along);
    output = zeros(builder, output.element, inserted(output.shape, along, length));
  }

  state = join(state, initial);
  const auto step = [&](Expr i, const Exprs& parts) {
    const Expr position = op.attributes.flag("is_reverse") ? number(i, length - 1) - i : i;
    const auto write = [&](Expr output, Expr x) { return put(output, along, position, x); };
    const Arrays before = regroup(state, parts);
    Arrays after = run_step(op, layers_at(position), {before.begin() + output_count, before.end()});
    for (int64_t k = 0; k < output_count; ++k) after[k] = before[k].zip(after[k], write);
    return all_parts(after);
  };
  return regroup(state, repeat(builder, length, all_parts(state), step));
}

constexpr OpDefinition kScanOps[] = {{"chlo.scan", scan, kVariadic, 0, kVariadic, 1}};

}  // namespace

OpFamily scan_ops() { return kScanOps; }

}  // namespace tenon::stablehlo
