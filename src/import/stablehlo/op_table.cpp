#include "import/stablehlo/op_table.h"

#include <algorithm>
#include <map>

#include "import/stablehlo/constraints/attributes.h"

namespace tenon::stablehlo {
namespace {

constexpr std::string_view kCommunicationOps[] = {
    "async_done", "async_start", "collective_reduce", "cross-replica-sum", "infeed", "outfeed",
    "recv",       "send"};

const std::map<std::string_view, const OpDefinition*>& table() {
  static const auto kTable = [] {
    std::map<std::string_view, const OpDefinition*> rows;
    for (const OpFamily family :
         {batch_norm_ops(),  check_ops(),       chlo_ops(),           control_flow_ops(),
          conversion_ops(),  convolution_ops(), custom_call_ops(),    dot_ops(),
          elementwise_ops(), fft_ops(),         gather_scatter_ops(), linear_algebra_ops(),
          pooling_ops(),     random_ops(),      reduction_ops(),      scan_ops(),
          shape_ops(),       slice_ops(),       sort_ops(),           state_ops(),
          collective_ops(),  sharding_ops(),    sparse_ops()}) {
      for (const OpDefinition& row : family) TENON_ASSERT(rows.emplace(row.name, &row).second);
    }
    return rows;
  }();
  return kTable;
}

}  // namespace

const OpDefinition* find_op(std::string_view name) {
  const auto found = table().find(name);
  return found == table().end() ? nullptr : found->second;
}

const OpDefinition* find_op(const mlir::Operation& op) {
  if (op.name == kExternalCall) {
    if (const auto* row = find_op("@" + Attributes(op).text("call_target_name"))) return row;
    const mlir::Attribute* effects = op.attributes.find("has_side_effect");
    if (effects != nullptr && effects->integer != 0) return find_op(kEffectfulCall);
  }
  return op.name.starts_with('@') ? nullptr : find_op(op.name);
}

std::vector<std::string_view> op_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, row] : table()) {
    if (name != kEffectfulCall) names.push_back(name);
  }
  return names;
}

void refuse_op(const mlir::Operation& op) {
  if (std::ranges::count(kCommunicationOps, short_name(op.name)) > 0) {
    fail(op.location, "{} is not supported: ranks talk only through synchronous collectives",
         op.name);
  }
  fail(op.location, "unknown op {}; docs/stablehlo.md lists the ops that Tenon offers", op.name);
}

}  // namespace tenon::stablehlo
