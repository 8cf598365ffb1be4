// Calls of host functions.

#include "kernel/access.h"
#include "kernel/arithmetic.h"
#include "kernel/definition.h"
#include "kernel/places.h"
#include "kernel/recorder.h"
#include "runtime/abi/abi.h"

namespace tenon::kernel {
namespace {

// A host function takes 64-bit integers and doubles. A trace shows wider integers as doubles too.
Expr as_word(const Expr& x, const std::string& function) {
  if (x->op == Op::Text || x->op == Op::Whole) return x;
  if (x->type.is_float() || x->type.fraction > 0) return cast(Float(64), x);
  if (x->range.fits(Int(64))) return cast(Int(64), x);
  if (x->range.fits(UInt(64))) return cast(UInt(64), x);
  if (function == kTraceFunction) return cast(Float(64), x);
  fail({}, "an argument of {} is {}, and a host function takes at most 64 bits; cast it", function,
       x->type);
}

Expr make_call(const std::string& function, const std::vector<Argument>& arguments,
               const Type& result, const Where& where) {
  if (function.empty() || function.find('\0') != std::string::npos)
    fail({}, "a host function needs a name");
  if (arguments.size() >= abi::kMostHostArguments) {
    fail({}, "{} is given {} arguments; the limit is {}", function, arguments.size(),
         abi::kMostHostArguments - 1);
  }
  Node node = {.op = Op::Call, .type = result, .text = function, .location = locate(where)};
  for (const Argument& argument : arguments)
    node.operands.push_back(as_word(argument.value, function));
  return make_node(std::move(node));
}

}  // namespace

Argument::Argument(const std::string& text) : value(make_node({.op = Op::Text, .text = text})) {}
Argument::Argument(const Tensor& tensor)
    : value(whole(tensor.state().array, tensor.state().source)) {}

Expr call(const std::string& function, const std::vector<Argument>& arguments, const Type& dtype,
          const Where& where) {
  return located(where, [&] {
    const Type word = dtype.is_float() || dtype.fraction > 0 ? Float(64)
                      : dtype.is_signed()                    ? Int(64)
                                                             : UInt(64);
    return cast(dtype, make_call(function, arguments, word, where));
  });
}

Tensor external(const Exprs& sizes, const Type& dtype, const std::string& function,
                const std::vector<Argument>& arguments, const std::string& name,
                const Where& where) {
  return located(where, [&] {
    Shape shape;
    for (const Expr& size : sizes) shape.push_back(as_size(size));
    Tensor tensor = make_tensor(name.empty() ? function : name, dtype, shape);
    const ArrayRef& array = tensor.state().array;
    Recording recording(tensor.name(), where);
    record({Evaluate{},
            {make_call(function, join(arguments, {whole(array, nullptr, true)}), Bool(), where)}});
    set_source(tensor, recording.finish({array}, {}, std::identity()));
    return tensor;
  });
}

Expr trace(const std::vector<Argument>& arguments, const Where& where) {
  return located(where, [&] {
    const auto is_whole = [](const Argument& argument) { return argument.value->op == Op::Whole; };
    if (arguments.empty() || arguments.back().value->op == Op::Text ||
        std::ranges::any_of(arguments, is_whole)) {
      fail({}, "trace takes strings and numbers, and a number last");
    }
    const Expr value = settled(arguments.back().value);
    const Expr print = make_call(std::string(kTraceFunction), arguments, Bool(), where);
    return make_node(
        {.op = Op::Then, .type = value->type, .operands = {print, value}, .range = value->range});
  });
}

}  // namespace tenon::kernel
