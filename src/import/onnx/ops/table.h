// Every op that Tenon imports. Each family is the file of its name.
#pragma once

#include "import/onnx/translator.h"

namespace tenon::onnx {

const OpTable& op_table();

OpFamily attention_ops();
OpFamily attention_variant_ops();
OpFamily branch_ops();
OpFamily cast_ops();
OpFamily elementwise_ops();
OpFamily grid_sample_ops();
OpFamily indexing_ops();
OpFamily loop_ops();
OpFamily loss_ops();
OpFamily microsoft_attention_ops();
OpFamily microsoft_expert_ops();
OpFamily microsoft_fusion_ops();
OpFamily microsoft_grouped_attention_ops();
OpFamily microsoft_nchwc_ops();
OpFamily microsoft_packed_ops();
OpFamily microsoft_qlinear_ops();
OpFamily microsoft_rotary_ops();
OpFamily microsoft_stream_ops();
OpFamily microsoft_variant_ops();
OpFamily ml_encoder_ops();
OpFamily ml_feature_ops();
OpFamily ml_linear_ops();
OpFamily ml_tree_ops();
OpFamily ngram_ops();
OpFamily norm_ops();
OpFamily optimizer_ops();
OpFamily patch_ops();
OpFamily product_ops();
OpFamily quantization_ops();
OpFamily random_ops();
OpFamily recurrent_ops();
OpFamily reduction_ops();
OpFamily region_ops();
OpFamily resize_ops();
OpFamily retired_ops();
OpFamily selection_ops();
OpFamily sequence_ops();
OpFamily sequence_port_ops();
OpFamily shape_ops();
OpFamily signal_ops();
OpFamily slice_ops();
OpFamily suppression_ops();
OpFamily window_ops();

}  // namespace tenon::onnx
