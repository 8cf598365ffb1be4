#include "import/onnx/ops/table.h"

namespace tenon::onnx {

const OpTable& op_table() {
  static const OpTable table = [] {
    OpTable all;
    for (const OpFamily family : {attention_ops(), cast_ops(),        branch_ops(),
                                  loop_ops(),      elementwise_ops(), grid_sample_ops(),
                                  indexing_ops(),  loss_ops(),        microsoft_attention_ops(),
                                  norm_ops(),      product_ops(),     quantization_ops(),
                                  random_ops(),    recurrent_ops(),   reduction_ops(),
                                  resize_ops(),    selection_ops(),   sequence_ops(),
                                  shape_ops(),     signal_ops(),      slice_ops(),
                                  window_ops()}) {
      for (const OpDefinition& op : family) all.emplace(op.name, &op);
    }
    return all;
  }();
  return table;
}

}  // namespace tenon::onnx
