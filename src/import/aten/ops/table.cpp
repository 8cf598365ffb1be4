#include "import/aten/ops/table.h"

#include <ranges>

namespace tenon::aten {

void add_family(OpTable& table, OpFamily family) {
  for (const OpDefinition& op : family) {
    for (const auto name : std::views::split(op.names, ' ')) {
      if (!table.emplace(std::string_view(name.begin(), name.end()), &op).second)
        TENON_BUG("{} is defined twice", std::string_view(name.begin(), name.end()));
    }
  }
}

const OpTable& op_table() {
  static const OpTable table = [] {
    OpTable all;
    for (const OpFamily family :
         {activation_ops(),  assertion_ops(), attention_ops(),  bag_ops(),         comparison_ops(),
          convolution_ops(), creation_ops(),  distance_ops(),   elementwise_ops(), foreach_ops(),
          function_ops(),    indexing_ops(),  loss_ops(),       norm_ops(),        pooling_ops(),
          product_ops(),     reduction_ops(), resampling_ops(), scatter_ops(),     selection_ops(),
          shape_ops(),       signal_ops(),    slice_ops(),      transformer_ops()})
      add_family(all, family);
    return all;
  }();
  return table;
}

}  // namespace tenon::aten
