#include "import/onnx/ops/table.h"

namespace tenon::onnx {

const OpTable& op_table() {
  static const OpTable table = [] {
    OpTable all;
    for (const OpFamily family : {attention_ops(),
                                  attention_variant_ops(),
                                  branch_ops(),
                                  cast_ops(),
                                  elementwise_ops(),
                                  grid_sample_ops(),
                                  indexing_ops(),
                                  loop_ops(),
                                  loss_ops(),
                                  microsoft_attention_ops(),
                                  microsoft_expert_ops(),
                                  microsoft_fusion_ops(),
                                  microsoft_grouped_attention_ops(),
                                  microsoft_nchwc_ops(),
                                  microsoft_packed_ops(),
                                  microsoft_qlinear_ops(),
                                  microsoft_rotary_ops(),
                                  microsoft_stream_ops(),
                                  microsoft_variant_ops(),
                                  ml_encoder_ops(),
                                  ml_feature_ops(),
                                  ml_linear_ops(),
                                  ml_tree_ops(),
                                  ngram_ops(),
                                  norm_ops(),
                                  optimizer_ops(),
                                  patch_ops(),
                                  product_ops(),
                                  quantization_ops(),
                                  random_ops(),
                                  recurrent_ops(),
                                  reduction_ops(),
                                  region_ops(),
                                  resize_ops(),
                                  retired_ops(),
                                  selection_ops(),
                                  sequence_ops(),
                                  sequence_port_ops(),
                                  shape_ops(),
                                  signal_ops(),
                                  slice_ops(),
                                  suppression_ops(),
                                  window_ops()}) {
      for (const OpDefinition& op : family) all.emplace(op.name, &op);
    }
    return all;
  }();
  return table;
}

}  // namespace tenon::onnx
