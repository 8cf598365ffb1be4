// The table of source ops. A new op is one function, which checks its constraints and builds its
// graph, and one row in the table of its family.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "import/stablehlo/array.h"

namespace tenon::stablehlo {

class Op;

inline constexpr int kVariadic = -1;

enum OpTrait : uint16_t {
  kAnyType = 1,       // takes and gives tuples and tokens, as well as tensors
  kReadsSizes = 2,    // an operand holds sizes
  kStateful = 4,      // reads or writes a global
  kDequantizes = 8,   // works on the real values of quantized tensors, not on the stored ones
  kSameStorage = 16,  // its tensors are all quantized alike, or none is
  kCompares = 32,     // is a check of `tenon check`
  kWritesState = 64,  // writes a global, or draws random numbers
  kPerAxis = 128,     // takes tensors that are quantized along a dimension
  kShards = 256,      // takes tensors of which a rank has only a shard
  kPerRank = 512,     // says what each rank does
};

struct OpDefinition {
  std::string_view name;
  Arrays (*translate)(Op& op);
  int operands;
  unsigned traits = 0;
  int results = 1;
  int regions = 0;
};
using OpFamily = std::span<const OpDefinition>;

OpFamily batch_norm_ops();
OpFamily check_ops();
OpFamily chlo_ops();
OpFamily collective_ops();
OpFamily control_flow_ops();
OpFamily conversion_ops();
OpFamily convolution_ops();
OpFamily custom_call_ops();
OpFamily dot_ops();
OpFamily elementwise_ops();
OpFamily fft_ops();
OpFamily gather_scatter_ops();
OpFamily linear_algebra_ops();
OpFamily pooling_ops();
OpFamily random_ops();
OpFamily reduction_ops();
OpFamily scan_ops();
OpFamily shape_ops();
OpFamily sharding_ops();
OpFamily slice_ops();
OpFamily sort_ops();
OpFamily sparse_ops();
OpFamily state_ops();

// The row of a custom call is named for its target: "@shape_assertion".
const OpDefinition* find_op(std::string_view name);  // or null
const OpDefinition* find_op(const mlir::Operation& op);

// The rows of the custom calls whose targets have none.
inline constexpr std::string_view kExternalCall = "stablehlo.custom_call";
inline constexpr std::string_view kEffectfulCall = "@ with side effects";
Arrays external_call(Op& op);

std::vector<std::string_view> op_names();

// Says why an op has no row.
[[noreturn]] void refuse_op(const mlir::Operation& op);

}  // namespace tenon::stablehlo
