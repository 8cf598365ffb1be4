// Every op that Tenon imports. Each family is the file of its name.
#pragma once

#include "import/aten/translator.h"

namespace tenon::aten {

const OpTable& op_table();
void add_family(OpTable& table, OpFamily family);

OpFamily activation_ops();
OpFamily assertion_ops();
OpFamily attention_ops();
OpFamily bag_ops();
OpFamily comparison_ops();
OpFamily convolution_ops();
OpFamily creation_ops();
OpFamily distance_ops();
OpFamily elementwise_ops();
OpFamily foreach_ops();
OpFamily function_ops();
OpFamily indexing_ops();
OpFamily loss_ops();
OpFamily norm_ops();
OpFamily pooling_ops();
OpFamily product_ops();
OpFamily reduction_ops();
OpFamily resampling_ops();
OpFamily scatter_ops();
OpFamily selection_ops();
OpFamily shape_ops();
OpFamily signal_ops();
OpFamily transformer_ops();
OpFamily slice_ops();

}  // namespace tenon::aten
