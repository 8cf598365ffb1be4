// Custom calls that belong to no other family.

#include <algorithm>

#include "graph/entry_check.h"
#include "import/stablehlo/ops/callbacks.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

// jax.export has written ops that StableHLO lacks as calls of "mhlo.NAME".
const OpDefinition* wrapped_op(const std::string& target) {
  if (!target.starts_with("mhlo.") && !target.starts_with("chlo.")) return nullptr;
  const std::string name = target == "mhlo.topk" ? "top_k" : target.substr(target.find('.') + 1);
  return find_op("chlo." + name);
}

Arrays custom_call(Op& op) {
  const std::string& target = op.attributes.text("call_target_name");
  const OpDefinition* own = wrapped_op(target);
  if (!own) return is_python_callback(op) ? python_callback(op) : external_call(op);
  return op.translator.apply(*own, op.syntax, op.operands, op.attributes.nested("mhlo.attributes"));
}

// The operands are the condition and the numbers that "{0}", "{1}"... in the message stand for.
Arrays shape_assertion(Op& op) {
  op.require(!op.operands.empty() && op.operands[0].element.is(kPredicate), "has no condition");
  const std::string message = op.attributes.text("error_message");
  Dims numbers;
  for (size_t i = 0; i < op.operands.size(); ++i) numbers.push_back(op.sizes(i, {})[0]);
  const Dims details(numbers.begin() + 1, numbers.end());
  const auto complain = [&] { return Sizes::Complaint{message, details}; };
  if (op.translator.sizes().require_nonnegative(numbers[0] - 1, complain)) return {};
  op.fail("cannot hold: {}", graph::describe({0, message, details}));
}

// Its contents are unspecified. An operand gives the shape, if that is symbolic.
Arrays allocate_buffer(Op& op) {
  const Shape shape = op.operands.empty() ? op.static_result_shape() : op.result_shape_from(0);
  return {zeros(op.builder, op.result_element(), shape)};
}

// It keeps its operand from being optimized away, which nothing can observe.
Arrays dce_sink(Op&) { return {}; }

constexpr OpDefinition kCustomCallOps[] = {
    {kExternalCall, custom_call, kVariadic, kAnyType | kReadsSizes, kVariadic},
    {kEffectfulCall, custom_call, kVariadic, kAnyType | kReadsSizes | kStateful | kWritesState,
     kVariadic},
    {"@shape_assertion", shape_assertion, kVariadic, kReadsSizes, 0},
    {"@AllocateBuffer", allocate_buffer, kVariadic, kReadsSizes},
    {"@dce_sink", dce_sink, kVariadic, kAnyType | kShards, 0},
};

}  // namespace

OpFamily custom_call_ops() { return kCustomCallOps; }

}  // namespace tenon::stablehlo
