// Turns ops of VHLO, the versioned dialect of portable artifacts, into those of StableHLO.
#pragma once

#include <optional>
#include <string_view>

#include "import/mlir/builder.h"

namespace tenon::mlir {

inline constexpr std::string_view kNewestStablehlo = "1.27";

struct VhloOp {
  std::string_view unversioned;  // "gather"
  std::string_view canonical;    // "stablehlo.gather"
};

// From a name such as "gather_v2". Nothing for an op, or a version of one, that Tenon doesn't know.
std::optional<VhloOp> find_vhlo_op(std::string_view name);

// Gathers the fields of structs, and drops what VHLO writes in place of an absent attribute.
void upgrade_attributes(Builder& builder, Operation& operation);

}  // namespace tenon::mlir
