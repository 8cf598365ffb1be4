#include "driver/constant_copies.h"

#include "driver/preparer.h"
#include "graph/clone.h"
#include "graph/rewrite.h"
#include "optimize/weights/weight_reads.h"
#include "runtime/call/context.h"

namespace tenon {
namespace {

using namespace graph;

// Copies the ops that make `value`, unless one of them is a weight or reads a parameter.
bool extract(const Rewriter& r, Value value, Cloner& cloner, Block& body) {
  if (cloner.is_mapped(value)) return true;
  const Op* op = r.definition(value);
  if (!op || !op->is<Constant, Iota, Elementwise, View, Pad, Concatenate>()) return false;
  for (const Value operand : op->operands) {
    if (!extract(r, operand, cloner, body)) return false;
  }
  body.ops.push_back(cloner.clone(*op));
  return true;
}

void require(const runtime::Status& status) {
  if (status.failed()) fail({}, "{}", status.message());
}

Tensor run(Function function) {
  const Type type = function.type(function.body.results[0]);
  const std::string image = compile_preparation(
      {.functions = {std::move(function)},
       .entries = {{.name = "copy", .results = {{"copy", type.element, type.shape}}}}});
  const tenon_load_options options = {.variant = "portable"};
  runtime::Module module(options);
  require(module.load(std::as_bytes(std::span(image)), options));
  runtime::Context context(module);
  require(context.initialize());
  Tensor result(type.element, static_shape(type.shape).value());
  const tenon_buffer buffer = {result.bytes().data(), result.bytes().size()};
  require(context.call(0, {}, {&buffer, 1}));
  return result;
}

}  // namespace

void evaluate_constant_copies(Module& module) {
  for (Function& function : module.functions) {
    rewrite(function, [](Rewriter& r, const Op& op) -> Replacement {
      if (!op.is<Copy>() || !optimize::is_fixed(r, op.operands[0])) return std::nullopt;
      Function made = {"copy"};
      Cloner cloner(r.function(), made);
      if (!extract(r, op.operands[0], cloner, made.body)) return std::nullopt;
      made.body.results = cloner.copies_of(op.operands);
      return Values{r.constant(run(std::move(made)))};
    });
  }
}

}  // namespace tenon
