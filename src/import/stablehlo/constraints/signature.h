// The constraints that all ops share: how many operands, results and regions, and of what types.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "import/stablehlo/op.h"

namespace tenon::stablehlo {

using Types = std::vector<const mlir::Type*>;

Types types_of(const std::vector<const mlir::Value*>& values);
Types returned_types(const mlir::Region& region);
bool is_return(const mlir::Operation& op);

// The limit that a type puts on a `?` dimension.
std::optional<int64_t> bound(const mlir::Type& type, int axis);

// The function has a body, takes types that Tenon has, and returns what it declares.
void check_function_types(const mlir::Operation& function);

void check_signature(const Op& op);

// The lists are equal, apart from `?` dimensions. `found` is what the op has as `role`.
void require_compatible(const Op& op, const Types& found, const Types& expected,
                        std::string_view role);

// Translates an op whose results are its operands.
Arrays pass_along(Op& op);

void dequantize_operands(Op& op);

// Requires that the results have the declared types, and quantizes those that are to be.
Array conform_result(const Op& op, Array x, const mlir::Type& type);
Arrays conform_results(const Op& op, Arrays results);

}  // namespace tenon::stablehlo
