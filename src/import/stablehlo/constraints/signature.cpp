#include "import/stablehlo/constraints/signature.h"

#include <algorithm>

#include "import/stablehlo/constraints/quantization.h"
#include "import/stablehlo/ops/conversions.h"
#include "import/stablehlo/program.h"

namespace tenon::stablehlo {
namespace {

std::string spell(const Types& types) {
  std::string text;
  for (const mlir::Type* type : types) text += (text.empty() ? "" : ", ") + type->spelling;
  return "(" + text + ")";
}

bool are_all_compatible(const Types& a, const Types& b) {
  return std::ranges::equal(a, b, [](auto* x, auto* y) { return are_compatible(*x, *y); });
}

void check_type(const mlir::Type& type, const Location& location) {
  if (type.kind == mlir::Type::Tuple) {
    for (const mlir::Type* member : type.members) check_type(*member, location);
  } else if (type.kind != mlir::Type::Tensor && type.kind != mlir::Type::Token) {
    fail(location, "the type {} is not supported; expected a ranked tensor, a tuple or a token",
         type);
  }
}

void check_count(const Op& op, size_t found, int expected, std::string_view what) {
  op.require(expected == kVariadic || found == expected, "has {} {}; expected {}", found, what,
             expected);
}

}  // namespace

Types types_of(const std::vector<const mlir::Value*>& values) {
  Types types;
  for (const mlir::Value* value : values) types.push_back(value->type);
  return types;
}

Types returned_types(const mlir::Region& region) {
  return types_of(region.operations.back()->operands);
}

bool is_return(const mlir::Operation& op) {
  return op.name == "func.return" || op.name == "stablehlo.return" || op.name == "sdy.return";
}

std::optional<int64_t> bound(const mlir::Type& type, int axis) {
  if (axis >= std::ssize(type.bounds) || type.bounds[axis] == mlir::kDynamic) return std::nullopt;
  return type.bounds[axis];
}

void check_function_types(const mlir::Operation& function) {
  const mlir::Region& body = function.regions[0];
  if (body.operations.empty()) {
    fail(function.location, "@{} is called, but has no body", symbol_name(function));
  }
  if (!is_return(*body.operations.back())) refuse_op(*body.operations.back());
  for (const mlir::Value* argument : body.arguments) check_type(*argument->type, function.location);
  const Types& declared = function_type(function).results;
  if (!are_all_compatible(returned_types(body), declared)) {
    fail(body.operations.back()->location, "return gives {}, but @{} is declared to give {}",
         spell(returned_types(body)), symbol_name(function), spell(declared));
  }
}

void check_signature(const Op& op) {
  const mlir::Operation& syntax = op.syntax;
  for (const auto* values : {&syntax.operands, &syntax.results}) {
    for (const mlir::Value* value : *values) {
      check_type(*value->type, syntax.location);
      op.require(value->type->kind == mlir::Type::Tensor || (op.definition.traits & kAnyType),
                 "has a value of type {}; expected a tensor", *value->type);
    }
  }
  check_count(op, syntax.operands.size(), op.definition.operands, "operands");
  check_count(op, syntax.results.size(), op.definition.results, "results");
  check_count(op, syntax.regions.size(), op.definition.regions, "regions");
  for (const mlir::Region& region : syntax.regions) {
    op.require(!region.operations.empty() && is_return(*region.operations.back()),
               "has a region that does not end in a return");
    for (const mlir::Value* argument : region.arguments) {
      check_type(*argument->type, syntax.location);
    }
  }
  check_quantization(op);
  if ((op.definition.traits & kShards) == 0) std::ranges::for_each(op.operands, require_whole);
}

void require_compatible(const Op& op, const Types& found, const Types& expected,
                        std::string_view role) {
  if (are_all_compatible(found, expected)) return;
  op.fail("has {} as {}; expected {}", spell(found), role, spell(expected));
}

Arrays pass_along(Op& op) {
  require_compatible(op, types_of(op.syntax.results), types_of(op.syntax.operands), "its results");
  return op.operands;
}

void dequantize_operands(Op& op) {
  for (Array& x : op.operands) {
    if (x.element.quantization) x = convert(op, x, x.element.expressed());
  }
}

Array conform_result(const Op& op, Array x, const mlir::Type& type) {
  const Element declared(type);
  const bool quantizes = (op.definition.traits & kDequantizes) && declared.quantization;
  op.require(x.element.is_like(quantizes ? declared.expressed() : declared) &&
                 x.shape.size() == type.shape.size(),
             "gives {}, but its result is declared as {}", x, type);
  Shape shape = x.shape;
  for (int i = 0; i < x.rank(); ++i) {
    if (type.shape[i] != mlir::kDynamic) {
      shape[i] = op.require_equal(shape[i], type.shape[i],
                                  "gives {}, but its result is declared as {}", x, type);
    } else if (const auto limit = bound(type, i)) {
      op.require_at_most(shape[i], *limit, "gives a dimension of $0, above its bound of $1");
    }
  }
  if (shape != x.shape) x = x.map(crop, shape);
  // An op that moves elements moves the quantized dimension with them.
  if (x.element.quantization && x.element.quantization->axis) x.element = declared;
  return x.element == declared ? x : convert(op, x, declared);
}

Arrays conform_results(const Op& op, Arrays results) {
  Types declared;
  for (const mlir::Value* result : op.syntax.results) {
    declared = join(std::move(declared), leaves(*result->type));
  }
  op.require(results.size() == declared.size(), "gives {} tensors, but declares {}", results.size(),
             declared.size());
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = conform_result(op, std::move(results[i]), *declared[i]);
  }
  return results;
}

}  // namespace tenon::stablehlo
