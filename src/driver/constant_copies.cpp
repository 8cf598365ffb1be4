#include "driver/constant_copies.h"

#include "driver/preparer.h"
#include "graph/clone.h"
#include "graph/rewrite.h"
#include "runtime/call/context.h"

namespace tenon {
namespace {

using namespace graph;

// Copies the ops that make a fixed value.
void extract(const Rewriter& r, Value value, Cloner& cloner, Block& body) {
  if (cloner.is_mapped(value)) return;
  const Op& op = *r.definition(value);
  for (const Value operand : op.operands) extract(r, operand, cloner, body);
  body.ops.push_back(cloner.clone(op));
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
      const Binding binding = op.is<Copy>() ? r.binding(op.operands[0]) : Binding{};
      if (!binding.is_fixed() || binding.time != BindingTime::Compiling) return std::nullopt;
      Function made = {"copy"};
      Cloner cloner(r.function(), made);
      extract(r, op.operands[0], cloner, made.body);
      made.body.results = cloner.copies_of(op.operands);
      return Values{r.constant(run(std::move(made)))};
    });
  }
}

}  // namespace tenon
